//! The job that compares two language models by what they predict.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Files, Sink};
use qcalib_llm::checkpoint::locate;
use qcalib_llm::gguf::{self, Gguf, is_gguf};
use qcalib_llm::{Check, Decoder};
use serde::Serialize;

use super::json::SummaryJson;
use super::options::{Home, TextOptions};
use super::texts::{Checked, Texts};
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
    let float = Stored::open(reference)?;
    let Some(texts) = Texts::read(job, &text, float.home(), || float.decoder())? else {
        return Err(Error::usage("two language models need text to run on: add --data TEXT"));
    };
    let stored = Stored::open(other)?;
    let judged = stored.decoder()?;
    let (before, after) = (float.weight_files()?, stored.weight_files()?);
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

/// A model in either format. A GGUF file's header holds its vocabulary, so it is read only once.
enum Stored<'a> {
    Gguf(Arc<Gguf>),
    Checkpoint(&'a Path),
}

impl<'a> Stored<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        Ok(if is_gguf(path) {
            Self::Gguf(Arc::new(Gguf::open(path)?))
        } else {
            Self::Checkpoint(path)
        })
    }

    fn home(&self) -> Home<'_> {
        match self {
            Self::Gguf(model) => Home::Gguf(model),
            Self::Checkpoint(path) => Home::Folder(locate(path).0),
        }
    }

    fn decoder(&self) -> qcalib_llm::Result<Decoder> {
        match self {
            Self::Gguf(model) => gguf::decoder(model),
            Self::Checkpoint(path) => qcalib_llm::open(path),
        }
    }

    fn weight_files(&self) -> Result<Vec<PathBuf>> {
        Ok(match self {
            Self::Gguf(model) => model.files().map(Into::into).collect(),
            Self::Checkpoint(path) => {
                Files::find(&[locate(path).1])?.all().map(Into::into).collect()
            }
        })
    }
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
            #[serde(flatten)]
            summary: SummaryJson,
        }
        let checked = Checked { on: CheckedOn::Check, figures: self.figures };
        let summary = SummaryJson::new(self.bytes_before, self.bytes_after, Some(checked));
        json::write(sink, &Document { version: json::VERSION, summary })
    }
}
