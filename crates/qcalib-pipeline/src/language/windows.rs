//! Cuts files of text into windows of a model's tokens.

use std::collections::HashSet;
use std::path::PathBuf;

use qcalib_io::Tokenizer;
use qcalib_llm::{Decoder, Window};

use super::options::{Home, TextOptions, Windows};
use crate::error::{Context, Error, Result, ensure};
use crate::feeds::{file_or_folder, text_files};
use crate::job::Job;

/// As in llama.cpp's tools.
const USUAL_LENGTH: usize = 512;
/// Attention takes time in the square of the length.
const LONGEST: usize = 1 << 15;
/// Short text to calibrate on is cut into shorter windows, so that a small part can be held out.
const FEWEST_WINDOWS: usize = 8;
const SHORTEST: usize = 32;

pub(super) fn read(
    job: Job,
    options: &TextOptions,
    decoder: &Decoder,
    home: Home,
) -> Result<Windows> {
    let most = decoder.context().min(LONGEST);
    let length = options.max_length.map_or(USUAL_LENGTH.min(most), usize::from);
    if !(2..=most).contains(&length) {
        return Err(Error::Usage(format!("--max-length must be from 2 to {most} for {decoder}")));
    }
    let mut files = Vec::new();
    let tokenizer = tokenizer(options, home, &mut files)?;
    let mut cut = |paths: &[PathBuf], length| -> Result<Vec<Window>> {
        let (found, strays) = text_files(paths)?;
        job.tell("skipped", &strays);
        let mut windows = Vec::new();
        for file in found {
            let own = tokenizer.encode_running_text(&file, length)?;
            windows.extend(own.into_iter().map(|window| window.ids));
            files.push(file);
            job.check_cancelled()?;
        }
        Ok(windows)
    };
    let mut data = cut(&options.data, length)?;
    let distinct: HashSet<_> = data.iter().collect();
    let tokens: usize = distinct.into_iter().map(Vec::len).sum();
    let shorter = (tokens / FEWEST_WINDOWS).max(SHORTEST);
    if shorter < length {
        data = cut(&options.data, shorter)?;
    }
    Ok(Windows { data, check: cut(&options.check, length)?, files })
}

fn tokenizer(options: &TextOptions, home: Home, files: &mut Vec<PathBuf>) -> Result<Tokenizer> {
    match (options.tokenizer.as_deref(), home) {
        (None, Home::Gguf(model)) => {
            Tokenizer::from_json(&model.tokenizer()?).at(|| format!("{model}: its tokenizer"))
        }
        (Some(path), _) | (None, Home::Folder(path)) => {
            let file = file_or_folder(path, &["tokenizer.json"]);
            let (shown, advice) = (file.display(), Tokenizer::HOW_TO_CONVERT);
            ensure!(file.exists(), "{shown} is missing: name one with --tokenizer, or {advice}");
            files.push(file.clone());
            Ok(Tokenizer::read(&file)?)
        }
    }
}
