//! The job that quantizes each model of an exported folder.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::Model;

use super::files::Export;
use super::generation::Generator;
use super::result::QuantizedExport;
use super::steps::{Steps, Texts};
use crate::error::{Error, Result};
use crate::feeds::{FeedOptions, Feeds};
use crate::folders::{Companions, Staged};
use crate::job::Job;
use crate::model::{NamedFeeds, QuantizeOptions, Quantized, check_kept, quantized, save};
use crate::output::commit_all;

/// The tokens of a prompt, where the user gives no `--max-length`. Short ones make more texts.
const PROMPT_LENGTH: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Writes a folder with each model of `export` quantized, and with its settings and its tokenizer.
///
/// `options` are for the [entry](Export::entry), which takes the feeds, and their `output` is the
/// folder. Decoders are calibrated on what the float models generate from those feeds. If any
/// model is refused, nothing is written.
pub fn quantize_export(
    job: Job,
    export: &Export,
    options: &QuantizeOptions,
) -> Result<QuantizedExport> {
    options.validate()?;
    if options.report.is_some() {
        return Err(Error::usage("--report is for one model, not for a folder"));
    }
    let models = Vec::from_iter(export.files.iter().map(|file| &file.model));
    check_kept(&models, &options.keep_float)?;
    let read = Vec::from_iter(models.iter().copied().flat_map(Model::files).map(PathBuf::as_path));
    let companions = Companions::find(&export.folder, &read, &options.output)?;
    let staged = Staged::new(&options.output)?;

    let open = |feeds| open_feeds(job, export, feeds, options);
    let [data, check] = [&options.data, &options.check].map(|feeds| feeds.as_ref().map(open));
    let (data, check) = (data.transpose()?, check.transpose()?);
    let generator = match data.is_some() || check.is_some() {
        true => Generator::new(export, &options.run)?,
        false => None,
    };
    let [data_texts, check_texts] = [&data, &check]
        .map(|feeds| Some(Texts::generate(job, generator.as_ref()?, feeds.as_ref()?)));
    let (data_texts, check_texts) = (data_texts.transpose()?, check_texts.transpose()?);

    let mut files = Vec::new();
    for file in &export.files {
        let [data_steps, check_steps] =
            [&data_texts, &check_texts].map(|texts| texts.as_ref()?.steps(file));
        let options = QuantizeOptions { model: file.model.clone(), ..options.clone() };
        let Quantized { model, mut result, .. } =
            quantized(job, &options, either(&data_steps, &data), either(&check_steps, &check))?;
        let (path, _) = staged.file(&file.name);
        let written;
        (written, result.bytes_after) = save(&model, Sink::open(&path, &[])?, &path, &[])?;
        commit_all(written)?;
        files.push((file.name.display().to_string(), result));
    }
    staged.copy(job, &export.folder, &companions)?;
    job.check_cancelled()?;
    staged.commit()?;

    job.tell("did not copy", &companions.left);
    let warnings = files.iter().flat_map(|(name, result)| {
        result.warnings.iter().map(move |warning| format!("{name}: {warning}"))
    });
    job.progress.warn(&Vec::from_iter(warnings));
    Ok(QuantizedExport { files })
}

fn open_feeds(
    job: Job,
    export: &Export,
    feeds: &FeedOptions,
    options: &QuantizeOptions,
) -> Result<Feeds> {
    let mut feeds = feeds.clone();
    if export.encoder().is_none() {
        feeds.max_length.get_or_insert(PROMPT_LENGTH);
    }
    let feeds = Feeds::open(job, &feeds, export.entry(), &options.run)?;
    job.tell("skipped", feeds.skipped());
    Ok(feeds)
}

/// A decoder's steps, or for another model the user's feeds.
fn either<'a>(steps: &'a Option<Steps>, given: &'a Option<Feeds>) -> Option<&'a dyn NamedFeeds> {
    match steps {
        Some(steps) => Some(steps),
        None => Some(given.as_ref()?),
    }
}
