//! Which array feeds which input, and how many samples at a time.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Array, Contents, Files};
use qcalib_onnx::Port;

use super::fit::{Fit, Form};
use super::implied::is_implied;
use super::locate::{Located, test_input_number};
use super::trial::Trial;
use crate::error::{Result, bail};
use crate::job::Skipped;
use crate::text::listed;

pub(super) const ADVICE_FOR_CHECK: &str =
    "--check must hold every input, since the files of --input are only to calibrate on";

/// By default a stack runs one sample at a time, unless that would take more runs than this and a
/// few samples together are still under [`SMALL_RUN_VALUES`], as the rows of a table are.
const MANY_RUNS: usize = 1024;
const SMALL_RUN_VALUES: usize = 4096;

/// The arrays that belong together: those of one file, or of one folder of test data.
pub(super) struct Bundle {
    pub(super) origin: Arc<Path>,
    /// Each with its number, if it is test data.
    pub(super) arrays: Vec<(Array, Option<usize>)>,
    unreadable: Vec<(String, &'static str)>,
}

impl Bundle {
    /// Reads the headers. Notes every file in `paths`, and what folders hold besides in `skipped`.
    pub(super) fn all(
        located: &Located,
        paths: &mut Vec<PathBuf>,
        skipped: &mut Skipped,
    ) -> Result<Vec<Self>> {
        let (files, mut bundles) = (Files::find(&located.arrays)?, Vec::new());
        paths.extend(files.all().map(Into::into));
        skipped.extend(files.strays().clone());
        for path in files.paths() {
            let contents = files.contents(path)?;
            contents.ensure_values(path)?;
            let arrays = contents.arrays.into_iter().map(|array| (array, None)).collect();
            bundles.push(Self {
                origin: Arc::clone(path),
                arrays,
                unreadable: contents.unreadable,
            });
        }
        for set in located.test_data.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = set[0].parent().filter(|_| set.len() > 1).unwrap_or(&set[0]);
            let mut bundle = Self { origin: folder.into(), arrays: vec![], unreadable: vec![] };
            for path in set {
                let Contents { arrays, unreadable, .. } = Contents::read(&path.as_path().into())?;
                bundle.arrays.extend(arrays.into_iter().map(|a| (a, test_input_number(path))));
                bundle.unreadable.extend(unreadable);
            }
            bundles.push(bundle);
        }
        Ok(bundles)
    }
}

/// Which arrays go to which inputs, and how many samples at a time.
pub(super) struct Matching<'a> {
    /// All of the model's inputs.
    pub(super) all: &'a [Port],
    /// The arrays' names for inputs, where they differ.
    pub(super) renamed: &'a HashMap<&'a str, String>,
    /// The inputs whose own files were only to calibrate on.
    pub(super) lost_inputs: &'a [String],
    pub(super) batch_size: Option<NonZeroUsize>,
    /// Whether other feeds run alongside, whose samples these must keep step with.
    pub(super) has_company: bool,
    pub(super) trial: &'a Trial<'a>,
}

impl Matching<'_> {
    /// Finds an array for each `wanted` input, unless it is implied.
    pub(super) fn fits(
        &self,
        bundle: Bundle,
        wanted: &[&Port],
        skipped: &mut Skipped,
    ) -> Result<Vec<Fit>> {
        let Bundle { origin, mut arrays, unreadable } = bundle;
        let found = listed(
            (arrays.iter().map(|(array, _)| array.name().to_owned()))
                .chain(unreadable.iter().map(|(name, reason)| format!("{name} (which {reason})"))),
        );
        let required = Vec::from_iter(wanted.iter().filter(|port| !is_implied(port)));
        let is_lone = arrays.len() == 1 && (wanted.len() == 1 || required.len() == 1);
        let mut fits = Vec::new();
        for &port in wanted {
            let renamed = self.renamed.get(&*port.name);
            let is_optional = is_implied(port) && renamed.is_none() && wanted.len() > 1;
            let number = self.all.iter().position(|input| input.name == port.name);
            let stands_in = |(array, place): &(Array, _)| {
                let is_named = self.all.iter().any(|input| input.name == array.name());
                renamed.is_none() && (is_lone && !is_optional || *place == number && !is_named)
            };
            let name = renamed.unwrap_or(&port.name);
            let named = arrays.iter().position(|(array, _)| array.name() == name);
            match named.or_else(|| arrays.iter().position(stands_in)) {
                Some(index) => fits.push(Fit::new(arrays.swap_remove(index).0, port)?),
                None if is_optional => {}
                None if self.lost_inputs.contains(name) => {
                    bail!("{}: the input {name} is missing: {ADVICE_FOR_CHECK}", origin.display())
                }
                None => bail!(
                    "{}: the input {name} is missing: expected {}; found {found}. \
                     `--input {}=SOURCE` takes it from an array of another name, or from other files",
                    origin.display(),
                    listed(required.iter().map(|port| &port.name)),
                    port.name
                ),
            }
        }
        let unused = arrays.iter().map(|(array, _)| array.name().to_owned());
        let unused = unused.chain(unreadable.into_iter().map(|(name, _)| name));
        skipped.extend(unused.map(|name| (name, "is not an input of the model".into())));
        Ok(fits)
    }

    /// Cuts the arrays whose first axis is free, if that axis counts samples.
    pub(super) fn cut(&self, fits: &mut [Fit]) {
        let first = fits.iter().find(|fit| fit.form == Form::Free);
        let Some(samples @ 2..) = first.map(|fit| fit.shape[0]) else { return };
        let has_the_rows = |fit: &Fit| {
            fit.form == Form::Scalar || fit.form == Form::Free && fit.shape[0] == samples
        };
        // Beside other feeds, each row goes with one of their samples.
        let is_stack =
            || fits.iter().all(has_the_rows) && (self.has_company || self.trial.is_batch(fits));
        let size = match self.batch_size {
            Some(size) => size.get(),
            None if !is_stack() => return,
            None if self.has_company || fits.iter().any(|fit| !fit.port.element.is_float()) => 1,
            None => {
                let values = fits.iter().map(|fit| fit.array.len() / samples).sum::<usize>();
                samples.div_ceil(MANY_RUNS).min(SMALL_RUN_VALUES / values.max(1)).max(1)
            }
        };
        let free = fits.iter_mut().filter(|fit| fit.form == Form::Free && fit.shape[0] > 0);
        free.for_each(|fit| fit.cut(size));
    }

    /// The number of runs, on which all must agree.
    pub(super) fn runs(&self, fits: &[Fit]) -> Result<usize> {
        let is_cut = self.batch_size.is_some() && fits.iter().any(|fit| fit.form == Form::Free);
        let is_repeated = |fit: &Fit| {
            fit.form == Form::Scalar || is_cut && fit.form == Form::Fixed && fit.runs == 1
        };
        let mut counted = fits.iter().filter(|fit| !is_repeated(fit));
        let Some(first) = counted.next() else { return Ok(1) };
        if let Some(Fit { array, runs, .. }) = counted.find(|fit| fit.runs != first.runs) {
            bail!(
                "{array}: its shape {:?} makes {runs} of the model's batches, but {} makes {}",
                array.shape(),
                first.port.name,
                first.runs
            );
        }
        Ok(first.runs)
    }
}
