//! The feature extractors of transformers for sound. One whose steps are not known is refused.

use std::num::NonZeroU16;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::decode::{RATES, decode};
use super::mel::Mel;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::limits::Limit;
use crate::settings::read_settings;

const USUAL_RATE: u32 = 16_000;
const USUAL_SECONDS: usize = 30;
/// Keeps the normalisation of silence finite.
const LEAST_VARIANCE: f64 = 1e-7;

/// How a sound file becomes numbers: its waveform, or Whisper's log-mel bands.
#[derive(Clone, Debug)]
pub struct Extractor {
    rate: u32,
    /// The most samples of a clip that are used.
    samples: usize,
    padding: f32,
    steps: Steps,
}

#[derive(Clone, Debug)]
enum Steps {
    Waveform {
        normalises: bool,
    },
    /// Of a clip that is padded to its full length.
    Bands(Mel),
}

/// A clip as numbers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Features {
    /// The samples of a waveform, or a row of frames for each band.
    pub values: Vec<f32>,
    /// The samples or frames that are sound, and not padding.
    pub heard: usize,
}

#[derive(Deserialize)]
struct Config {
    feature_extractor_type: Option<String>,
    sampling_rate: Option<u32>,
    do_normalize: Option<bool>,
    #[serde(default)]
    padding_value: f32,
    padding_side: Option<String>,
    feature_size: Option<NonZeroU16>,
    n_fft: Option<NonZeroU16>,
    hop_length: Option<NonZeroU16>,
    chunk_length: Option<NonZeroU16>,
    #[serde(default)]
    dither: f32,
}

impl Extractor {
    /// The names of the files that [`read`](Self::read) takes, the better first.
    pub const FILES: [&str; 2] = ["preprocessor_config.json", "processor_config.json"];

    /// Reads the settings of a `WhisperFeatureExtractor` or a `Wav2Vec2FeatureExtractor`. A file
    /// that names no class has a `sampling_rate`, and gives the waveform as it is.
    pub fn read(path: &Path) -> Result<Self> {
        let mut settings = read_settings(path)?;
        let own = settings.remove("feature_extractor").filter(Value::is_object);
        let config = Config::deserialize(own.unwrap_or(settings.into())).map_err(Error::invalid);
        config.and_then(Config::extractor).at(|| path.display())
    }

    /// The number of mel bands. `None` for a waveform.
    pub fn bands(&self) -> Option<usize> {
        if let Steps::Bands(mel) = &self.steps { Some(mel.bands()) } else { None }
    }

    /// How much of a clip is used.
    pub fn seconds(&self) -> f64 {
        self.samples as f64 / f64::from(self.rate)
    }

    /// The value to fill a short waveform up with.
    pub fn padding(&self) -> f32 {
        self.padding
    }

    /// Gives at most so many samples of a waveform, or exactly so many frames of bands.
    pub fn with_length(self, length: usize) -> Result<Self> {
        let hop = if let Steps::Bands(mel) = &self.steps { mel.hop } else { 1 };
        Self { samples: length.max(1).saturating_mul(hop), ..self }.checked()
    }

    fn checked(self) -> Result<Self> {
        Limit::SAMPLES.check(self.samples)?;
        if let Steps::Bands(mel) = &self.steps {
            ensure!(self.samples >= mel.hop, "its hop_length is longer than a clip");
            Limit::SAMPLES.check((self.samples / mel.hop).saturating_mul(mel.bands()))?;
        }
        Ok(self)
    }

    /// Reads the start of a WAV or FLAC file, and converts it.
    pub fn apply(&self, path: &Path) -> Result<Features> {
        let mut values = decode(path, self.rate, self.samples).at(|| path.display())?;
        let heard = values.len();
        match &self.steps {
            Steps::Waveform { normalises } => {
                if *normalises {
                    normalise(&mut values);
                }
                Ok(Features { values, heard })
            }
            Steps::Bands(mel) => {
                values.resize(self.samples, self.padding);
                let heard = heard.div_ceil(mel.hop).min(self.samples / mel.hop);
                Ok(Features { values: mel.apply(&values), heard })
            }
        }
    }
}

impl Config {
    fn extractor(self) -> Result<Extractor> {
        const INSTEAD: &str = "save the extractor's output as .npy files instead";
        let rate = self.sampling_rate.unwrap_or(USUAL_RATE);
        ensure!(RATES.contains(&rate), "a sampling_rate of {rate} is not in {RATES:?}");
        ensure!(self.dither == 0.0, "dither is not supported: {INSTEAD}");
        ensure!(
            self.padding_side.as_deref() != Some("left"),
            "padding_side is not supported: {INSTEAD}"
        );
        let or = |count: Option<NonZeroU16>, usual| count.map_or(usual, |count| count.get().into());
        let mut seconds = USUAL_SECONDS;
        let steps = match self.feature_extractor_type.as_deref() {
            Some("WhisperFeatureExtractor") => {
                seconds = or(self.chunk_length, seconds);
                let (frame, hop) = (or(self.n_fft, 400), or(self.hop_length, 160));
                ensure!(frame > 1, "n_fft must be more than 1");
                Steps::Bands(Mel::new(rate, frame, hop, or(self.feature_size, 80)))
            }
            Some("Wav2Vec2FeatureExtractor") => {
                Steps::Waveform { normalises: self.do_normalize != Some(false) }
            }
            Some(class) => bail!("the steps of {class} are not known: {INSTEAD}"),
            None if self.sampling_rate.is_none() => {
                bail!("it has no sampling_rate, which sound needs")
            }
            None if or(self.feature_size, 1) > 1 => {
                bail!("it has bands, but no feature_extractor_type")
            }
            None => Steps::Waveform { normalises: self.do_normalize == Some(true) },
        };
        let samples = seconds.saturating_mul(rate as usize);
        Extractor { rate, samples, padding: self.padding_value, steps }.checked()
    }
}

/// To a mean of 0 and a variance of 1.
fn normalise(samples: &mut [f32]) {
    let average = |term: &dyn Fn(f64) -> f64| {
        samples.iter().map(|&sample| term(sample.into())).sum::<f64>() / samples.len() as f64
    };
    let mean = average(&|sample| sample);
    let deviation = (average(&|sample| (sample - mean).powi(2)) + LEAST_VARIANCE).sqrt();
    samples
        .iter_mut()
        .for_each(|sample| *sample = ((f64::from(*sample) - mean) / deviation) as f32);
}
