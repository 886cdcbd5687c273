//! The manual's commands that need nothing but `samples/` are run as they stand.

use std::fs;
use std::path::Path;

use crate::workspace::Workspace;

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// The arguments of each `qcalib` command in the page's blocks that start from `samples/`.
fn commands(page: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).filter(|block| block.contains(" samples/"));
    let lines = blocks.flat_map(str::lines).map(|line| line.trim_start_matches("$ "));
    let commands = lines.filter_map(|line| line.strip_prefix("qcalib "));
    commands.map(|line| line.split(" #").next().unwrap().into()).collect()
}

#[test]
fn the_commands_on_the_samples_succeed() {
    for page in ["docs/command.md", "docs/files.md"] {
        let (work, commands) = (Workspace::new(), commands(page));
        assert!(!commands.is_empty(), "{page} has none");
        for name in ["samples/resnet18.safetensors", "samples/minilm.safetensors"] {
            work.write(name, fs::read(root().join(name)).unwrap());
        }
        for command in commands {
            let run = work.run(&command);
            assert_eq!(run.status, Some(0), "{page}: {command}: {}", run.stderr);
        }
    }
}
