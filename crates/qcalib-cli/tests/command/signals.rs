//! Ctrl-C and SIGTERM leave nothing behind.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::compressed::checkpoint;
use crate::files::Array;
use crate::workspace::Workspace;

const SIGNALS: [(&str, i32); 2] = [("-INT", 2), ("-TERM", 15)];

fn entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// Sends the signal as soon as `folder` has gained an entry, and checks that it loses it again.
fn interrupt(work: &Workspace, line: &str, folder: &Path, (name, number): (&str, i32)) {
    let before = entries(folder);
    let mut command = work.command(line);
    let mut child = command.env("TMPDIR", folder).stderr(Stdio::null()).spawn().unwrap();
    while entries(folder) == before {
        assert_eq!(child.try_wait().unwrap(), None, "`{line}` ended too early");
        thread::sleep(Duration::from_millis(2));
    }
    let kill = format!("kill {name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().signal(), Some(number));
    assert_eq!(entries(folder), before);
}

#[test]
fn a_checkpoint_is_removed() {
    let weights = Array::shaped(&[1024, 1024], &crate::files::gaussian(1, 1024).repeat(1024));
    let names = Vec::from_iter((0..16).map(|block| format!("layers.{block}.up.weight")));
    let work = checkpoint(&Vec::from_iter(names.iter().map(|name| (&**name, &weights))));
    for signal in SIGNALS {
        interrupt(&work, "quantize in -o out --weights int4 --threads 1", &work.path(""), signal);
    }
}

#[cfg(feature = "model")]
#[test]
fn unpacked_feeds_are_removed_even_if_the_job_is_stuck() {
    use testkit::onnx::{FLOAT, Graph};
    use zip::CompressionMethod::Deflated;

    use crate::feeds::showing;
    use crate::files::zip;

    let work = Workspace::new();
    work.write("m.onnx", showing(Graph::new().input("x", FLOAT, "1,150000"), &["x"]));
    let stack = Array::shaped(&[2, 150_000], &[1.0; 300_000]).npy();
    work.write("d.npz", zip(Deflated, &[("x.npy", &stack)]));
    // Opening a pipe waits for a reader, who never comes.
    assert!(Command::new("mkfifo").arg(work.path("pipe")).status().unwrap().success());
    interrupt(&work, "calibrate d.npz --model m.onnx -o pipe", &work.path(""), SIGNALS[1]);
}
