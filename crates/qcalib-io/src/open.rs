//! Opens a file of any format, unless it is plainly not the one that the user meant.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use crate::error::{Result, ensure};
use crate::limits::Limit;

/// The file, its length and its first bytes. It is not empty, nor what a failed download leaves.
pub fn open(path: &Path) -> Result<(File, u64, Vec<u8>)> {
    // Asked first, because opening a pipe waits for a writer.
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "expected a file, but this is a folder");
    ensure!(metadata.is_file(), "a pipe or device cannot be read twice: use a file");
    let (mut file, mut start) = (File::open(path)?, Vec::with_capacity(32));
    (&mut file).take(32).read_to_end(&mut start)?;
    file.rewind()?;
    ensure!(!start.is_empty(), "empty file");
    ensure!(
        !start.starts_with(b"version https://git-lfs"),
        "this is a Git LFS pointer, not the data: fetch it with `git lfs pull`"
    );
    let lower = start.trim_ascii_start().to_ascii_lowercase();
    ensure!(
        !lower.starts_with(b"<!doctype html") && !lower.starts_with(b"<html"),
        "this is a web page, not the data: download the raw file"
    );
    Ok((file, metadata.len(), start))
}

pub(crate) fn read_whole(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let (file, len, _) = open(path)?;
    limit.check(len)?;
    let mut bytes = Vec::with_capacity(len as usize);
    file.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
