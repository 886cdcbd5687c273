//! The parts of the README and the manual that the benchmark writes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) const PAGE: &str = "docs/performance.md";

/// A file of the repository.
pub(crate) fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file)
}

/// Puts `text` between the lines `<!-- NAME: written by … -->` and `<!-- End of NAME -->`.
pub(crate) fn replace(file: &str, name: &str, text: &str) -> Result<()> {
    let page = fs::read_to_string(path(file))?;
    let lacks = || format!("{file} lacks the markers of its {name}");
    let marker = page.find(&format!("<!-- {name}: written by")).with_context(lacks)?;
    let start = marker + page[marker..].find('\n').with_context(lacks)?;
    let end = start + page[start..].find(&format!("<!-- End of {name} -->")).with_context(lacks)?;
    Ok(fs::write(path(file), format!("{}\n\n{text}\n\n{}", &page[..start], &page[end..]))?)
}
