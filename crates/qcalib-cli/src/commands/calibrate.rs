//! `qcalib calibrate`: chooses ranges, and writes them in the form that was asked for.

use anyhow::Result;

use crate::args::{CalibrateArgs, CodeType, RangeFormat, usage};
use crate::calibration::{Calibration, Needs, Plan};
use crate::console::Console;
use crate::gather::NonFinite;
use crate::input::Catalog;
use crate::output::{Sink, export, json, table};
use crate::source::Source;
use crate::{Job, report, warnings};

pub(crate) fn run(job: Job, mut args: CalibrateArgs) -> Result<()> {
    args.scheme.symmetric |= args.format == RangeFormat::Tensorrt;
    let plan = plan(job, &args)?;
    let mut source = Source::open(job, &args.source, args.axis)?;
    let inputs = source.paths();
    let mut sink = Sink::open(args.output.as_deref(), &inputs)?;
    let mut page =
        args.report.as_deref().map(|path| Sink::open(Some(path), &inputs)).transpose()?;
    if page.as_ref().is_some_and(|page| page.is_same_file(&sink)) {
        return Err(usage("-o and --report name the same file").into());
    }

    let calibration = Calibration::run(job, &mut source, plan)?;
    let tensors = &calibration.tensors;
    if args.format == RangeFormat::Tensorrt {
        tensors.iter().try_for_each(|tensor| export::check_tensorrt_name(&tensor.name))?;
    }
    Catalog::tell(job.console, "skipped", &calibration.skipped);
    if plan.needs >= Needs::Warnings {
        warnings::tell(job.console, &calibration);
    }

    let _span = tracing::info_span!("write").entered();
    if let Some(page) = &mut page {
        let html = report::render(&calibration)?;
        page.write(|out| out.write_all(html.as_bytes()))?;
    }
    let header = args.tensorrt_header.as_deref().unwrap_or(export::TENSORRT_HEADER);
    let written = sink.write(|out| match args.format {
        RangeFormat::Table => table::calibration(out, &calibration),
        RangeFormat::Json => json::calibration(out, &calibration),
        RangeFormat::Onnxruntime => export::onnxruntime(out, tensors),
        RangeFormat::Tensorrt => export::tensorrt(out, header, tensors),
    });
    // Piping the table into `head` must not cost the report.
    if written.as_ref().err().is_none_or(crate::is_closed_pipe) {
        page.map(Sink::commit).transpose()?;
    }
    written?;
    sink.commit()
}

fn plan(job: Job, args: &CalibrateArgs) -> Result<Plan, clap::Error> {
    let is_export = matches!(args.format, RangeFormat::Onnxruntime | RangeFormat::Tensorrt);
    if is_export && args.axis.is_some() {
        return Err(usage(
            "this format holds one range for each tensor, not for each channel: \
             drop --axis, or use --format json",
        ));
    }
    if args.format != RangeFormat::Tensorrt && args.tensorrt_header.is_some() {
        return Err(usage("--tensorrt-header goes with --format tensorrt"));
    }
    let is_full_i8 = args.scheme.code_type == CodeType::I8 && !args.scheme.reduce_range;
    if args.format == RangeFormat::Tensorrt && !is_full_i8 {
        return Err(usage(
            "a TensorRT cache holds scales for the whole of i8: drop --type u8 and --reduce-range",
        ));
    }
    Ok(Plan {
        method: args.scheme.method(args.method)?,
        grid: args.scheme.grid(),
        code_type: args.scheme.code_type,
        axis: args.axis,
        filter: args.filter,
        non_finite: NonFinite::from_flag(args.filter.skip_non_finite),
        needs: match (&args.report, is_export, job.console) {
            (Some(_), ..) => Needs::Report,
            (None, false, _) => Needs::Measurements,
            (None, true, Console::Quiet) => Needs::Ranges,
            (None, true, _) => Needs::Warnings,
        },
    })
}
