//! The job that chooses ranges, and writes them in the form that was asked for.

use std::path::PathBuf;

use qcalib::Filter;
use qcalib_io::Sink;
use qkernels::Rounding;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::output::{Destination, Render, commit_all};
use crate::ranges::{self, Calibration, Needs, Plan, export};
use crate::report;
use crate::scheme::{CodeType, Scheme};
use crate::selection::Selection;
use crate::tensors::{NonFinite, Source, Tensors};

/// What [`calibrate`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CalibrateOptions {
    /// Where the tensors come from.
    pub source: Source,
    /// Which of them to take.
    pub selection: Selection,
    /// How to choose their ranges.
    pub scheme: Scheme,
    /// One range for each index of this axis; −1 is the last.
    pub axis: Option<isize>,
    /// Whether to treat attention masks, such as −1e9, as ordinary values.
    pub keep_masks: bool,
    /// Whether to leave out NaN and infinities, instead of stopping at them.
    pub skip_non_finite: bool,
    /// What to write to `output`.
    pub format: RangeFormat,
    /// The first line of a TensorRT cache, if not `TRT-8601-EntropyCalibration2`.
    pub tensorrt_header: Option<String>,
    /// Where to write the ranges, besides returning them.
    pub output: Option<Destination>,
    /// Where to write a page with every tensor's histogram.
    pub report: Option<PathBuf>,
}

/// A form in which ranges are written. The caches show no costs, so none are measured for them.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum RangeFormat {
    /// Ranges, scales, statistics and warnings.
    #[default]
    Json,
    /// ONNX Runtime's calibration cache.
    OnnxRuntime,
    /// TensorRT's calibration cache, which implies symmetric ranges.
    TensorRt,
    /// The caller's own, for people. It gives way to a report on standard output.
    Custom(Render<Calibration>),
}

impl CalibrateOptions {
    /// The default method on every tensor, with nothing written.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            selection: Selection::default(),
            scheme: Scheme::default(),
            axis: None,
            keep_masks: false,
            skip_non_finite: false,
            format: RangeFormat::default(),
            tensorrt_header: None,
            output: None,
            report: None,
        }
    }

    fn plan(&self, job: Job) -> Result<Plan> {
        let is_tensorrt = matches!(self.format, RangeFormat::TensorRt);
        let is_cache = is_tensorrt || matches!(self.format, RangeFormat::OnnxRuntime);
        if is_cache && self.axis.is_some() {
            return Err(Error::usage(
                "this format holds one range for each tensor, not for each channel: \
                 drop --axis, or use --format json",
            ));
        }
        match &self.tensorrt_header {
            Some(_) if !is_tensorrt => {
                return Err(Error::usage("--tensorrt-header goes with --format tensorrt"));
            }
            Some(line) if line.is_empty() || line.contains(char::is_control) => {
                return Err(Error::usage("--tensorrt-header must be one line of text"));
            }
            _ => {}
        }
        if is_tensorrt && (self.scheme.code_type != CodeType::I8 || self.scheme.reduce_range) {
            return Err(Error::usage(
                "a TensorRT cache holds scales for the whole of i8: drop --type u8 and --reduce-range",
            ));
        }
        let filter = Filter::default().keep_masks(self.keep_masks);
        Ok(Plan {
            scheme: Scheme { symmetric: self.scheme.symmetric || is_tensorrt, ..self.scheme },
            rounding: if is_cache { Rounding::Even } else { Rounding::Away },
            axis: self.axis,
            filter: filter.skip_non_finite(self.skip_non_finite),
            non_finite: NonFinite::from_flag(self.skip_non_finite),
            needs: match (&self.report, is_cache, job.progress.wants_warnings()) {
                (Some(_), ..) => Needs::Report,
                (None, false, _) => Needs::Measurements,
                (None, true, false) => Needs::Ranges,
                (None, true, true) => Needs::Warnings,
            },
        })
    }

    /// The sinks of the ranges and of the report.
    fn open(&self, tensors: &Tensors) -> Result<(Option<Sink>, Option<Sink>)> {
        let inputs = tensors.paths();
        let mut sink = self.output.as_ref().map(|output| output.open(&inputs)).transpose()?;
        let page = self.report.as_ref().map(|path| Sink::open(path, &inputs)).transpose()?;
        if let (Some(sink), Some(page)) = (&mut sink, &page)
            && sink.collides_with(page)
        {
            let (Some(Destination::StandardOutput), RangeFormat::Custom(_)) =
                (&self.output, self.format)
            else {
                return Err(Error::usage("-o and --report name the same file"));
            };
            *sink = Sink::standard_error();
        }
        Ok((sink, page))
    }

    fn write(&self, calibration: &Calibration, source: &Tensors, sink: &mut Sink) -> Result<()> {
        match self.format {
            RangeFormat::Json => calibration.write_json(sink),
            RangeFormat::OnnxRuntime => export::onnxruntime(calibration, source, sink),
            RangeFormat::TensorRt => {
                export::tensorrt(calibration, self.tensorrt_header.as_deref(), sink)
            }
            RangeFormat::Custom(render) => render(calibration, sink),
        }
    }
}

/// Chooses a range for every float tensor, or for each of its channels.
pub fn calibrate(job: Job, options: &CalibrateOptions) -> Result<Calibration> {
    let plan = options.plan(job)?;
    let mut tensors = Tensors::open(job, &options.source, &options.selection, options.axis)?;
    let (sink, page) = options.open(&tensors)?;

    let calibration = ranges::choose_all(job, &mut tensors, plan)?;
    if matches!(options.format, RangeFormat::TensorRt) {
        export::check_tensorrt_names(&calibration)?;
    }
    job.tell("skipped", &calibration.skipped);
    job.progress.warn(&calibration.warnings());

    let _span = tracing::info_span!("write").entered();
    let mut written = Vec::new();
    if let Some(mut page) = page {
        let html = report::render(&calibration)?;
        let outcome = page.write(|out| out.write_all(html.as_bytes()));
        written.push((page, outcome.map_err(Error::from)));
    }
    if let Some(mut sink) = sink {
        let outcome = options.write(&calibration, &tensors, &mut sink);
        written.push((sink, outcome));
    }
    job.check_cancelled()?;
    commit_all(written)?;
    Ok(calibration)
}
