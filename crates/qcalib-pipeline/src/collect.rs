//! The job that saves the first pass, so that shards of a data set can be merged later.

use std::path::PathBuf;

use qcalib_io::Sink;

use crate::error::Result;
use crate::job::Job;
use crate::selection::Selection;
use crate::tensors::{NonFinite, Seen, Source, Tensors};
use crate::text::counted;

/// What [`collect`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CollectOptions {
    /// Where the tensors come from.
    pub source: Source,
    /// Which of them to take.
    pub selection: Selection,
    /// Whether to count NaN and infinities, instead of stopping at them.
    pub skip_non_finite: bool,
    /// The `.qcal` file to write.
    pub output: PathBuf,
}

impl CollectOptions {
    /// Takes every tensor.
    pub fn new(source: Source, output: impl Into<PathBuf>) -> Self {
        let (selection, output) = (Selection::default(), output.into());
        Self { source, selection, skip_non_finite: false, output }
    }
}

/// Saves the histogram of every float tensor, and returns their names.
pub fn collect(job: Job, options: &CollectOptions) -> Result<Vec<String>> {
    let mut tensors = Tensors::open(job, &options.source, &options.selection, None)?;
    let mut sink = Sink::open(&options.output, &tensors.paths())?;
    let non_finite = NonFinite::from_flag(options.skip_non_finite);
    let seen = tensors.gather(
        job,
        non_finite,
        |_| true,
        |name, seen, _| match seen {
            Seen::Whole(collector) => Ok((name.to_owned(), collector)),
            Seen::Channels(_) => unreachable!("no axis was given"),
        },
    )?;
    job.tell("skipped", &tensors.skipped());

    let _span = tracing::info_span!("write").entered();
    let bytes = qcalib::qcal::encode(seen.iter().map(|(name, seen)| (name.as_str(), seen)))?;
    sink.write(|out| out.write_all(&bytes))?;
    sink.commit()?;
    let count = counted(seen.len(), "tensor");
    job.note(format_args!("wrote {count} to {}", options.output.display()));
    Ok(seen.into_iter().map(|(name, _)| name).collect())
}
