//! Where a model's inputs come from.

use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Where a model's inputs come from, and how they are prepared.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FeedOptions {
    /// Files or folders of arrays, ONNX test data, photos, sound or text. For arrays in memory, see
    /// [`Spool`](crate::Spool).
    pub data: Vec<PathBuf>,
    /// Inputs by name, each with a file or folder of its own, or the name of its array in `data`.
    pub inputs: Vec<(String, PathBuf)>,
    /// Samples in one run. By default as many as the model fixes, or else one.
    pub batch_size: Option<NonZeroUsize>,
    /// How photos or sound become numbers. By default as the `preprocessor_config.json` near the
    /// model says.
    pub preprocess: Option<Preprocess>,
    /// The `tokenizer.json` or `vocab.txt` for text, or its folder. By default the one beside the
    /// model, or one folder up.
    pub tokenizer: Option<PathBuf>,
    /// The most tokens in a sample of text, if not what the model or the tokenizer says. Or the
    /// most samples of a waveform.
    pub max_length: Option<NonZeroUsize>,
    /// The inputs that had files of their own before [`with_data`](Self::with_data).
    pub(super) lost_inputs: Vec<String>,
}

/// How photos or sound become numbers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Preprocess {
    /// The shorter side to 256, the centre 224 × 224, and ImageNet's mean and deviation.
    ImageNet,
    /// A Hugging Face `preprocessor_config.json`, or its folder.
    Config(PathBuf),
}

impl FeedOptions {
    /// Feeds from these files and folders.
    pub fn new(data: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self { data: data.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Other feeds that are prepared in the same way. Inputs with files of their own lose them.
    #[must_use]
    pub fn with_data(&self, data: Vec<PathBuf>) -> Self {
        let (lost, renamed): (Vec<_>, _) =
            self.inputs.iter().cloned().partition(|(_, source)| source.exists());
        let lost_inputs = lost.into_iter().map(|(name, _)| name).collect();
        Self { data, inputs: renamed, lost_inputs, ..self.clone() }
    }
}

/// `imagenet`, or else a file.
impl From<PathBuf> for Preprocess {
    fn from(name: PathBuf) -> Self {
        if name.as_os_str().eq_ignore_ascii_case("imagenet") {
            Self::ImageNet
        } else {
            Self::Config(name)
        }
    }
}
