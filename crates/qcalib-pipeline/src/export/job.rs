//! The job that quantizes each model of an exported folder.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::Model;

use super::files::{Export, File};
use super::generation::Generator;
use super::result::QuantizedExport;
use super::steps::{Steps, Texts};
use crate::error::{Error, Result};
use crate::feeds::{FeedOptions, Feeds};
use crate::folders::{Companions, Staged};
use crate::job::Job;
use crate::model::{
    NamedFeeds, Quantization, QuantizeOptions, Quantized, Table, check_kept, quantized, save,
};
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

    let quantize_file = |file: &File, in_float: &[u64]| {
        let [data_steps, check_steps] =
            [&data_texts, &check_texts].map(|texts| texts.as_ref()?.steps(file));
        let (data, check) = (either(&data_steps, &data), either(&check_steps, &check));
        let options = QuantizeOptions { model: file.model.clone(), ..options.clone() };
        let Quantized { model, mut result, tables, .. } =
            quantized(job, &options, data, check, in_float)?;
        let (path, _) = staged.file(&file.name);
        let written;
        (written, result.bytes_after) = save(&model, Sink::open(&path, &[])?, &path, &[])?;
        commit_all(written)?;
        Ok(Done { result, tables })
    };
    let results = with_tables_alike(&export.files, quantize_file)?;
    let names = export.files.iter().map(|file| file.name.display().to_string());
    let files = Vec::from_iter(names.zip(results));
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

/// A file that has been written.
struct Done {
    result: Quantization,
    tables: Vec<Table>,
}

/// Quantizes each file. A tied table that one needs in float stays so in all, even if that means
/// doing an earlier one again: the files pass a cache to each other, so a token should mean the same
/// in each.
fn with_tables_alike(
    files: &[File],
    quantize: impl Fn(&File, &[u64]) -> Result<Done>,
) -> Result<Vec<Quantization>> {
    let (mut all, mut in_float) = (BTreeMap::<usize, Done>::new(), Vec::new());
    while let Some(at) = (0..files.len()).find(|at| !all.contains_key(at)) {
        let done = quantize(&files[at], &in_float)?;
        let needed = done.tables.iter().filter(|table| table.is_tied && !table.has_codes);
        in_float.extend(needed.map(|table| table.fingerprint));
        let differs = |table: &Table| table.has_codes && in_float.contains(&table.fingerprint);
        all.retain(|_, earlier| !earlier.tables.iter().any(differs));
        all.insert(at, done);
    }
    Ok(all.into_values().map(|done| done.result).collect())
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
