//! Sorts the paths that were given into arrays, ONNX test data, photos and text.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use qcalib_io::natural_key;

use super::options::FeedOptions;
use crate::error::{Context, Result};
use crate::job::Skipped;

const ARRAYS: [&str; 4] = ["safetensors", "npy", "npz", "qcal"];
const PHOTOS: [&str; 6] = ["jpg", "jpeg", "jpe", "jfif", "png", "webp"];
const TEXT: [&str; 3] = ["txt", "jsonl", "text"];

/// Each list is in natural order.
#[derive(Default)]
pub(super) struct Located {
    /// Files and folders, as [`qcalib_io::Files`] takes them.
    pub(super) arrays: Vec<PathBuf>,
    /// `input_N.pb` files.
    pub(super) test_data: Vec<PathBuf>,
    pub(super) photos: Vec<PathBuf>,
    pub(super) texts: Vec<PathBuf>,
    /// What else the folders of those three kinds hold.
    pub(super) strays: Skipped,
}

impl Located {
    pub(super) fn new(paths: &[PathBuf], options: &FeedOptions) -> Result<Self> {
        let mut located = Self::default();
        for path in paths {
            if path.metadata().at(|| path.display())?.is_dir() {
                located.add_folder(path, options)?;
            } else if is_test_input(path) {
                located.test_data.push(path.clone());
            } else if is_one_of(path, &PHOTOS) {
                located.photos.push(path.clone());
            } else if is_one_of(path, &TEXT) {
                located.texts.push(path.clone());
            } else {
                located.arrays.push(path.clone());
            }
        }
        for list in [&mut located.test_data, &mut located.photos, &mut located.texts] {
            list.sort_by_cached_key(|path| natural_key(path.as_os_str().as_encoded_bytes()));
            list.dedup();
        }
        Ok(located)
    }

    /// A folder holds one kind of feed, unless the options ask for both photos and text.
    fn add_folder(&mut self, folder: &Path, options: &FeedOptions) -> Result<()> {
        let (asks_photos, asks_text) = (options.preprocess.is_some(), options.tokenizer.is_some());
        let has_arrays = entries(folder)?.iter().any(|path| is_one_of(path, &ARRAYS));
        let files =
            if has_arrays && !asks_photos && !asks_text { Vec::new() } else { walk(folder)? };
        let has = |extensions| files.iter().any(|path| is_one_of(path, extensions));
        let (mut photos, mut text) = (asks_photos && has(&PHOTOS), asks_text && has(&TEXT));
        let is_open = !photos && !text && !has_arrays;
        let test_data = is_open && files.iter().any(|path| is_test_input(path));
        if is_open && !test_data {
            photos = has(&PHOTOS);
            text = !photos && has(&TEXT);
        }
        if !(photos || text || test_data) {
            self.arrays.push(folder.into());
            return Ok(());
        }
        for path in files {
            if photos && is_one_of(&path, &PHOTOS) {
                self.photos.push(path);
            } else if text && is_one_of(&path, &TEXT) {
                self.texts.push(path);
            } else if test_data && is_test_input(&path) {
                self.test_data.push(path);
            } else if !test_data {
                let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
                let kind =
                    if photos { "a JPEG, PNG or WebP file" } else { "a .txt or .jsonl file" };
                self.strays.insert(name, format!("is not {kind}"));
            }
        }
        Ok(())
    }
}

/// The N of `input_N.pb`.
pub(super) fn test_input_number(path: &Path) -> Option<usize> {
    let name = path.file_name()?.to_str()?.to_lowercase();
    name.strip_prefix("input_")?.strip_suffix(".pb")?.parse().ok()
}

fn is_test_input(path: &Path) -> bool {
    test_input_number(path).is_some()
}

fn is_one_of(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|one| found.eq_ignore_ascii_case(one)))
}

/// In order, and without hidden ones or what macOS adds to an archive.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).at(|| folder.display())? {
        let name = entry.at(|| folder.display())?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX" {
            paths.push(folder.join(name));
        }
    }
    paths.sort();
    Ok(paths)
}

/// All files in and under a folder. Each folder is entered once, however many links lead to it.
fn walk(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending, mut entered) = (Vec::new(), vec![folder.into()], HashSet::new());
    while let Some(folder) = pending.pop() {
        if entered.insert(PathBuf::as_path(&folder).canonicalize().at(|| folder.display())?) {
            for path in entries(&folder)? {
                if path.is_dir() { &mut pending } else { &mut files }.push(path);
            }
        }
    }
    Ok(files)
}
