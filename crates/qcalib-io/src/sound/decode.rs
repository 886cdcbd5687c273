//! WAV and FLAC files, as one channel at the rate that a model wants.

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::ops::RangeInclusive;
use std::path::Path;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Async, FixedAsync, Resampler, SincInterpolationParameters};

use crate::error::{Context, Error, Result, bail, ensure};
use crate::open::open;

/// In samples a second.
pub(super) const RATES: RangeInclusive<u32> = 1_000..=768_000;
/// So many samples past the last one that is wanted still shape it, when it is resampled.
const FILTER_REACH: usize = 256;

/// Checks a sound file's header, and returns its length if it states one.
pub fn sound_seconds(path: &Path) -> Result<Option<f64>> {
    let sound = Sound::open(path).at(|| path.display())?;
    Ok(sound.frames.map(|frames| frames as f64 / f64::from(sound.rate)))
}

/// The start of a file: at most `most` samples at `rate`, from −1 to 1. Channels are averaged.
pub(super) fn decode(path: &Path, rate: u32, most: usize) -> Result<Vec<f32>> {
    let sound = Sound::open(path)?;
    let ratio = f64::from(rate) / f64::from(sound.rate);
    let is_at_rate = sound.rate == rate;
    let mut samples = sound.mono(((most as f64 / ratio) as usize).saturating_add(FILTER_REACH))?;
    ensure!(!samples.is_empty(), "it holds no sound");
    ensure!(samples.iter().all(|sample| sample.is_finite()), "it holds NaN or infinity");
    if !is_at_rate {
        samples = resampled(&samples, ratio)?;
    }
    samples.truncate(most);
    Ok(samples)
}

struct Sound {
    reader: Reader,
    rate: u32,
    channels: usize,
    bits: u32,
    /// Each has a sample for every channel.
    frames: Option<u64>,
}

enum Reader {
    Wav(hound::WavReader<BufReader<File>>),
    Flac(Box<claxon::FlacReader<File>>),
}

impl Sound {
    fn open(path: &Path) -> Result<Self> {
        let (file, _, start) = open(path)?;
        let sound = if start.starts_with(b"RIFF") {
            let reader = hound::WavReader::new(BufReader::new(file)).map_err(unreadable)?;
            let (spec, frames) = (reader.spec(), Some(reader.duration().into()));
            let (channels, bits) = (spec.channels.into(), spec.bits_per_sample.into());
            Self { reader: Reader::Wav(reader), rate: spec.sample_rate, channels, bits, frames }
        } else if start.starts_with(b"fLaC") {
            let reader = claxon::FlacReader::new(file).map_err(unreadable)?;
            let info = reader.streaminfo();
            Self {
                reader: Reader::Flac(Box::new(reader)),
                rate: info.sample_rate,
                channels: info.channels as usize,
                bits: info.bits_per_sample,
                frames: info.samples,
            }
        } else {
            bail!("damaged sound, or not a WAV or FLAC file")
        };
        ensure!(RATES.contains(&sound.rate), "its rate of {} is not in {RATES:?}", sound.rate);
        ensure!(sound.frames != Some(0), "it holds no sound");
        Ok(sound)
    }

    fn mono(mut self, most_frames: usize) -> Result<Vec<f32>> {
        let step = 0.5_f32.powi(self.bits as i32 - 1);
        let level = |code: i32| code as f32 * step;
        let samples: Box<dyn Iterator<Item = Result<f32>>> = match &mut self.reader {
            Reader::Wav(reader) if reader.spec().sample_format == hound::SampleFormat::Float => {
                Box::new(reader.samples().map(|sample| sample.map_err(unreadable)))
            }
            Reader::Wav(reader) => {
                Box::new(reader.samples().map(|code| code.map(level).map_err(unreadable)))
            }
            Reader::Flac(reader) => {
                Box::new(reader.samples().map(|code| code.map(level).map_err(unreadable)))
            }
        };
        let mut mono = Vec::new();
        for (index, sample) in samples.take(most_frames.saturating_mul(self.channels)).enumerate() {
            mono.resize(index / self.channels + 1, 0.0);
            mono[index / self.channels] += sample? / self.channels as f32;
        }
        let stated = self.frames.unwrap_or(0).min(most_frames as u64);
        ensure!(mono.len() as u64 >= stated, "damaged sound: it is truncated");
        Ok(mono)
    }
}

fn unreadable(cause: impl Display) -> Error {
    Error::invalid(format!(
        "damaged sound, or a kind that is not read, so save it as 16-bit PCM: {cause}"
    ))
}

fn resampled(samples: &[f32], ratio: f64) -> Result<Vec<f32>> {
    const CHUNK: usize = 1024;
    let filter = SincInterpolationParameters::default();
    let resampler = Async::<f32>::new_sinc(ratio, 1.0, &filter, CHUNK, 1, FixedAsync::Input);
    let input = InterleavedSlice::new(samples, 1, samples.len()).map_err(Error::invalid)?;
    let output = resampler.map_err(Error::invalid)?.process_all(&input, samples.len(), None);
    Ok(output.map_err(Error::invalid)?.take_data())
}
