//! `qcalib collect`: saves the first pass, so that shards of a data set can be merged later.

use anyhow::Result;

use crate::Job;
use crate::args::CollectArgs;
use crate::gather::{NonFinite, Seen};
use crate::input::Catalog;
use crate::output::Sink;
use crate::source::Source;
use crate::text::counted;

pub(crate) fn run(job: Job, args: &CollectArgs) -> Result<()> {
    let mut source = Source::open(job, &args.source, None)?;
    let mut sink = Sink::open(Some(&args.output), &source.paths())?;
    let non_finite = NonFinite::from_flag(args.skip_non_finite);
    let tensors = source.gather(job, non_finite, |name, seen, _| match seen {
        Seen::Whole(collector) => Ok((name.to_owned(), collector)),
        Seen::Channels(_) => unreachable!("no axis was given"),
    })?;
    Catalog::tell(job.console, "skipped", &source.skipped());

    let _span = tracing::info_span!("write").entered();
    let bytes = qcalib::qcal::encode(tensors.iter().map(|(name, seen)| (name.as_str(), seen)))?;
    sink.write(|out| out.write_all(&bytes))?;
    sink.commit()?;
    let count = counted(tensors.len(), "tensor");
    job.console.note(format_args!("wrote {count} to {}", args.output.display()));
    Ok(())
}
