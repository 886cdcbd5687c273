//! `quantize`: the file that it writes restores to the SQNR that it prints.

use std::collections::BTreeMap;

use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::files::{Array, npy, with_header, zip};
use crate::workspace::{Workspace, assert_near, sqnr};

fn load(bytes: &[u8]) -> BTreeMap<String, Array> {
    let tensors = SafeTensors::deserialize(bytes).unwrap().tensors().into_iter();
    tensors.map(|(name, t)| (name, Array::new(t.dtype(), t.shape(), t.data()))).collect()
}

fn codes(array: &Array) -> Vec<f32> {
    let is_signed = array.dtype == Dtype::I8;
    array
        .bytes
        .iter()
        .map(|&byte| if is_signed { (byte as i8).into() } else { byte.into() })
        .collect()
}

#[test]
fn the_output_restores_to_the_printed_sqnr() {
    let (work, x) = (Workspace::new(), Array::gaussian(1, &[6, 5, 7]));
    work.save("a", &[("x", &x)]);
    for (options, dtype, channels, inner) in [
        ("", Dtype::I8, 6, 35),
        ("--symmetric --method mse", Dtype::I8, 6, 35),
        ("--axis 1 --type u8", Dtype::U8, 5, 7),
        ("--axis -1 --reduce-range", Dtype::I8, 7, 1),
    ] {
        let printed = work.x(&format!("quantize a -o q {options}"));
        let q = load(&work.read("q"));
        assert_eq!((q["x"].dtype, &q["x"].shape), (dtype, &x.shape));
        assert_eq!((q["x_zero_point"].dtype, &q["x_scale"].shape), (dtype, &vec![channels]));
        let (scales, zero_points) = (q["x_scale"].values::<f32>(), codes(&q["x_zero_point"]));
        let restored = codes(&q["x"]).into_iter().enumerate().map(|(index, code)| {
            let channel = index / inner % channels;
            scales[channel] * (code - zero_points[channel])
        });
        assert_near(&printed["sqnr"], sqnr(&x.values(), &Vec::from_iter(restored)), 1e-9);
    }
}

#[test]
fn the_rest_passes_through_with_the_metadata() {
    let work = Workspace::new();
    let header = json!({"__metadata__": {"format": "pt"},
        "w": {"dtype": "F32", "shape": [1, 1], "data_offsets": [0, 4]}});
    work.write("m/1.safetensors", with_header(&header.to_string(), &1_f32.to_le_bytes()));
    let rest = [
        ("bias", &Array::gaussian(1, &[3])),
        ("embed", &Array::gaussian(2, &[2, 3])),
        ("empty", &Array::shaped(&[0, 3], &[])),
        ("ids", &Array::new(Dtype::I64, &[1, 2], &[7_i64, -8])),
        ("fp8", &Array::new(Dtype::F8_E4M3, &[1, 3], &[1_u8, 2, 3])),
    ];
    work.save("m/2.safetensors", &rest);
    let awkward = npy(">i2", true, &[2, 2], &[0, 1, 0, 3, 0, 2, 0, 4]);
    work.write("m/3.npz", zip(zip::CompressionMethod::Deflated, &[("steps.npy", &awkward)]));
    work.run("quantize m -o q --axis 1 --exclude embed").ok().says(&["copied bias"]);

    let bytes = work.read("q");
    let q = load(&bytes);
    assert_eq!(q.len(), rest.len() + 4);
    assert!(rest.iter().all(|&(name, array)| q[name] == *array));
    assert_eq!(q["steps"], Array::new(Dtype::I16, &[2, 2], &[1_i16, 2, 3, 4]));
    let (header_len, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let metadata = header.metadata().as_ref().unwrap();
    assert_eq!((&*metadata["format"], &*metadata["quantization_axis"]), ("pt", "1"));
    for info in header.tensors().values() {
        assert_eq!((header_len + info.data_offsets.0) % (info.dtype.bitsize() / 8), 0);
    }
    work.run("quantize m -o again --axis 1 --exclude embed --threads 1").ok();
    assert_eq!(work.read("again"), bytes);
}

#[test]
fn a_large_negative_weight_is_not_a_mask() {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::shaped(&[1, 3], &[1.0, 2.0, -1e9]))]);
    let x = work.x("quantize a -o q");
    assert_eq!((&x["masked"], &x["low"]), (&json!(0), &json!([-1e9])));
}

#[test]
fn clashes_and_non_finite_weights_are_refused() {
    let (work, x) = (Workspace::new(), Array::gaussian(1, &[2, 2]));
    work.save("a", &[("x", &x), ("x_scale", &Array::flat(&[1.0]))]);
    work.run("quantize a -o q").rejects_input(&["a: tensor x_scale", "same name"]);
    work.save("d/1.safetensors", &[("x", &x)]).save("d/2.safetensors", &[("x", &x)]);
    work.run("quantize d -o q").rejects_input(&["2.safetensors: tensor x is also in"]);
    work.save("a", &[("x", &Array::shaped(&[1, 2], &[1.0, f32::NAN]))]);
    work.run("quantize a -o q").rejects_input(&["a: tensor x", "non-finite", "--exclude"]);
    assert!(!work.path("q").exists());
}
