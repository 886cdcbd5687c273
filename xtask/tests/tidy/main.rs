//! Rules for the source of the whole workspace.

mod circles;
mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use crate::circles::Crate;

/// Every `lib.rs` and `main.rs` under `folder`.
fn crate_roots(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let roots = |path: PathBuf| {
        let is_root = path.ends_with("lib.rs") || path.ends_with("main.rs");
        if is_root { vec![path] } else { crate_roots(&path) }
    };
    entries.flat_map(roots).collect()
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let roots =
        ["crates", "benches", "xtask"].map(|top| crate_roots(&workspace.join(top))).concat();
    assert!(roots.contains(&workspace.join("crates/qcalib/src/lib.rs")));
    let mut circles = Vec::new();
    for root in roots {
        for files in Crate::load(&root, &|file| fs::read_to_string(file).ok()).circles() {
            let names = files.iter().map(|file| file.strip_prefix(workspace).unwrap());
            circles.push(Vec::from_iter(names.map(|name| name.display().to_string())).join(", "));
        }
    }
    assert!(circles.is_empty(), "move what these share to a leaf file:\n{}", circles.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let has_circle = |parent: &str, a: &str, b: &str| {
        let parent = format!("mod a; pub(crate) mod b; {parent}");
        let root = "mod m; pub use m::b::Exported;";
        let files = [("lib.rs", root), ("m/mod.rs", &parent), ("m/a.rs", a), ("m/b.rs", b)];
        let read = |path: &Path| {
            files.iter().find(|(name, _)| path == Path::new(name)).map(|(_, text)| (*text).into())
        };
        !Crate::load(Path::new("lib.rs"), &read).circles().is_empty()
    };
    let b = "use super::a::A;";
    assert!(has_circle("", "use crate::{Error, m::{b::{self as other}}};", b));
    assert!(has_circle("", "fn f() { g!(super::b::h::<u8>()) }", b));
    assert!(has_circle("", "mod inner { use super::super::b::*; }", b));
    assert!(has_circle("pub(crate) use b::B as C;", "use super::C;", b));
    assert!(has_circle("const N: u8 = a::M;", "use super::N;", ""));
    assert!(has_circle("pub use a::A; struct S(A);", "use super::S;", ""));

    assert!(!has_circle("pub(crate) use a::A; struct S;", "use super::S;", b));
    assert!(!has_circle("", "use crate::Exported; // super::b::B", b));
    assert!(!has_circle("", "mod tests { use crate::m::b::B; }", b));
}
