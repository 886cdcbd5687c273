//! Feeds from sound.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Extractor, Features, sound_seconds};
use qcalib_onnx::{Port, Tensor};

use super::beside::{Fed, file_or_folder};
use super::implied::is_implied;
use super::kinds::{is_named_for_sound, taken_by};
use super::options::{FeedOptions, Preprocess};
use super::runs::{Groups, Inputs, Runs, declared, fixed, rank};
use crate::error::{Context, Error, Result, bail};
use crate::job::Job;
use crate::text::{counted, listed};

pub(super) struct SoundRuns {
    clips: Vec<PathBuf>,
    groups: Groups,
    extractor: Extractor,
    config: PathBuf,
    port: Port,
    /// The input that tells sound from padding.
    mask: Option<Port>,
    layout: Layout,
}

/// The axes of an input, whose last is time.
#[derive(Clone, Copy)]
struct Layout {
    has_batch: bool,
    /// The bands, or a waveform's one channel, if they have an axis.
    rows: Option<usize>,
    /// The samples or frames, if the model fixes them.
    length: Option<usize>,
}

impl Layout {
    /// `None` if the input cannot take what the extractor gives.
    fn of(port: &Port, extractor: &Extractor) -> Option<Self> {
        let bands = extractor.bands();
        let rank = rank(port).unwrap_or(if bands.is_some() { 3 } else { 2 });
        let (has_batch, rows) = match (bands, rank) {
            (None, 1 | 2) => (rank == 2, None),
            (None, 3) => (true, Some(1)),
            (Some(_), 2 | 3) => (rank == 3, bands),
            _ => return None,
        };
        let has_rows = rows.is_none_or(|rows| fixed(port, rank - 2).is_none_or(|own| own == rows));
        let suits = has_rows && port.element.is_float() && !is_implied(port) && !is_mask(port);
        suits.then(|| Self { has_batch, rows, length: fixed(port, rank - 1) })
    }

    fn shape(self, clips: usize, length: usize) -> Vec<usize> {
        [self.has_batch.then_some(clips), self.rows, Some(length)].into_iter().flatten().collect()
    }
}

fn is_mask(port: &Port) -> bool {
    port.name == "attention_mask"
}

impl SoundRuns {
    /// Takes the inputs that the sound feeds out of `open`.
    pub(super) fn new(
        job: Job,
        clips: Vec<PathBuf>,
        options: &FeedOptions,
        model: Fed,
        open: &mut Vec<&Port>,
    ) -> Result<Self> {
        let first = clips[0].display();
        let config = config_file(job, options, model).at(|| &first)?;
        let mut extractor = Extractor::read(&config)?;
        let (port, layout) = taker(open, &extractor, model).at(|| &first)?;
        open.retain(|other| other.name != port.name);
        // Where there is text too, the mask is the text's.
        let has_text = model.ports.iter().any(|port| port.name == "input_ids");
        let mask = open.extract_if(.., |port| is_mask(port) && !has_text).next().cloned();

        let asked = options.max_length.filter(|_| !has_text && extractor.bands().is_none());
        if let Some(length) = [layout.length, asked.map(Into::into)].into_iter().flatten().min() {
            extractor = extractor.with_length(length).at(|| format!("the input {}", port.name))?;
        }
        let mut long = 0;
        for path in &clips {
            long += usize::from(sound_seconds(path)? > Some(extractor.seconds()));
            job.check_cancelled()?;
        }
        if long > 0 {
            let (long, seconds) = (counted(long, "clip"), extractor.seconds());
            job.note(format_args!("cut {long} at {seconds} seconds"));
        }
        let size = if layout.has_batch { fixed(port, 0) } else { Some(1) };
        let groups = Groups::new(job, clips.len(), size, options.batch_size).at(|| first)?;
        Ok(Self { clips, groups, extractor, config, port: port.clone(), mask, layout })
    }
}

fn config_file(job: Job, options: &FeedOptions, model: Fed) -> Result<PathBuf> {
    let found = match &options.preprocess {
        Some(Preprocess::Config(path)) => Some(file_or_folder(path, &Extractor::FILES)),
        Some(Preprocess::ImageNet) => None,
        None => model.find(job, &Extractor::FILES, "--preprocess"),
    };
    let Some(path) = found else {
        bail!(
            "only you know how the model wants its sound: pass `--preprocess \
             preprocessor_config.json`. For the plain waveform, that is {{\"sampling_rate\": 16000}}"
        )
    };
    Ok(path)
}

fn taker<'a>(open: &[&'a Port], extractor: &Extractor, model: Fed) -> Result<(&'a Port, Layout)> {
    let mut takers =
        Vec::from_iter(open.iter().filter_map(|&port| Some((port, Layout::of(port, extractor)?))));
    let found = listed(open.iter().map(|port| format!("{} ({})", port.name, declared(port))));
    if takers.is_empty() {
        let gives = extractor.bands().map_or("a waveform".into(), |bands| counted(bands, "band"));
        bail!("sound as {gives} suits none of the inputs: {found}: {}", taken_by(model.ports));
    }
    if takers.len() > 1 {
        takers.retain(|(port, _)| is_named_for_sound(port));
    }
    let [only] = takers[..] else {
        bail!("say with --input NAME=FOLDER which input takes sound: {found}")
    };
    Ok(only)
}

impl Runs for SoundRuns {
    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get(&self, index: usize) -> Result<Inputs> {
        let paths = &self.clips[self.groups.samples(index)];
        let clips = paths.iter().map(|path| Ok(self.extractor.apply(path)?));
        let clips = clips.collect::<Result<Vec<Features>>>()?;
        let rows = self.layout.rows.unwrap_or(1);
        let longest = clips.iter().map(|clip| clip.values.len() / rows).max();
        let length = self.layout.length.or(longest).unwrap_or(0);

        let mut values = Vec::new();
        for (count, clip) in (1..).zip(&clips) {
            values.extend(&clip.values);
            // Bands are always of full length.
            values.resize(count * rows * length, self.extractor.padding());
        }
        let sound = Tensor::from_floats(&self.layout.shape(clips.len(), length), values)?;
        let mut inputs = vec![(self.port.name.clone(), sound)];
        if let Some(port) = &self.mask {
            let shape = Layout { rows: None, ..self.layout }.shape(clips.len(), length);
            let heard = clips.iter().flat_map(|clip| (0..length).map(|at| at < clip.heard));
            let mask = match port.element.is_float() {
                true => Tensor::from_floats(&shape, heard.map(f32::from).collect()),
                false => {
                    Tensor::from_integers(port.element, &shape, heard.map(i64::from).collect())
                }
            };
            inputs.push((port.name.clone(), mask.map_err(Error::input)?));
        }
        Ok(inputs)
    }

    fn origin(&self, index: usize) -> Arc<Path> {
        self.clips[self.groups.samples(index).start].as_path().into()
    }

    fn settings_files(&self) -> &[PathBuf] {
        std::slice::from_ref(&self.config)
    }
}
