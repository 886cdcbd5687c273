//! Sorts the paths that were given into arrays, ONNX test data, photos, sound and text.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use qcalib_io::{is_of_unknown_format, natural_key};
use qcalib_onnx::Port;

use super::kinds::{
    PHOTO_FILES, SOUND_FILES, TEXT_FILES, is_named_for_sound, taken_by, takes_text,
};
use super::options::FeedOptions;
use crate::error::{Context, Result, bail};
use crate::job::Skipped;
use crate::text::listed;

const ARRAYS: [&str; 4] = ["safetensors", "npy", "npz", "qcal"];
const PHOTOS: [&str; 9] = ["jpg", "jpeg", "jpe", "jfif", "png", "webp", "bmp", "tif", "tiff"];
const SOUND: [&str; 3] = ["wav", "wave", "flac"];
const OTHER_SOUND: [&str; 6] = ["mp3", "ogg", "opus", "m4a", "aac", "aiff"];
const TEXT: [&str; 4] = ["txt", "jsonl", "ndjson", "text"];
/// In a folder that has other feeds, these are more likely labels.
const TABLES: [&str; 2] = ["csv", "tsv"];
/// Tables that are not read, each with the function of pandas that reads it.
const OTHER_TABLES: [(&str, &str); 5] = [
    ("parquet", "read_parquet"),
    ("pq", "read_parquet"),
    ("feather", "read_feather"),
    ("xlsx", "read_excel"),
    ("xls", "read_excel"),
];

/// Each list is in natural order.
#[derive(Default)]
pub(super) struct Located {
    /// Files and folders, as [`qcalib_io::Files`] takes them.
    pub(super) arrays: Vec<PathBuf>,
    /// `input_N.pb` files.
    pub(super) test_data: Vec<PathBuf>,
    pub(super) photos: Vec<PathBuf>,
    pub(super) sounds: Vec<PathBuf>,
    pub(super) texts: Vec<PathBuf>,
    /// What else the folders of those kinds hold.
    pub(super) strays: Skipped,
}

impl Located {
    pub(super) fn new(paths: &[PathBuf], options: &FeedOptions, ports: &[Port]) -> Result<Self> {
        let mut located = Self::default();
        for path in paths {
            if path.metadata().at(|| path.display())?.is_dir() {
                located.add_folder(path, options, ports)?;
            } else if is_test_input(path) {
                located.test_data.push(path.clone());
            } else if is_one_of(path, &PHOTOS) {
                located.photos.push(path.clone());
            } else if is_one_of(path, &SOUND) {
                located.sounds.push(path.clone());
            } else if is_one_of(path, &TEXT) || is_one_of(path, &TABLES) || is_json_text(path) {
                located.texts.push(path.clone());
            } else if !is_one_of(path, &["json"]) && is_of_unknown_format(path) {
                bail!("{}: this kind of file is no feed: {}", path.display(), advice(path, ports));
            } else {
                located.arrays.push(path.clone());
            }
        }
        for list in
            [&mut located.test_data, &mut located.photos, &mut located.sounds, &mut located.texts]
        {
            list.sort_by_cached_key(|path| natural_key(path.as_os_str().as_encoded_bytes()));
            list.dedup();
        }
        Ok(located)
    }

    fn add_folder(&mut self, folder: &Path, options: &FeedOptions, ports: &[Port]) -> Result<()> {
        let has_arrays = entries(folder)?.iter().any(|path| is_one_of(path, &ARRAYS));
        let has_hints = options.preprocess.is_some() || options.tokenizer.is_some();
        let files = if has_arrays && !has_hints { Vec::new() } else { walk(folder)? };
        let has = |extensions| files.iter().any(|path| is_one_of(path, extensions));
        let texts = if has(&TEXT) || has_arrays { &TEXT[..] } else { &TABLES };
        let kinds = Kinds::among(&files, texts, has_arrays, options, ports);
        let Kinds { photos, sound, text, test_data } = kinds;
        if kinds == Kinds::default() {
            if let (Some(example), false) = (files.last(), has_arrays || has(&ARRAYS)) {
                let names = files.iter().map(|path| path.strip_prefix(folder).unwrap_or(path));
                let (found, advice) = (listed(names.map(Path::display)), advice(example, ports));
                bail!("{}: no feeds among {found}: {advice}", folder.display());
            }
            self.arrays.push(folder.into());
            return Ok(());
        }
        for path in files {
            if photos && is_one_of(&path, &PHOTOS) {
                self.photos.push(path);
            } else if sound && is_one_of(&path, &SOUND) {
                self.sounds.push(path);
            } else if text && is_one_of(&path, texts) {
                self.texts.push(path);
            } else if test_data && is_test_input(&path) {
                self.test_data.push(path);
            } else if !test_data {
                let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
                let reason = match photos {
                    true => format!("is not a {PHOTO_FILES} file"),
                    false if sound => format!("is not a {SOUND_FILES} file"),
                    false if is_one_of(&path, &TABLES) || is_json_text(&path) => {
                        "is read only if you name it".into()
                    }
                    false => format!("is not a {TEXT_FILES} file"),
                };
                self.strays.insert(name, reason);
            }
        }
        Ok(())
    }
}

/// What is read from one folder. With none of these, it is arrays.
#[derive(Clone, Copy, Default, PartialEq)]
struct Kinds {
    photos: bool,
    sound: bool,
    text: bool,
    test_data: bool,
}

impl Kinds {
    /// One kind, unless the options ask for text beside another. `texts` are the endings of text.
    fn among(
        files: &[PathBuf],
        texts: &[&str],
        has_arrays: bool,
        options: &FeedOptions,
        ports: &[Port],
    ) -> Self {
        let has = |extensions| files.iter().any(|path| is_one_of(path, extensions));
        let hears = ports.iter().any(is_named_for_sound);
        let has_preprocess = options.preprocess.is_some();
        let asked = Self { text: options.tokenizer.is_some() && has(texts), ..Self::default() };
        match () {
            // Transcripts and cover art may lie among the clips.
            _ if hears && !has_arrays && has(&SOUND) => Self { sound: true, ..asked },
            _ if has_preprocess && has(&PHOTOS) => Self { photos: true, ..asked },
            _ if has_preprocess && has(&SOUND) => Self { sound: true, ..asked },
            _ if asked.text || has_arrays => asked,
            // Neither the options nor the model have settled it, so the files do.
            _ if files.iter().any(|path| is_test_input(path)) => Self { test_data: true, ..asked },
            _ if has(&PHOTOS) => Self { photos: true, ..asked },
            _ if has(texts) && !(hears && has(&OTHER_SOUND)) => Self { text: true, ..asked },
            _ => Self { sound: has(&SOUND), ..asked },
        }
    }
}

/// The files for a model that reads nothing but text, and what else their folders hold. A file that
/// is named may have any ending, as source code and llama.cpp's `wiki.train.raw` do.
#[cfg(feature = "text")]
pub(crate) fn text_files(paths: &[PathBuf]) -> Result<(Vec<PathBuf>, Skipped)> {
    let (mut files, mut strays) = (Vec::new(), Skipped::new());
    for path in paths {
        let is_table = OTHER_TABLES.iter().any(|(ending, _)| is_one_of(path, &[ending]));
        if is_table || [&ARRAYS[..], &PHOTOS, &SOUND].iter().any(|kind| is_one_of(path, kind)) {
            bail!("{}: a language model takes plain text, or {TEXT_FILES} files", path.display());
        }
        if !path.metadata().at(|| path.display())?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let is_text = |file: &PathBuf| is_one_of(file, &TEXT) || is_one_of(file, &["md", "raw"]);
        let (texts, others): (Vec<_>, Vec<_>) = walk(path)?.into_iter().partition(is_text);
        let (blank, texts): (Vec<_>, Vec<_>) = texts.into_iter().partition(|file| is_blank(file));
        strays.extend(blank.iter().map(|file| (file.display().to_string(), "is blank".into())));
        if texts.is_empty() {
            bail!("{}: it has no .txt, .md or .jsonl file: name the files of text", path.display());
        }
        files.extend(texts);
        let stray =
            |file: PathBuf| (file.display().to_string(), "is read only if you name it".into());
        strays.extend(others.into_iter().map(stray));
    }
    Ok((files, strays))
}

#[cfg(feature = "text")]
fn is_blank(file: &Path) -> bool {
    let is_short = file.metadata().is_ok_and(|found| found.is_file() && found.len() < 4096);
    let is_space = |letter: char| letter.is_whitespace() || letter == '\u{feff}';
    is_short && fs::read_to_string(file).is_ok_and(|text| text.chars().all(is_space))
}

/// What to do about a file that is no feed.
fn advice(path: &Path, ports: &[Port]) -> String {
    let taken = taken_by(ports);
    match OTHER_TABLES.iter().find(|(extension, _)| is_one_of(path, &[extension])) {
        Some((_, reader)) if ports.iter().any(takes_text) => format!(
            "{taken}. For a table with a `text` column, run in Python: \
             pandas.{reader}({path:?}).to_json(\"text.jsonl\", orient=\"records\", lines=True)"
        ),
        _ if is_one_of(path, &OTHER_SOUND) => {
            format!("{taken}. To convert it: ffmpeg -i {path:?} clip.wav")
        }
        _ if is_json_text(path) => format!("{taken}. A .json file is read only if you name it"),
        _ => taken,
    }
}

/// Any other `.json` file is the index of a file of arrays that was cut into shards.
fn is_json_text(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    is_one_of(path, &["json"]) && !name.split('.').any(|part| part == "index")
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
