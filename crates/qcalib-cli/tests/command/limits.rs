//! Inputs past a limit are refused by name, and many files exhaust nothing.

use std::fs::File;

use serde_json::json;
use zip::CompressionMethod::Deflated;

use crate::files::{Array, npy, npy_with_header, patched, safetensors, with_header, zip};
use crate::workspace::Workspace;
#[cfg(unix)]
use crate::workspace::assert_near;

#[test]
fn a_header_cannot_claim_more_than_its_file_holds() {
    let tensor = |shape: [u64; 2], end: u64| {
        let header = json!({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}});
        with_header(&header.to_string(), &[0; 4])
    };
    let inner = npy("<f4", false, &[1000], &[0; 4000]);
    let inflating_to = |len: u64| {
        let archive = zip(Deflated, &[("x.npy", &inner)]);
        patched(archive, &(inner.len() as u64).to_le_bytes(), &len.to_le_bytes())
    };
    let work = Workspace::new();
    for (name, bytes, cause) in [
        ("a.safetensors", [&u64::MAX.to_le_bytes()[..], b"{}"].concat(), "truncated"),
        ("a.safetensors", tensor([1 << 14, 1 << 12], 1 << 28), "truncated"),
        ("a.safetensors", tensor([1 << 40, 1 << 40], 4), "bad safetensors header"),
        ("a.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{".into(), "truncated"),
        ("a.npy", npy("<f4", false, &[1 << 14, 1 << 14], &[0; 4]), "truncated"),
        ("a.npy", npy("<f4", true, &[usize::MAX / 2; 3], &[0; 4]), "too large"),
        ("a.npy", npy("<f4", false, &[0, usize::MAX / 2, 9], &[]), "too large"),
        ("a.npz", inflating_to(1 << 30), "more than the archive can hold"),
        ("a.npz", inflating_to(1 << 40), "over the limit of 17179869184"),
    ] {
        work.write(name, bytes).run(&format!("calibrate {name}")).rejects_input(&[name, cause]);
    }
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let one = |rank| Array::shaped(&vec![1; rank], &[1.0]);
    let nested = format!("{{'descr': {}1{}}}", "(".repeat(40), ")".repeat(40));
    let channels = (1 << 22) + 1;
    let work = Workspace::new();
    // Each file is padded with zeros to its length, which costs no space.
    for (name, start, len, cause) in [
        ("a.safetensors", safetensors(&[("x", &one(65))]), 0, "65 dimensions"),
        ("a.safetensors", safetensors(&[(&"x".repeat(4097), &one(1))]), 0, "4097 bytes in a"),
        ("a.safetensors", (65_u64 << 20).to_le_bytes().into(), 66 << 20, "bytes of header"),
        ("a.npy", npy_with_header(2, &" ".repeat(20_000), &[]), 0, "bytes of header"),
        ("a.npy", npy_with_header(1, &nested, &[]), 0, "levels of brackets"),
        ("a.npy", npy("<f2", false, &[channels], &vec![0; 2 * channels]), 0, "4194305 channels"),
        ("a.json", b"{".into(), 65 << 20, "bytes of index"),
        ("a.qcal", qcalib::qcal::MAGIC.into(), (1 << 30) + 1, "bytes of histograms"),
    ] {
        let len = len.max(start.len() as u64);
        let file = File::options().write(true).open(work.write(name, start).path(name));
        file.unwrap().set_len(len).unwrap();
        let axis = if name == "a.npy" { "--axis 0" } else { "" };
        work.run(&format!("calibrate {name} {axis}")).rejects_input(&[
            name,
            cause,
            "over the limit",
        ]);
    }
    work.save("a.safetensors", &[("x", &one(64))]).run("calibrate a.safetensors").ok();

    let tensors = Vec::from_iter((0..250_001).map(|index| format!("\"{index}\":\"a\"")));
    work.write("a.json", format!("{{\"weight_map\":{{{}}}}}", tensors.join(",")));
    let tensors = tensors.join(",").replace("\"a\"", "{\"shape\":[]}");
    work.write("a.safetensors", with_header(&format!("{{{tensors}}}"), &[]));
    for name in ["a.json", "a.safetensors"] {
        work.run(&format!("calibrate {name}")).rejects_input(&["250001 tensors, over the limit"]);
    }
}

#[cfg(unix)]
#[test]
fn many_files_need_few_descriptors_and_all_of_them_count() {
    let work = Workspace::new();
    let names = Vec::from_iter((0..24).map(|index| format!("t{index}")));
    for file in 0..200 {
        let x = Array::flat(&[file as f32]);
        if file % 4 == 0 {
            work.write(&format!("d/{file}.npz"), zip(Deflated, &[("x.npy", &x.npy())]));
        } else {
            let tensors = names.iter().map(|name| (name.as_str(), &x)).chain([("x", &x)]);
            work.save(&format!("d/{file}.safetensors"), &Vec::from_iter(tensors));
        }
    }
    let x = |command| {
        let run = work.run_limited("-n 20", &format!("{command} --threads 2 --format json")).ok();
        serde_json::from_str::<serde_json::Value>(&run.stdout).unwrap()["tensors"]["x"].take()
    };
    let calibrated = x("calibrate d");
    assert_eq!((&calibrated["count"], &calibrated["max"]), (&200.into(), &199.0.into()));
    assert_near(&calibrated["mean"], 99.5, 1e-9);
    let compared = x("compare d d");
    assert_eq!((&compared["count"], &compared["mse"]), (&200.into(), &0.0.into()));
}

#[cfg(unix)]
#[test]
fn a_header_of_many_brackets_and_a_pipe_are_answered_at_once() {
    let work = Workspace::new();
    let run = |line| work.run_limited("-t 5", line);
    let brackets = format!("{{'descr': {}", "[']',".repeat(30));
    work.write("a.npy", npy_with_header(1, &brackets, &[]));
    run("calibrate a.npy").rejects_input(&["a.npy", "damaged"]);

    work.write("index/a.json", r#"{"weight_map": {"x": "shard"}}"#);
    let pipes = ["a.npz", "d/a.npy", "e/m.safetensors.index.json", "index/shard", "m.onnx"];
    for pipe in pipes.map(|name| work.path(name)) {
        std::fs::create_dir_all(pipe.parent().unwrap()).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
    }
    for (line, name) in [
        ("calibrate a.npz", "a.npz"),
        ("collect d -o out", "a.npy"),
        ("quantize e -o out", "index.json"),
        ("compare index/a.json d", "shard"),
    ] {
        run(line).rejects_input(&[name]);
    }
    #[cfg(feature = "model")]
    run("calibrate a.npy --model m.onnx").rejects_input(&["m.onnx"]);
}

#[test]
fn quantize_writes_nothing_that_cannot_be_read_back() {
    let (work, x) = (Workspace::new(), Array::shaped(&[1, 1], &[1.0]));
    let save = |count: usize, len: usize| {
        let names = Vec::from_iter((0..count).map(|index| format!("{index:0len$}")));
        work.save("a", &Vec::from_iter(names.iter().map(|name| (name.as_str(), &x))))
    };
    // The header triples, to 18 MB.
    save(1500, 4000).run("quantize a -o out --format json").ok();
    work.run("calibrate out --format onnxruntime -o cache -q").ok();
    save(1, 4090).run("quantize a -o refused").rejects_input(&["read back", "over the limit"]);
    assert!(!work.path("refused").exists());
}
