//! Feeds from files of arrays: each file, or each folder of ONNX test data, is one run or several.

use std::path::Path;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib_io::Scratch;
use qcalib_onnx::Port;

use super::fit::{Fit, Form, wrong_shape};
use super::matching::{Bundle, Matching};
use super::runs::{Groups, Inputs, Runs, fixed, join};
use crate::error::{Context, Result, ensure};
use crate::job::{Job, Skipped};
use crate::text::listed;

/// A zipped or transposed stack up to this size is unpacked anew for each run.
const SMALL_STACK_BYTES: usize = 1 << 20;

struct Record {
    origin: Arc<Path>,
    fits: Vec<Fit>,
    /// The runs of all records before it.
    start: usize,
}

pub(super) struct ArrayRuns {
    cpu: Cpu,
    records: Vec<Record>,
    /// Of the records' runs. More than one share a group only if each is a lone sample.
    groups: Groups,
    /// Holds the stacks that had to be unpacked.
    _scratch: Option<Scratch>,
}

impl ArrayRuns {
    pub(super) fn new(
        job: Job,
        bundles: Vec<Bundle>,
        matching: &Matching,
        wanted: &[&Port],
        skipped: &mut Skipped,
    ) -> Result<Self> {
        let (mut records, mut total, mut scratch) = (Vec::new(), 0, None);
        let described = listed(bundles.iter().map(|bundle| bundle.origin.display()));
        for bundle in bundles {
            job.check_cancelled()?;
            let origin = Arc::clone(&bundle.origin);
            let mut fits = matching.fits(bundle, wanted, skipped)?;
            let mut arrays = fits.iter().filter(|fit| fit.form != Form::Scalar).peekable();
            if arrays.peek().is_some() && arrays.all(|fit| fit.array.is_empty()) {
                skipped.insert(origin.display().to_string(), "holds no values".into());
                continue;
            }
            matching.cut(&mut fits);
            let runs = matching.runs(&fits)?;
            for (index, fit) in fits.iter_mut().enumerate() {
                if fit.runs > 1 && fit.array.byte_len() > SMALL_STACK_BYTES {
                    fit.array = fit.array.make_seekable(|| {
                        let folder = scratch.take().map_or_else(Scratch::new, Ok)?;
                        Ok(scratch.insert(folder).path().join(format!("{total}.{index}")))
                    })?;
                }
            }
            records.push(Record { origin, fits, start: total });
            total += runs;
        }
        ensure!(total > 0, "{described}: the feeds are empty");
        let fits = || records.iter().flat_map(|record| &record.fits);
        let groups = if fits().all(|fit| matches!(fit.form, Form::Sample | Form::Scalar)) {
            let size = fits().find_map(|fit| fixed(&fit.port, 0));
            Groups::new(job, total, size, matching.batch_size).at(|| described)?
        } else if let Some(fit) = fits().find(|fit| !fit.port.takes_shape(&fit.shape)) {
            return Err(wrong_shape(&fit.array, &fit.port));
        } else {
            Groups::new(job, total, None, None)?
        };
        Ok(Self { cpu: job.cpu, records, groups, _scratch: scratch })
    }

    fn record(&self, run: usize) -> &Record {
        &self.records[self.records.partition_point(|record| record.start <= run) - 1]
    }
}

impl Runs for ArrayRuns {
    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get(&self, index: usize) -> Result<Inputs> {
        let runs = self.groups.samples(index);
        let first = self.record(runs.start);
        let input = |Fit { port, .. }: &Fit| {
            let mut parts = Vec::new();
            for (run, record) in runs.clone().map(|run| (run, self.record(run))) {
                for fit in record.fits.iter().filter(|fit| fit.port.name == port.name) {
                    parts.push(fit.read(self.cpu, run - record.start)?);
                }
            }
            Ok((port.name.clone(), join(parts).at(|| first.origin.display())?))
        };
        first.fits.iter().map(input).collect()
    }

    fn origin(&self, index: usize) -> Arc<Path> {
        Arc::clone(&self.record(self.groups.samples(index).start).origin)
    }
}
