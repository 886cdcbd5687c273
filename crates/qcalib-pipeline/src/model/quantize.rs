//! The job that writes a quantized model.

use std::fmt::Display;
use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::Model;
use qcalib_onnx::quantize::{self as onnx, Figures, Prepared, Reference, Runs, node_labels};
use qcalib_plan::{Curve, Split};

use super::options::QuantizeOptions;
use super::planned::Planned;
use super::result::{OutputFigures, Quantization};
use super::save::save;
use super::tables::{self, Table};
use super::{layers, report, verdict};
use crate::checked::CheckedOn;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::feeds::{FeedOptions, Feeds};
use crate::job::Job;
use crate::output::commit_all;
use crate::running::{model_name, stored_bytes};
use crate::selection::{globs, matches};
use crate::text::{counted, listed};

/// Quantizes an ONNX model, runs the result to see what that cost, and writes it if it is good enough.
///
/// The same model, feeds and options give the same bytes, whatever the threads, the order of the
/// feeds or the feeds to check on.
pub fn quantize(job: Job, options: &QuantizeOptions) -> Result<Quantization> {
    options.validate()?;
    check_kept(&[&options.model], &options.keep_float)?;
    let prepared = prepared(options)?;
    let open = |feeds: &FeedOptions| {
        let feeds = Feeds::open(job, feeds, &options.model, &options.run)?;
        job.tell("skipped", feeds.skipped());
        Ok::<_, Error>(feeds)
    };
    let data = options.data.as_ref().map(open).transpose()?;
    let check = options.check.as_ref().map(open).transpose()?;
    let feeds = data.iter().chain(&check).flat_map(Feeds::paths);
    let inputs = Vec::from_iter(options.model.files().iter().map(PathBuf::as_path).chain(feeds));
    let sink = Sink::open(&options.output, &inputs)?;
    let page = options.report.as_ref().map(|path| Sink::open(path, &inputs)).transpose()?;
    if page.as_ref().is_some_and(|page| page.collides_with(&sink)) {
        return Err(Error::usage("--report and --output name the same file"));
    }

    let [data, check] = [&data, &check].map(|feeds| Some(feeds.as_ref()? as &dyn NamedFeeds));
    let Quantized { model, curve, mut result, .. } = judged(job, prepared, options, data, check)?;
    let mut written;
    (written, result.bytes_after) = save(&model, sink, &options.output, &inputs)?;
    if let Some(mut page) = page {
        let html = report::render(&model_name(&options.model), &result, &curve)?;
        let outcome = page.write(|out| out.write_all(html.as_bytes()));
        written.push((page, outcome.map_err(Into::into)));
    }
    job.check_cancelled()?;
    commit_all(written)?;
    job.progress.warn(&result.warnings);
    Ok(result)
}

/// Feeds that display as where they are from.
pub(crate) trait NamedFeeds: onnx::Feeds + Display {}

impl<T: onnx::Feeds + Display> NamedFeeds for T {}

/// A model that is good enough to be written.
pub(crate) struct Quantized {
    pub(crate) model: Model,
    curve: Curve,
    pub(crate) tables: Vec<Table>,
    /// Without `bytes_after`.
    pub(crate) result: Quantization,
}

/// All of the job but its files. Tables with the `in_float` fingerprints stay in float.
pub(crate) fn quantized(
    job: Job,
    options: &QuantizeOptions,
    data: Option<&dyn NamedFeeds>,
    check: Option<&dyn NamedFeeds>,
    in_float: &[u64],
) -> Result<Quantized> {
    let mut prepared = prepared(options)?;
    let sites = tables::with_fingerprints(prepared.network(), in_float);
    prepared.leave_in_float(&sites, "another file needs these weights in float");
    judged(job, prepared, options, data, check)
}

fn judged(
    job: Job,
    prepared: Prepared,
    options: &QuantizeOptions,
    data: Option<&dyn NamedFeeds>,
    check: Option<&dyn NamedFeeds>,
) -> Result<Quantized> {
    let (planned, checked) = plan_and_check(job, prepared, options, data, check)?;
    let outputs = Vec::from_iter(checked.outputs.into_iter().map(OutputFigures::from));
    let mut result = Quantization {
        bytes_before: stored_bytes(&options.model)?,
        bytes_after: 0,
        speed: planned.speed,
        speed_with_dot_products: planned.speed_with_dot_products,
        checked_on: checked.on,
        runs: checked.runs,
        layers: layers::results(&planned, &outputs, &options.target()),
        outputs,
        warnings: Vec::new(),
    };
    verdict::refuse_if_poor(&result, planned.outcome.fidelity, options)
        .at(|| model_name(&options.model))?;
    result.warnings = verdict::warnings(&result, options, checked.distinct_data);
    let tables = Table::all(planned.prepared.network(), &planned.outcome.plan);
    Ok(Quantized { model: planned.model, curve: planned.outcome.curve, tables, result })
}

/// The figures of the written model.
#[derive(Default)]
struct Checked {
    on: Option<CheckedOn>,
    runs: usize,
    outputs: Vec<Figures>,
    /// The distinct feeds of `--data`.
    distinct_data: usize,
}

fn plan_and_check(
    job: Job,
    prepared: Prepared,
    options: &QuantizeOptions,
    data: Option<&dyn NamedFeeds>,
    check: Option<&dyn NamedFeeds>,
) -> Result<(Planned, Checked)> {
    let request = options.request();
    let open = |feeds| distinct_runs(&job, feeds, options);
    let (data, mut check) = (data.map(open).transpose()?, check.map(open).transpose()?);
    if let (Some(data), Some(check)) = (&data, &mut check) {
        let before = check.len();
        check.exclude(data);
        if check.len() < before {
            job.note(format_args!(
                "left out {} of --check that --data has too",
                counted(before - check.len(), "feed")
            ));
        }
    }
    let check = check.filter(|runs| !runs.is_empty());

    let mut checked = Checked::default();
    let planned = match &data {
        Some(data) => {
            let split = Split::of_feeds(data.len());
            let reference = Reference::new(data, &split.held_out)?;
            let planned = Planned::on_feeds(job, prepared, &request, &reference, &split)?;
            checked.distinct_data = data.len();
            if check.is_none() {
                checked.outputs = reference.figures(&planned.model, &split.held_out)?;
                (checked.on, checked.runs) = (Some(CheckedOn::Calibration), split.held_out.len());
            }
            planned
        }
        None => Planned::without_feeds(job, prepared, &request, options)?,
    };
    if let Some(check) = &check {
        let all = Vec::from_iter(0..check.len());
        checked.outputs = Reference::new(check, &all)?.figures(&planned.model, &all)?;
        (checked.on, checked.runs) = (Some(CheckedOn::Check), all.len());
    }
    Ok((planned, checked))
}

fn distinct_runs<'a>(
    job: &'a Job,
    feeds: &'a dyn NamedFeeds,
    options: &QuantizeOptions,
) -> Result<Runs<'a>> {
    let runs = Runs::open(job, feeds, &options.model, &options.run)?;
    if runs.len() < feeds.count() {
        Job::note(
            *job,
            format_args!(
                "left out {} in {feeds}",
                counted(feeds.count() - runs.len(), "repeated feed")
            ),
        );
    }
    Ok(runs)
}

/// Each glob must match a node of one of the models.
pub(crate) fn check_kept(models: &[&Model], keep_float: &[String]) -> Result<()> {
    let mut labels = Vec::new();
    for model in models.iter().filter(|_| !keep_float.is_empty()) {
        labels.extend(node_labels(model).at(|| model_name(model))?);
    }
    let kept = globs(keep_float)?;
    match kept.iter().find(|glob| !labels.iter().any(|label| matches(glob, label))) {
        Some(idle) => bail!(
            "{}: --keep-float '{idle}' matches no node's name or operator, such as {}",
            listed(models.iter().map(|model| model_name(model))),
            listed(&labels)
        ),
        None => Ok(()),
    }
}

fn prepared(options: &QuantizeOptions) -> Result<Prepared> {
    let (model, name) = (&options.model, || model_name(&options.model));
    let kept = globs(&options.keep_float)?;
    let keep = |label: &str| kept.iter().any(|glob| matches(glob, label));
    let prepared =
        onnx::prepare(model, options.runtime, options.blocks().is_some(), &keep).at(name)?;
    let sites = &prepared.network().sites;
    ensure!(
        !sites.is_empty(),
        "{}: there is nothing to quantize: no product, convolution, recurrent layer or table has float weights",
        name()
    );
    let reasons =
        sites.iter().map(|site| Some(format!("{} ({})", site.name, site.untouchable.as_ref()?)));
    if let Some(reasons) = reasons.collect::<Option<Vec<_>>>() {
        bail!("{}: there is nothing to quantize but {}", name(), listed(reasons));
    }
    Ok(prepared)
}
