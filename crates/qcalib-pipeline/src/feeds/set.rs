//! All feeds of a job, from however many places they come.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_onnx::{Model, Port, RunOptions, Tensor};

use super::arrays::ArrayRuns;
use super::implied::{self, is_from_encoder, is_implied};
use super::locate::Located;
use super::matching::{ADVICE_FOR_CHECK, Bundle, Matching};
use super::options::FeedOptions;
use super::runs::{Runs, fixed, rank};
use super::trial::{Trial, inverted};
use crate::error::{Context, Error, Result, bail};
use crate::job::{Job, Skipped};
use crate::text::{counted, listed};

/// The inputs of each run of a model. They are read when they are asked for, in any order and from
/// any thread. It displays as the paths that were given.
pub(crate) struct Feeds {
    ports: Vec<Port>,
    /// The model's file, near which its tokenizer and its preprocessor may lie.
    #[cfg_attr(
        not(any(feature = "photos", feature = "sound", feature = "text")),
        allow(dead_code)
    )]
    model: Option<PathBuf>,
    /// Each gives some of the inputs, for all runs or once for all.
    parts: Vec<Box<dyn Runs>>,
    paths: Vec<PathBuf>,
    skipped: Skipped,
    description: String,
    has_photos_or_sound: bool,
    has_text: bool,
    /// The inputs whose mask is made here and must have 1 for padding, by their index.
    inverted_masks: Vec<usize>,
}

/// What some paths hold, with the headers of the arrays read.
struct Found {
    bundles: Vec<Bundle>,
    photos: Vec<PathBuf>,
    sounds: Vec<PathBuf>,
    texts: Vec<PathBuf>,
}

impl Feeds {
    /// Checks every header against the model's inputs. There is at least one run.
    pub(crate) fn open(
        job: Job,
        options: &FeedOptions,
        model: &Model,
        run: &RunOptions,
    ) -> Result<Self> {
        let _span = tracing::info_span!("open the feeds").entered();
        let trial = Trial::new(job.cpu, model, run);
        let (ports, model) = (model.inputs(), model.files().first().cloned());
        check(options, ports)?;
        let (parts, paths, skipped, description, has_photos_or_sound, has_text) =
            Default::default();
        let mut feeds = Self {
            ports: ports.into(),
            model,
            parts,
            paths,
            skipped,
            description,
            has_photos_or_sound,
            has_text,
            inverted_masks: Vec::new(),
        };
        let data = feeds.find(&options.data, options)?;
        if data.bundles.is_empty() && options.inputs.is_empty() {
            refuse_lone_decoder(ports)?;
        }

        // The SOURCE of `--input NAME=SOURCE` is the name of an array in `--data`, or else a path.
        let (mut renamed, mut named) = (HashMap::new(), Vec::new());
        for (name, source) in &options.inputs {
            let mut arrays = data.bundles.iter().take(1).flat_map(|bundle| &bundle.arrays);
            let is_array = arrays.any(|(array, _)| source.as_os_str() == array.name());
            if is_array || !data.bundles.is_empty() && !source.exists() {
                renamed.insert(name.as_str(), source.display().to_string());
            } else {
                named.push((name, source));
            }
        }
        feeds.description =
            listed(options.data.iter().chain(named.iter().map(|n| n.1)).map(|path| path.display()));
        let kinds = [data.bundles.len(), data.photos.len(), data.sounds.len(), data.texts.len()];
        let has_company = named.len() + kinds.iter().filter(|&&count| count > 0).count() > 1;
        let batch_size = options.batch_size;
        let matching = Matching {
            all: ports,
            renamed: &renamed,
            lost_inputs: &options.lost_inputs,
            batch_size,
            has_company,
            trial: &trial,
        };

        let is_named = |port: &Port| named.iter().any(|(name, _)| **name == port.name);
        let mut open = Vec::from_iter(ports.iter().filter(|port| !is_named(port)));
        for (name, source) in &named {
            let found = feeds.find(std::slice::from_ref(source), options)?;
            let mut own = Vec::from_iter(ports.iter().filter(|port| port.name == **name));
            // Text brings its mask and its token types along, and sound its mask.
            let (is_text, is_sound) = (!found.texts.is_empty(), !found.sounds.is_empty());
            own.extend(
                open.extract_if(.., |port| is_text || is_sound && port.name.contains("mask")),
            );
            feeds.add(job, found, options, &matching, &mut own, true)?;
            open.append(&mut own);
        }
        feeds.add(job, data, options, &matching, &mut open, false)?;
        if let Some(Port { name, .. }) = open.iter().find(|port| !is_implied(port)) {
            if options.lost_inputs.contains(name) {
                bail!("{feeds}: the input {name} is missing: {ADVICE_FOR_CHECK}");
            }
            bail!("{feeds}: the input {name} is missing: give it with `--input {name}=SOURCE`");
        }
        feeds.check_lengths()?;
        for (flag, kind, is_given, is_used) in [
            (
                "--preprocess",
                "photo or sound",
                options.preprocess.is_some(),
                feeds.has_photos_or_sound,
            ),
            ("--tokenizer", "text", options.tokenizer.is_some(), feeds.has_text),
        ] {
            if is_given && !is_used {
                job.note(format_args!("{flag} was not used: there are no {kind} files in {feeds}"));
            }
        }
        let given = feeds.given(0)?;
        let made = ports.iter().filter(|port| given.iter().all(|(name, _)| *name != port.name));
        if let names @ [_, ..] = &Vec::from_iter(made.map(|port| &port.name))[..] {
            job.note(format_args!("made {}, as for the start of a text", listed(names)));
        }
        feeds.inverted_masks = feeds.masks_that_mark_padding(&trial)?;
        Ok(feeds)
    }

    fn masks_that_mark_padding(&self, trial: &Trial) -> Result<Vec<usize>> {
        let is_made_mask =
            |&at: &usize| self.parts.iter().any(|part| part.makes_mask(&self.ports[at].name));
        let mut masks = Vec::from_iter((0..self.ports.len()).filter(is_made_mask));
        if !masks.is_empty() {
            let inputs = self.get(0)?;
            masks.retain(|&mask| trial.marks_padding(&inputs, mask));
        }
        Ok(masks)
    }

    fn find(&mut self, paths: &[PathBuf], options: &FeedOptions) -> Result<Found> {
        let located = Located::new(paths, options, &self.ports)?;
        let bundles = Bundle::all(&located, &mut self.paths, &mut self.skipped)?;
        let Located { test_data, photos, sounds, texts, strays, .. } = located;
        self.skipped.extend(strays);
        self.has_photos_or_sound |= !photos.is_empty() || !sounds.is_empty();
        self.has_text |= !texts.is_empty();
        self.paths.extend(test_data.iter().chain(&photos).chain(&sounds).chain(&texts).cloned());
        Ok(Found { bundles, photos, sounds, texts })
    }

    /// Takes the inputs that `found` feeds out of `open`.
    #[cfg_attr(
        not(all(feature = "photos", feature = "sound", feature = "text")),
        allow(unused_variables)
    )]
    fn add(
        &mut self,
        job: Job,
        Found { bundles, photos, sounds, texts }: Found,
        options: &FeedOptions,
        matching: &Matching,
        open: &mut Vec<&Port>,
        is_named: bool,
    ) -> Result<()> {
        if !photos.is_empty() {
            #[cfg(not(feature = "photos"))]
            return Err(Error::usage("photos need a build with the `photos` feature"));
            #[cfg(feature = "photos")]
            self.push(super::photos::PhotoRuns::new(job, photos, options, self.model(), open)?);
        }
        if !sounds.is_empty() {
            #[cfg(not(feature = "sound"))]
            return Err(Error::usage("sound needs a build with the `sound` feature"));
            #[cfg(feature = "sound")]
            self.push(super::sound::SoundRuns::new(job, sounds, options, self.model(), open)?);
        }
        if !texts.is_empty() {
            #[cfg(not(feature = "text"))]
            return Err(Error::usage("text needs a build with the `text` feature"));
            #[cfg(feature = "text")]
            self.push(super::text::TextRuns::new(
                job,
                texts,
                options,
                self.model(),
                open,
                is_named,
            )?);
        }
        if !bundles.is_empty() {
            if open.is_empty() && !self.ports.is_empty() {
                bail!("{}: other feeds give all of the inputs", bundles[0].origin.display());
            }
            let arrays = ArrayRuns::new(job, bundles, matching, open, &mut self.skipped)?;
            self.push(arrays);
            open.clear();
        }
        Ok(())
    }

    #[cfg(any(feature = "photos", feature = "sound", feature = "text"))]
    fn model(&self) -> super::beside::Fed<'_> {
        super::beside::Fed { file: self.model.as_deref(), ports: &self.ports }
    }

    fn push(&mut self, part: impl Runs + 'static) {
        self.paths.extend_from_slice(part.settings_files());
        self.parts.push(Box::new(part));
    }

    fn check_lengths(&self) -> Result<()> {
        if self.parts.iter().all(|part| part.len() == 1 || part.len() == self.len()) {
            return Ok(());
        }
        let lengths = self.parts.iter().map(|part| {
            format!("{} from {}", counted(part.len(), "run"), part.origin(0).display())
        });
        bail!("the inputs differ in their number of samples: {}", listed(lengths))
    }

    /// The number of runs.
    pub(crate) fn len(&self) -> usize {
        self.parts.iter().map(|part| part.len()).max().unwrap_or(0)
    }

    fn given(&self, index: usize) -> Result<Vec<(String, Tensor)>> {
        let parts = self.parts.iter().map(|part| part.get(index.min(part.len() - 1)));
        Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The inputs of one run, in the model's order.
    pub(crate) fn get(&self, index: usize) -> Result<Vec<Tensor>> {
        let inputs = implied::complete(&self.ports, &self.given(index)?);
        let mut inputs = inputs.at(|| self.origin(index).display().to_string())?;
        for &mask in &self.inverted_masks {
            inputs[mask] = inverted(&inputs[mask])?;
        }
        Ok(inputs)
    }

    /// Where a run comes from, as the start of a message.
    pub(crate) fn origin(&self, index: usize) -> Arc<Path> {
        let part = self.parts.iter().find(|part| part.len() > index);
        part.expect("the index is that of a run").origin(index)
    }

    /// Every file that is read, so that no output replaces one.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(PathBuf::as_path)
    }

    /// Files and arrays that feed nothing, for [`Job::tell`].
    pub(crate) fn skipped(&self) -> &Skipped {
        &self.skipped
    }
}

/// Only arrays can stand for an encoder.
fn refuse_lone_decoder(ports: &[Port]) -> Result<()> {
    match ports.iter().find(|port| is_from_encoder(port)) {
        Some(Port { name, .. }) => bail!(
            "the model is a decoder, whose input {name} comes from its encoder: quantize the \
             folder that holds both, or give that input as arrays"
        ),
        None => Ok(()),
    }
}

fn check(options: &FeedOptions, ports: &[Port]) -> Result<()> {
    if options.data.is_empty() && options.inputs.is_empty() {
        return Err(Error::usage("no feeds were given"));
    }
    for (index, (name, _)) in options.inputs.iter().enumerate() {
        if options.inputs[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(Error::Usage(format!("--input names {name} twice")));
        }
        if ports.iter().all(|port| port.name != *name) {
            let names = listed(ports.iter().map(|port| &port.name));
            bail!("--input {name}: the model has no such input: it takes {names}");
        }
    }
    let sizes = ports.iter().filter(|port| rank(port) != Some(0)).map(|port| fixed(port, 0));
    match (options.batch_size, sizes.collect::<Option<Vec<_>>>().as_deref()) {
        (Some(asked), Some(sizes @ [size, ..])) if !sizes.contains(&asked.get()) => {
            bail!("--batch-size {asked}: the model fixes its batch size at {size}")
        }
        _ => Ok(()),
    }
}

impl fmt::Display for Feeds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}
