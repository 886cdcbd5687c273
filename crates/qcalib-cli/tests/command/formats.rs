//! Every way of saving a tensor gives the same result, and every near miss a message.

use half::{bf16, f16};
use safetensors::Dtype;
use serde_json::json;
use zip::CompressionMethod::{Deflated, Stored};

use crate::files::{Array, gaussian, npy, npy_with_header, patched, safetensors, with_header, zip};
use crate::workspace::{Workspace, assert_near, names, number, range};

const SHAPE: [usize; 3] = [2, 3, 5];
const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";

/// Exact in f16 and bf16.
fn values() -> Vec<f32> {
    gaussian(1, 30).iter().map(|x| (x * 32.0).round() / 32.0).collect()
}

fn converted<T: bytemuck::Pod>(dtype: Dtype, convert: fn(f32) -> T) -> Array {
    Array::new(dtype, &SHAPE, &Vec::from_iter(values().into_iter().map(convert)))
}

fn column_major(array: &Array) -> Vec<u8> {
    let words = Vec::from_iter(array.bytes.chunks(array.dtype.bitsize() / 8));
    (0..30).flat_map(|i| words[i % 2 * 15 + i / 2 % 3 * 5 + i / 6]).copied().collect()
}

fn swapped(bytes: &[u8], word: usize) -> Vec<u8> {
    bytes.chunks(word).flat_map(|word| word.iter().rev()).copied().collect()
}

#[test]
fn every_form_gives_the_same_figures() {
    let x = Array::shaped(&SHAPE, &values());
    let (half, double) = (converted(Dtype::F16, f16::from_f32), converted(Dtype::F64, f64::from));
    let unaligned = |array: &Array| {
        let (dtype, end) = (array.dtype, array.bytes.len());
        let header = json!({"x": {"dtype": dtype, "shape": SHAPE, "data_offsets": [0, end]}});
        with_header(&format!("{:<101}", header.to_string()), &array.bytes)
    };
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 5)}";
    let awkward = npy(">f2", true, &SHAPE, &swapped(&column_major(&half), 2));
    let forms = [
        ("x.safetensors", safetensors(&[("x", &half)])),
        ("x.safetensors", safetensors(&[("x", &double)])),
        ("x.safetensors", safetensors(&[("x", &converted(Dtype::BF16, bf16::from_f32))])),
        ("x.safetensors", unaligned(&x)),
        ("x.safetensors", unaligned(&half)),
        ("x.safetensors", unaligned(&double)),
        ("X.SAFETENSORS", safetensors(&[("x", &x)])),
        ("misnamed.bin", safetensors(&[("x", &x)])),
        ("x.npy", x.npy()),
        ("x.NPY", half.npy()),
        ("x.npy", npy(">f8", false, &SHAPE, &swapped(&double.bytes, 8))),
        ("x.npy", npy("<f4", true, &SHAPE, &column_major(&x))),
        ("x.npy", npy_with_header(2, header, &x.bytes)),
        ("x.npy", npy_with_header(3, header, &x.bytes)),
        ("a.npz", zip(Stored, &[("x.npy", &x.npy())])),
        ("a.npz", zip(Deflated, &[("x.npy", &double.npy()), ("__MACOSX/._x.npy", b"\0\x05")])),
        ("a.npz", zip(Deflated, &[("x.npy", &awkward)])),
    ];
    let work = Workspace::new();
    work.save("plain.safetensors", &[("x", &x)]);
    for axis in ["", "--axis 1"] {
        let expected = work.x(&format!("calibrate plain.safetensors {axis}"));
        for (index, (name, bytes)) in forms.iter().enumerate() {
            let found = work.write(name, bytes).x(&format!("calibrate {name} {axis}"));
            assert_eq!(found, expected, "form {index} {axis}");
        }
    }
}

#[test]
fn near_misses_name_the_file_and_the_cause() {
    let x = Array::gaussian(2, &[200]);
    let (plain, stored) = (safetensors(&[("x", &x)]), zip(Stored, &[("x.npy", &x.npy())]));
    let huge = Array::new(Dtype::F64, &[2], &[1.0, 1e300]);
    let ids = Array::new(Dtype::I64, &[1], &[7_i64]);
    let mut cases = vec![
        ("a.npz", patched(stored, &x.bytes[..8], &[0; 8]), "checksum"),
        ("a.pt", zip(Stored, &[("model/data.pkl", b"\x80\x02.")]), "PyTorch pickle"),
        ("a.pt", b"\x80\x02}q\0X\x01\0\0\0x".into(), "pickle"),
        ("a.npy", npy("|O", false, &[], b"\x80\x04."), "pickled object array"),
        ("a.npy", npy("<V2", false, &[1], &[0; 2]), "probably bf16"),
        ("a.npy", [x.npy(), x.npy()].concat(), "bytes follow the data"),
        ("a.npy", npy_with_header(1, "{'descr': 3}", &[]), "damaged .npy header"),
        ("a.npy", huge.npy(), "tensor a holds a value beyond the range of f32"),
        ("a.bin", x.bytes.clone(), "unknown format"),
        ("a.gguf", b"GGUF\x03\0\0\0".into(), "GGUF"),
        ("a.onnx", b"\x08\x08\x12\x01x".into(), "--model"),
        ("a.safetensors", b"<!DOCTYPE html><title>Sign in".into(), "web page"),
        ("a.safetensors", with_header("{\"x\": 1}", &[]), "bad safetensors header"),
        ("a.safetensors", safetensors(&[("ids", &ids)]), "no floating-point tensors"),
        ("a.json", b"{\"hidden_size\": 384}".into(), "as a checkpoint's index"),
    ];
    let packed = zip(Deflated, &[("x.npy", &x.npy())]);
    for (name, whole) in [("a.safetensors", plain), ("a.npy", x.npy()), ("a.npz", packed)] {
        cases.extend([5, 20, whole.len() / 2].map(|len| (name, whole[..len].into(), "truncated")));
        cases.extend([(name, Vec::new(), "empty file"), (name, LFS_POINTER.into(), "Git LFS")]);
    }
    let work = Workspace::new();
    for (name, bytes, cause) in cases {
        work.write(name, bytes).run(&format!("calibrate {name}")).rejects_input(&[name, cause]);
    }
    work.run("calibrate nowhere.npy").rejects_input(&["nowhere.npy"]);
}

#[test]
fn what_is_not_floats_is_skipped_with_a_note() {
    let work = Workspace::new();
    let (x, gain) = (Array::flat(&values()), Array::shaped(&[], &[1.5]));
    let (ids, fp8) =
        (Array::new(Dtype::I64, &[1], &[7_i64]), Array::new(Dtype::F8_E4M3, &[1], &[1_u8]));
    let boxes = Array::shaped(&[0, 4], &[]);
    let tensors = [("x", &x), ("gain", &gain), ("ids", &ids), ("w", &fp8), ("boxes", &boxes)];
    work.save("dump/a.safetensors", &tensors);
    work.write("dump/b.npz", zip(Stored, &[("labels.npy", &npy("<U1", false, &[1], b"a\0\0\0"))]));
    work.write("dump/._a.safetensors", b"\0\x05").write("dump/README.md", "# Dump");
    work.write("dump/old/c.npy", x.npy());

    let result = work.json("calibrate dump");
    assert_eq!(names(&result["tensors"]), ["gain", "x"]);
    let skipped = ["._a.safetensors", "README.md", "boxes", "ids", "labels", "old", "w"];
    assert_eq!(names(&result["skipped"]), skipped);
    assert_eq!(result["skipped"]["ids"], "holds integers");
    work.run("calibrate dump").ok().says(&skipped);
    assert_eq!(work.json("calibrate dump --axis 0")["skipped"]["gain"], "has no axis 0");
}

#[test]
fn an_empty_batch_changes_nothing_and_a_change_of_type_is_refused() {
    let work = Workspace::new();
    work.save("a.safetensors", &[("x", &Array::shaped(&[0, 4], &[]))]);
    work.save("b.safetensors", &[("x", &Array::gaussian(3, &[2, 4]))]);
    work.save("c.safetensors", &[("x", &Array::new(Dtype::I64, &[1], &[7_i64]))]);
    let alone = work.x("calibrate b.safetensors --axis 0");
    assert_eq!(work.x("calibrate a.safetensors b.safetensors --axis 0"), alone);
    work.run("calibrate .")
        .rejects_input(&["c.safetensors: tensor x holds integers", "b.safetensors"]);
}

#[test]
fn a_sharded_checkpoint_is_read_once_by_folder_index_or_glob() {
    let work = Workspace::new();
    let x = Array::flat(&values());
    let index = json!({"weight_map": {"x": "1.safetensors", "y": "2.safetensors"}}).to_string();
    work.write("m/model.safetensors.index.json", index);
    work.save("m/1.safetensors", &[("x", &x)]).save("m/consolidated.safetensors", &[("x", &x)]);
    work.run("calibrate m").rejects_input(&["index.json", "2.safetensors is missing"]);
    work.save("m/2.safetensors", &[("z", &x)]);
    work.run("calibrate m").rejects_input(&["2.safetensors: tensor y is in the index"]);
    work.save("m/2.safetensors", &[("y", &x)]);
    let index = "m/model.safetensors.index.json";
    for inputs in ["m", index, &format!("./m/1.safetensors m/2.safetensors {index}")] {
        let result = work.json(&format!("calibrate {inputs}"));
        assert_eq!(names(&result["tensors"]), ["x", "y"]);
        assert_eq!(result["tensors"]["x"]["count"], 30);
    }
    work.write(index, json!({"weight_map": {"x": "../m/1.safetensors"}}).to_string());
    work.run("calibrate m").rejects_input(&["outside its folder"]);
}

#[test]
fn a_folder_of_folders_gets_a_hint() {
    let work = Workspace::new();
    work.write("dump/0/x.npy", Array::flat(&[1.0]).npy());
    work.run("calibrate dump").rejects_input(&["dump: no tensor files", "*"]);
}

#[test]
fn shards_merge_to_the_ranges_of_the_whole_and_damage_is_found() {
    let work = Workspace::new();
    for shard in 0..3 {
        work.save(&format!("dump/{shard}.safetensors"), &[("x", &Array::gaussian(shard, &[5000]))]);
        work.run(&format!("collect dump/{shard}.safetensors -o {shard}.qcal")).ok();
    }
    work.run("collect 2.qcal 0.qcal 1.qcal -o merged.qcal").ok();
    work.run("collect dump -o direct.qcal").ok();
    assert_eq!(work.read("merged.qcal"), work.read("direct.qcal"));

    let direct = work.x("calibrate dump");
    for inputs in ["merged.qcal", "0.qcal dump/1.safetensors 2.qcal"] {
        let stored = work.x(&format!("calibrate {inputs}"));
        assert_eq!(range(&stored), range(&direct));
        assert_eq!((&stored["measured"], &direct["measured"]), (&json!(false), &json!(true)));
        assert_near(&stored["sqnr"], number(&direct["sqnr"]), 0.5);
    }
    work.run("calibrate merged.qcal --axis 0").rejects_input(&["merged.qcal", "no axis"]);
    work.run("compare merged.qcal dump").rejects_input(&["merged.qcal", "histograms"]);
    work.run("quantize merged.qcal -o q").rejects_input(&["merged.qcal", "histograms"]);
    let mut bytes = work.read("merged.qcal");
    bytes[100] ^= 1;
    work.write("bad.qcal", bytes).run("calibrate bad.qcal").rejects_input(&["bad.qcal", "damaged"]);
}

#[test]
fn headers_and_archives_are_read_as_numpy_reads_them() {
    let (work, x) = (Workspace::new(), Array::gaussian(1, &[2, 3]));
    let expected = work.write("x.npy", x.npy()).x("calibrate x.npy --axis 1");
    for header in [
        "{'descr': '=f4', 'fortran_order': False, 'shape': (2, 3)}",
        "{'descr': 'f4', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{u'descr': u'float32', u'fortran_order': False, u'shape': (2,3,)}",
        r#" {"shape":(2 , 3),"fortran_order":False,"descr":"|f4"}  "#,
    ] {
        work.write("x.npy", crate::files::npy_with_header(1, header, &x.bytes));
        assert_eq!(work.x("calibrate x.npy --axis 1"), expected, "{header}");
    }
    let members: [(&str, &[u8]); 3] = [("notes.npy", b"text"), ("empty.npy", b""), ("x", &x.npy())];
    work.write("a.npz", zip(Deflated, &members));
    assert_eq!(work.x("calibrate a.npz --axis 1"), expected);
    work.run("calibrate a.npz").ok().says(&["empty.npy, notes.npy: each is not a NumPy array"]);
}

#[cfg(target_os = "linux")]
#[test]
fn file_names_that_are_not_utf8_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let work = Workspace::new();
    for name in [b"x\xfe.npy", b"x\xff.npy"] {
        let path = work.path("").join(std::ffi::OsStr::from_bytes(name));
        std::fs::write(path, Array::flat(&[1.0]).npy()).unwrap();
    }
    assert_eq!(names(&work.json("calibrate .")["tensors"]), [r"x\xfe", r"x\xff"]);
}
