//! The folder that a checkpoint comes in, and the one that it goes to.

use std::fs;

use crate::compressed::{UP, checkpoint};
use crate::files::Array;
use crate::workspace::Workspace;

fn llama() -> Workspace {
    checkpoint(&[(UP, &Array::gaussian(1, &[4, 32]))])
}

#[test]
fn the_output_is_the_same_kind_of_thing_as_the_input() {
    let work = llama();
    for (input, output) in [("in", "a"), ("in/model.safetensors", "b")] {
        work.run(&format!("quantize {input} -o {output}")).ok();
        assert!(work.path(output).join("config.json").is_file());
    }
    work.run("quantize in -o q.safetensors").rejects_usage(&["is a folder", "--layout plain"]);
    work.run("quantize in --layout plain -o q.safetensors").ok();
    work.run("quantize in/model.safetensors -o lone.safetensors").ok();
    work.write("in/config.json", r#"{"architecture": "resnet18"}"#);
    work.run("quantize in -o timm.safetensors").ok();
    assert_eq!(work.read("lone.safetensors"), work.read("q.safetensors"));
    assert_eq!(work.read("timm.safetensors"), work.read("q.safetensors"));
}

#[test]
fn no_output_replaces_a_file_of_the_checkpoint() {
    let work = llama();
    let config = work.write("in/tokenizer.json", "words").read("in/config.json");
    for name in ["in/config.json", "in/tokenizer.json"] {
        work.run(&format!("quantize in -o {name}")).rejects_input(&["exists"]);
        for input in ["in", "in/model.safetensors"] {
            let run = work.run(&format!("quantize {input} --layout plain -o {name}"));
            run.rejects_input(&["is the input"]);
        }
    }
    assert_eq!(work.read("in/config.json"), config);
}

#[test]
fn subfolders_come_along_unless_they_hold_the_model_again() {
    let work = llama();
    let kept = ["1_Pooling/config.json", "2_Dense/model.safetensors", "templates/more/a.jinja"];
    let left = ["2_Dense/rust_model.ot", "onnx/model.onnx", "onnx/config.json", ".git/HEAD"];
    for name in kept.iter().chain(&left) {
        work.write(&format!("in/{name}"), name);
    }
    fs::create_dir(work.path("in/3_Normalize")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("..", work.path("in/templates/up")).unwrap();
    fs::create_dir(work.path("in/int8")).unwrap();

    work.run("quantize in -o in/int8").ok().says(&["onnx", "holds other weights"]);
    for name in kept {
        assert_eq!(work.read(&format!("in/int8/{name}")), name.as_bytes());
    }
    for name in left.iter().chain(&["int8", "templates/up"]) {
        assert!(!work.path("in/int8").join(name).exists(), "{name}");
    }
    assert!(work.path("in/int8/3_Normalize").is_dir());
}

#[cfg(unix)]
#[test]
fn an_empty_folder_is_filled_and_not_replaced() {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    let work = llama();
    fs::DirBuilder::new().mode(0o700).create(work.path("out")).unwrap();
    let identity = || work.path("out").metadata().map(|out| (out.ino(), out.mode())).unwrap();
    let before = identity();
    let mut command = work.command("quantize ../in -o .");
    assert!(command.current_dir(work.path("out")).output().unwrap().status.success());
    assert_eq!(identity(), before);
    assert!(work.path("out/config.json").is_file());
    assert_eq!(fs::read_dir(work.path("out")).unwrap().count(), 2);
}
