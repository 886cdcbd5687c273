//! The job that writes a quantized model.

use std::collections::HashMap;
use std::path::PathBuf;

use qcalib_io::Sink;
use qcalib_onnx::quantize::{Network, node_labels, prepare};
use qcalib_onnx::{Element, Model};

use super::choose::{MOST_HELD_OUT, choose};
use super::fit::{Fitted, Fitter};
use super::options::QuantizeOptions;
use super::reference::Reference;
use super::result::{CheckedOn, Quantization, worst};
use super::runs::Runs;
use super::save::save;
use super::{advice, report, roles, smoothing};
use crate::error::{Context, Error, Result, bail, ensure};
use crate::feeds::FeedOptions;
use crate::job::Job;
use crate::output::commit_all;
use crate::running::{model_name, stored_bytes};
use crate::selection::{globs, matches};
use crate::text::{self, listed};

/// A prepared model's outputs stand for the original's if they are this close, in dB.
const AS_GOOD: f64 = 70.0;

/// Quantizes an ONNX model, runs the result to see what that cost, and writes it.
///
/// The same model, feeds and options give the same bytes, whatever the threads or the order of the
/// feeds.
pub fn quantize(job: Job, options: &QuantizeOptions) -> Result<Quantization> {
    options.validate()?;
    let mut network = prepared(options)?;
    let open = |feeds: &Option<FeedOptions>| {
        feeds.as_ref().map(|feeds| Runs::open(job, feeds, &options.model, &options.run)).transpose()
    };
    let (data, check) = (open(&options.data)?, open(&options.check)?);
    let feeds = data.iter().chain(&check).flat_map(|runs| runs.feeds.paths());
    let inputs = Vec::from_iter(options.model.files().iter().map(PathBuf::as_path).chain(feeds));
    let sink = Sink::open(&options.output, &inputs)?;
    let page = options.report.as_ref().map(|path| Sink::open(path, &inputs)).transpose()?;
    if page.as_ref().is_some_and(|page| page.collides_with(&sink)) {
        return Err(Error::usage("--report and --output name the same file"));
    }

    if let Some(runs) = data.as_ref().or(check.as_ref()) {
        network.shapes = shapes(runs, &network.model)?;
    }
    let mut roles = roles::assign(&network, options);
    let count = data.as_ref().map_or(0, Runs::len);
    let spared = if options.fast { 0 } else { (count / 4).min(MOST_HELD_OUT) };
    let (held_out, fitting) = (Vec::from_iter(0..spared), Vec::from_iter(spared..count));
    if let Some(data) = data.as_ref().filter(|_| !options.fast) {
        network = smoothing::smooth(data, &fitting, network, &mut roles, options)?;
    }
    let fitter = Fitter { job, network: &network, roles: &roles, options };
    let (fitted, calibration) = match &data {
        Some(data) => calibrate(&fitter, data, &fitting)
            .map(|(fitted, found)| (fitted, Some((data, found))))?,
        None => {
            job.note("without --data, only the weights are quantized: the model gets smaller, but no faster");
            (fitter.without_data()?, None)
        }
    };
    let checking =
        check.as_ref().map(|runs| Ok::<_, Error>((runs, Reference::record(runs)?))).transpose()?;
    let mut judges = Vec::from_iter(calibration.into_iter().chain(checking));
    judges.iter_mut().for_each(|(_, reference)| reference.has_logits = options.blocks().is_some());
    let outcome = choose(&fitter, &fitted, &judges, &held_out)?;

    let reached = worst(&outcome.outputs);
    if let Some(floor) = options.min_sqnr.filter(|&floor| floor > 0.0 && reached < floor) {
        let advice =
            if options.fast { "Leave out --fast, or lower it" } else { "Lower --min-sqnr" };
        let (name, reached) = (model_name(&options.model), text::decibels(reached));
        bail!(
            "{name}: cannot reach --min-sqnr {floor}: the best was {reached}, and nothing was written. {advice}"
        );
    }
    let (mut written, bytes_after) = save(&outcome.model, sink, &options.output, &inputs)?;
    let mut result = Quantization {
        bytes_before: stored_bytes(&options.model)?,
        bytes_after,
        checked_on: check
            .as_ref()
            .map(|_| CheckedOn::Check)
            .or(data.as_ref().map(|_| CheckedOn::Calibration)),
        runs: judges.last().map_or(0, |(runs, _)| runs.len()),
        layers: outcome.layers(&fitter, &fitted),
        outputs: outcome.outputs,
        warnings: Vec::new(),
    };
    result.warnings = advice::warnings(&result, options, count);
    if let Some(mut page) = page {
        let html = report::render(&model_name(&options.model), &result, &outcome.curve)?;
        let outcome = page.write(|out| out.write_all(html.as_bytes()));
        written.push((page, outcome.map_err(Into::into)));
    }
    job.check_cancelled()?;
    commit_all(written)?;
    job.progress.warn(&result.warnings);
    Ok(result)
}

fn prepared(options: &QuantizeOptions) -> Result<Network> {
    let (model, name) = (&options.model, || model_name(&options.model));
    let kept = globs(&options.keep_float)?;
    let labels = if kept.is_empty() { Vec::new() } else { node_labels(model).at(name)? };
    if let Some(idle) = kept.iter().find(|glob| !labels.iter().any(|label| matches(glob, label))) {
        bail!(
            "{}: --keep-float '{idle}' matches no node's name or operator, such as {}",
            name(),
            listed(&labels)
        );
    }
    let keep = |label: &str| kept.iter().any(|glob| matches(glob, label));
    let network = prepare(model, options.runtime, options.blocks().is_some(), &keep).at(name)?;
    let reasons = network
        .layers
        .iter()
        .map(|layer| Some(format!("{} ({})", layer.name, layer.untouchable.as_ref()?)));
    ensure!(
        !network.layers.is_empty(),
        "{}: there is nothing to quantize: no Conv, ConvTranspose, Gemm, MatMul or Gather has float weights",
        name()
    );
    if let Some(reasons) = reasons.collect::<Option<Vec<_>>>() {
        bail!("{}: there is nothing to quantize but {}", name(), listed(reasons));
    }
    Ok(network)
}

/// The shapes of the `f32` tensors in the first run.
fn shapes(runs: &Runs, model: &Model) -> Result<HashMap<String, Vec<usize>>> {
    let _span = tracing::info_span!("survey").entered();
    let names =
        Vec::from_iter(model.inputs().iter().map(|port| &*port.name).chain(model.tensors()));
    let mut shapes = HashMap::new();
    let outcome = runs.session(model, &names)?.run_each(&runs.feed(0)?.inputs, |index, tensor| {
        if tensor.element() == Element::F32 {
            shapes.insert(names[index].to_owned(), tensor.shape().to_vec());
        }
    });
    runs.blame(0, outcome).map(|()| shapes)
}

/// Calibrating gives the float outputs for free. They are from the prepared model, so they are
/// held to the user's own first.
fn calibrate(fitter: &Fitter, data: &Runs, fitting: &[usize]) -> Result<(Fitted, Reference)> {
    let mut reference = Reference::new(&data.original)?;
    let fitted = fitter.with_data(data, fitting, &mut reference)?;
    let own =
        reference.figures(reference.agreements(data, &data.original, &[0], "running in float")?);
    let is_faithful = worst(&own) >= AS_GOOD && own.iter().all(|output| output.reshaped == 0);
    Ok((fitted, if is_faithful { reference } else { Reference::record(data)? }))
}
