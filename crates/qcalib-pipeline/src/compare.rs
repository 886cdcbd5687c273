//! The job that tells how far each tensor of one dump is from its twin in another.

use std::path::PathBuf;

use qcalib::Filter;
use qcalib_io::Files;

use crate::comparison::{self, Comparison, Pairs};
use crate::error::{Result, bail};
use crate::job::Job;
use crate::output::{Destination, Render};
use crate::selection::Selection;
use crate::tensors::{Dump, NonFinite, Rules};
use crate::text::listed;

/// What [`compare`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompareOptions {
    /// The original values: a tensor file, a checkpoint's index or a folder.
    pub reference: PathBuf,
    /// The values to judge, under the same names.
    pub other: PathBuf,
    /// Which tensors to take.
    pub selection: Selection,
    /// Whether to treat attention masks, such as −1e9, as ordinary values.
    pub keep_masks: bool,
    /// Whether to leave out NaN and infinities, instead of stopping at them.
    pub skip_non_finite: bool,
    /// What to write to `output`: by default [`Comparison::write_json`].
    pub format: Render<Comparison>,
    /// Where to write the result, besides returning it.
    pub output: Option<Destination>,
}

impl CompareOptions {
    /// Takes every tensor, and writes nothing.
    pub fn new(reference: impl Into<PathBuf>, other: impl Into<PathBuf>) -> Self {
        Self {
            reference: reference.into(),
            other: other.into(),
            selection: Selection::default(),
            keep_masks: false,
            skip_non_finite: false,
            format: Comparison::write_json,
            output: None,
        }
    }
}

/// Compares two sets of tensor files, tensor by tensor.
pub fn compare(job: Job, options: &CompareOptions) -> Result<Comparison> {
    let scan = |path| {
        let rules = Rules { selection: options.selection.clone(), ..Rules::default() };
        Dump::scan(Files::find(&[path])?, rules)
    };
    let (reference, other) = (scan(&options.reference)?, scan(&options.other)?);
    let inputs = Vec::from_iter(reference.files.all().chain(other.files.all()));
    let sink = options.output.as_ref().map(|output| output.open(&inputs)).transpose()?;
    let mut pairs = Pairs::new([&reference, &other])?;

    let skip = options.skip_non_finite;
    let filter = Filter::default().keep_masks(options.keep_masks).skip_non_finite(skip);
    let tensors = comparison::tally(job, &mut pairs, filter, NonFinite::from_flag(skip))?;
    let unmatched = pairs.unmatched;
    if tensors.is_empty() {
        let found = listed(unmatched.iter().map(|(name, reason)| format!("{name} {reason}")));
        bail!("{} and {} have no tensor to compare: {found}", reference.files, other.files);
    }
    let mut skipped = reference.skipped();
    skipped.extend(other.skipped());
    skipped.retain(|name, _| !unmatched.contains_key(name));
    let comparison = Comparison { tensors, unmatched, skipped, backend: job.cpu.backend() };

    tell(job, &comparison);
    if let Some(mut sink) = sink {
        (options.format)(&comparison, &mut sink)?;
        sink.commit()?;
    }
    Ok(comparison)
}

fn tell(job: Job, Comparison { tensors, unmatched, skipped, .. }: &Comparison) {
    job.tell("skipped", skipped);
    if !unmatched.is_empty() {
        job.warn(format_args!("could not compare {}", listed(unmatched.keys())));
    }
    let broken = tensors.iter().filter(|tensor| tensor.broken > 0).map(|tensor| {
        let (name, broken, all) = (&tensor.name, tensor.broken, tensor.count + tensor.non_finite);
        format!("{name}: {broken} of {all} values are NaN or infinite on one side only")
    });
    job.progress.warn(&Vec::from_iter(broken));
    let masked = Vec::from_iter(tensors.iter().filter(|tensor| tensor.masked > 0));
    if !masked.is_empty() {
        let names = listed(masked.iter().map(|tensor| &tensor.name));
        job.note(format_args!("left out the masks of {names}: --keep-masks counts them"));
    }
}
