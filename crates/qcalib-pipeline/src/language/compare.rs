//! The job that compares two language models by what they predict.

use std::path::{Path, PathBuf};

use qcalib_io::{Files, Sink};
use qcalib_llm::Check;
use qcalib_llm::checkpoint::locate;
use qcalib_llm::gguf::{Gguf, is_gguf};
use serde::Serialize;

use super::options::{Home, TextOptions};
use super::texts::{Checked, CheckedJson, Texts};
use crate::checked::CheckedOn;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::json;
use crate::output::{Destination, Render, commit_all};

/// What [`compare_language_models`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareLanguageModelsOptions {
    /// A GGUF file or a checkpoint. Its tokenizer serves both.
    pub reference: PathBuf,
    /// The one to judge, in either form.
    pub other: PathBuf,
    /// All of its `data` and its `check` are compared on.
    pub text: TextOptions,
    /// How to write the result: JSON by default.
    pub format: Render<LanguageComparison>,
    /// Where to write it, if anywhere.
    pub output: Option<Destination>,
}

impl CompareLanguageModelsOptions {
    /// Writes nothing.
    pub fn new(
        reference: impl Into<PathBuf>,
        other: impl Into<PathBuf>,
        text: TextOptions,
    ) -> Self {
        let (reference, other) = (reference.into(), other.into());
        Self { reference, other, text, format: LanguageComparison::write_json, output: None }
    }
}

/// What [`compare_language_models`] found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LanguageComparison {
    /// The size of the reference's files of weights.
    pub bytes_before: u64,
    /// That of the other's.
    pub bytes_after: u64,
    /// How the other predicts the text beside the reference.
    pub figures: Check,
}

/// Runs two language models on text, one block at a time. Either may be quantized.
pub fn compare_language_models(
    job: Job,
    options: &CompareLanguageModelsOptions,
) -> Result<LanguageComparison> {
    let CompareLanguageModelsOptions { reference, other, text, .. } = options;
    let text = TextOptions {
        data: Vec::new(),
        check: [&text.data[..], &text.check].concat(),
        ..text.clone()
    };
    let gguf = is_gguf(reference).then(|| Gguf::open(reference)).transpose()?;
    let home = gguf.as_ref().map_or_else(|| Home::Folder(locate(reference).0), Home::Gguf);
    let Some(texts) = Texts::read(job, &text, home, || qcalib_llm::open(reference))? else {
        return Err(Error::usage("two language models need text to run on: add --data TEXT"));
    };
    let judged = qcalib_llm::open(other)?;
    let (before, after) = (weight_files(reference)?, weight_files(other)?);
    let beside = [reference, other].map(|path| crate::folders::files_beside_config(path)).concat();
    let inputs =
        [&before, &after, &texts.files, &beside].into_iter().flatten().map(PathBuf::as_path);
    let inputs = Vec::from_iter(inputs);
    let sink = options.output.as_ref().map(|output| output.open(&inputs)).transpose()?;

    let figures = texts.compare(job, &judged)?;
    let result =
        LanguageComparison { bytes_before: size(&before)?, bytes_after: size(&after)?, figures };
    let write = |mut sink| {
        let outcome = (options.format)(&result, &mut sink);
        (sink, outcome)
    };
    commit_all(sink.map(write).into_iter().collect())?;
    Ok(result)
}

fn weight_files(model: &Path) -> Result<Vec<PathBuf>> {
    if is_gguf(model) {
        return Ok(Gguf::open(model)?.files().map(Into::into).collect());
    }
    Ok(Files::find(&[locate(model).1])?.all().map(Into::into).collect())
}

fn size(files: &[PathBuf]) -> Result<u64> {
    files.iter().map(|file| Ok(file.metadata()?.len())).sum()
}

impl LanguageComparison {
    /// Writes what `--format json` prints.
    pub fn write_json(&self, sink: &mut Sink) -> Result<()> {
        #[derive(Serialize)]
        struct Document {
            version: u32,
            bytes_before: u64,
            bytes_after: u64,
            #[serde(flatten)]
            checked: CheckedJson,
        }
        let Self { bytes_before, bytes_after, figures } = *self;
        let checked = CheckedJson::new(Some(Checked { on: CheckedOn::Check, figures }));
        json::write(sink, &Document { version: json::VERSION, bytes_before, bytes_after, checked })
    }
}
