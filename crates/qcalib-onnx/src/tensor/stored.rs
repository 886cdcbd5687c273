//! Tensors as a file stores them: little-endian bytes, or a list of one of five types.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::vec::HalfFloatVecExt;
use half::{bf16, f16};
use prost::bytes::Bytes;

use super::buffer::{Buffer, Data, each_buffer};
use super::value::{Tensor, element_count};
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::proto::TensorProto;

const _: () = assert!(cfg!(target_endian = "little"), "weights are used as the file stores them");

impl TensorProto {
    /// `bytes` are the elements as ONNX lays them out. Those under a byte fill it from the low end.
    pub(crate) fn from_raw(
        name: &str,
        element: Element,
        shape: &[usize],
        bytes: impl Into<Bytes>,
    ) -> Self {
        Self {
            name: Some(name.into()),
            data_type: Some(element.code()),
            dims: shape.iter().map(|&extent| extent as i64).collect(),
            raw_data: Some(bytes.into()),
            ..Self::default()
        }
    }

    pub(crate) fn element(&self) -> Element {
        Element::from_code(self.data_type())
    }

    pub(crate) fn shape(&self) -> Result<Vec<usize>> {
        let shape: Option<Vec<_>> = self.dims.iter().map(|&dim| dim.try_into().ok()).collect();
        shape.filter(|shape| element_count(shape).is_some()).ok_or_else(|| {
            Error::Invalid(format!("the tensor {} has the shape {:?}", self.name(), self.dims))
        })
    }

    /// The elements as `raw_data` would hold them, whichever field does.
    pub(crate) fn bytes(&self) -> Result<Bytes> {
        let (name, element, shape) = (self.name(), self.element(), self.shape()?);
        let bits = element.bits();
        ensure!(bits > 0, "the tensor {name} has the unsupported type {element}");
        let low_bytes = |word: u64| word.to_le_bytes().into_iter().take(bits.div_ceil(8));
        let bytes = match (&self.raw_data, element) {
            (Some(bytes), _) if !bytes.is_empty() => bytes.clone(),
            (_, Element::F32 | Element::Complex64) => copy(&self.float_data),
            (_, Element::F64 | Element::Complex128) => copy(&self.double_data),
            (_, Element::I64) => copy(&self.int64_data),
            (_, Element::U32 | Element::U64) => {
                self.uint64_data.iter().flat_map(|&word| low_bytes(word)).collect()
            }
            _ => self.int32_data.iter().flat_map(|&word| low_bytes(word as u64)).collect(),
        };
        let expected = (shape.iter().product::<usize>() as u128 * bits as u128).div_ceil(8);
        let found = bytes.len();
        ensure!(
            found as u128 == expected,
            "the tensor {name} is damaged: {shape:?} of {element} is {expected} bytes, not {found}"
        );
        Ok(bytes)
    }

    /// Shares the values of f32 and of 8, 32 and 64-bit integers, and converts the others.
    pub(crate) fn to_tensor(&self) -> Result<Tensor> {
        let (name, element, shape, bytes) =
            (self.name(), self.element(), self.shape()?, self.bytes()?);
        let data = match element {
            Element::F32 => Data::F32(Buffer::from_bytes(bytes)),
            Element::I64 | Element::U64 => Data::I64(Buffer::from_bytes(bytes)),
            Element::I32 => Data::I32(Buffer::from_bytes(bytes)),
            Element::I8 => Data::I8(Buffer::from_bytes(bytes)),
            Element::U8 => Data::U8(Buffer::from_bytes(bytes)),
            Element::F16 => {
                Buffer::<u16>::from_bytes(bytes).reinterpret_cast::<f16>().to_f32_vec().into()
            }
            Element::Bf16 => {
                Buffer::<u16>::from_bytes(bytes).reinterpret_cast::<bf16>().to_f32_vec().into()
            }
            Element::F64 => {
                Vec::from_iter(Buffer::<f64>::from_bytes(bytes).iter().map(|&x| x as f32)).into()
            }
            _ => {
                ensure!(
                    element.is_integer(),
                    "the tensor {name} has the unsupported type {element}"
                );
                let bits = element.bits();
                let values = (0..shape.iter().product()).map(|index: usize| {
                    let word = &bytes[index * bits / 8..][..bits.div_ceil(8)];
                    let word = word.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte));
                    word >> (index * bits % 8)
                });
                return Ok(Tensor::wrapping(element, &shape, values));
            }
        };
        Ok(Tensor { element, shape, data })
    }
}

fn copy<T: bytemuck::Pod>(values: &[T]) -> Bytes {
    Bytes::copy_from_slice(bytemuck::cast_slice(values))
}

impl Tensor {
    /// Stores the values in their element type, sharing them where they are held in it.
    pub(crate) fn to_proto(&self, name: &str) -> TensorProto {
        let bits = self.element.bits();
        let bytes = match (&self.data, self.element) {
            (Data::F32(values), Element::F16) => copy(&Vec::<f16>::from_f32_slice(values)),
            (Data::F32(values), Element::Bf16) => copy(&Vec::<bf16>::from_f32_slice(values)),
            (Data::F32(values), Element::F64) => {
                copy(&Vec::from_iter(values.iter().map(|&x| f64::from(x))))
            }
            (data, _) if self.byte_len() * 8 == self.len() * bits => {
                each_buffer!(data, values => values.to_bytes())
            }
            _ => {
                let values = self.to_integers().unwrap_or_default();
                if bits >= 8 {
                    values.iter().flat_map(|x| x.to_le_bytes().into_iter().take(bits / 8)).collect()
                } else {
                    let push = |byte: u8, &value: &i64| byte << bits | value as u8 & !(!0 << bits);
                    values.chunks(8 / bits).map(|group| group.iter().rev().fold(0, push)).collect()
                }
            }
        };
        TensorProto::from_raw(name, self.element, &self.shape, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_comes_back_from_its_bytes() {
        for element in (0..30).map(Element::from_code) {
            let tensor = match element.range() {
                Some(range) => Tensor::wrapping(element, &[3], [*range.start(), 1, *range.end()]),
                None if element.is_float() => Tensor::new(element, &[3], vec![-1.5f32, 0.0, 96.0]),
                None => continue,
            };
            assert_eq!(tensor.to_proto("t").to_tensor().unwrap(), tensor);
        }
    }

    #[test]
    fn four_bit_integers_fill_the_low_half_of_a_byte_first() {
        let stored = Tensor::wrapping(Element::I4, &[3], [-2, 1, 7]).to_proto("t");
        assert_eq!(stored.raw_data(), [0x1e, 0x07]);
    }

    #[test]
    fn lists_mean_what_raw_bytes_do_and_must_fill_the_shape() {
        let empty = TensorProto::from_raw("t", Element::F16, &[2], Vec::new());
        let listed = TensorProto { int32_data: vec![0x3c00, 0xc000], ..empty.clone() };
        assert_eq!(listed.to_tensor().unwrap().as_floats().unwrap(), [1.0, -2.0]);
        assert!(empty.to_tensor().unwrap_err().to_string().contains("4 bytes, not 0"));
    }
}
