//! Writes arrays in the formats that users bring.

use std::io::{Cursor, Write};

use bytemuck::Pod;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use testkit::Rng;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) dtype: Dtype,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: Vec<u8>,
}

impl Array {
    pub(crate) fn new<T: Pod>(dtype: Dtype, shape: &[usize], values: &[T]) -> Self {
        Self { dtype, shape: shape.into(), bytes: bytemuck::cast_slice(values).into() }
    }

    pub(crate) fn shaped(shape: &[usize], values: &[f32]) -> Self {
        Self::new(Dtype::F32, shape, values)
    }

    pub(crate) fn flat(values: &[f32]) -> Self {
        Self::shaped(&[values.len()], values)
    }

    pub(crate) fn gaussian(seed: u64, shape: &[usize]) -> Self {
        Self::shaped(shape, &gaussian(seed, shape.iter().product()))
    }

    pub(crate) fn values<T: Pod>(&self) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.bytes)
    }

    pub(crate) fn npy(&self) -> Vec<u8> {
        let descr = match self.dtype {
            Dtype::F16 => "<f2",
            Dtype::F32 => "<f4",
            Dtype::F64 => "<f8",
            Dtype::I64 => "<i8",
            other => panic!("no test saves {other} as .npy"),
        };
        npy(descr, false, &self.shape, &self.bytes)
    }
}

pub(crate) fn gaussian(seed: u64, len: usize) -> Vec<f32> {
    Rng::new(seed).vec(len, Rng::gaussian)
}

pub(crate) fn safetensors(tensors: &[(&str, &Array)]) -> Vec<u8> {
    let views = tensors.iter().map(|(name, array)| {
        (name, TensorView::new(array.dtype, array.shape.clone(), &array.bytes).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

/// A safetensors file with this very header.
pub(crate) fn with_header(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

pub(crate) fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let shape: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    npy_with_header(1, &header, data)
}

pub(crate) fn npy_with_header(major: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32 + 1).to_le_bytes();
    let len = &len[..if major == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[major, 0][..], len, header.as_bytes(), b"\n", data].concat()
}

pub(crate) fn zip(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    // As NumPy does, whatever the size.
    let options = SimpleFileOptions::default().compression_method(method).large_file(true);
    for (name, bytes) in members {
        archive.start_file(name, options).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// `bytes` with every `old` replaced by `new`, which is as long.
pub(crate) fn patched(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(old)).collect();
    assert!(!places.is_empty());
    for at in places {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
    bytes
}
