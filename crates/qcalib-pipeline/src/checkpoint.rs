//! The job that writes a checkpoint with its weights as 8-bit codes.

use std::collections::HashMap;
use std::path::PathBuf;

use qcalib::{Cpu, Filter, Method};
use qcalib_io::{Array, Element, Files, Sink, Window, safetensors_header};
use qcalib_llm::checkpoint::Checkpoint;
use qkernels::Rounding;

use crate::error::{Context, Result, bail};
use crate::folders::files_beside_config;
use crate::job::Job;
use crate::ranges::{self, Calibration, Needs, Plan, Quantizer};
use crate::scheme::{CodeType, Scheme};
use crate::selection::Selection;
use crate::tensors::{BLOCK_VALUES, Catalog, Dump, NonFinite, Piece, Rules, Tensors};

const ADDED_SUFFIXES: [&str; 2] = ["_scale", "_zero_point"];

/// What [`quantize_checkpoint`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckpointOptions {
    /// A `.safetensors`, `.npy` or `.npz` file, a checkpoint's index, or its folder.
    pub input: PathBuf,
    /// The `.safetensors` file to write.
    pub output: PathBuf,
    /// Which tensors to quantize. The others are copied.
    pub selection: Selection,
    /// How to choose their ranges.
    pub scheme: Scheme,
    /// The axis of the channels; −1 is the last.
    pub axis: isize,
}

impl CheckpointOptions {
    /// Quantizes every float tensor of rank 2 or more, between the extremes of each row.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (input, output, selection) = (input.into(), output.into(), Selection::default());
        let scheme = Scheme { method: Method::MIN_MAX, ..Scheme::default() };
        Self { input, output, selection, scheme, axis: 0 }
    }
}

/// One tensor of the output.
struct Entry<'a> {
    name: String,
    element: Element,
    shape: Vec<usize>,
    data: Data<'a>,
}

enum Data<'a> {
    Copied(&'a Array),
    Quantized(&'a Array, &'a Quantizer),
    Bytes(Vec<u8>),
}

/// Writes a checkpoint with its weights as 8-bit codes, and a scale and a zero point per channel.
pub fn quantize_checkpoint(job: Job, options: &CheckpointOptions) -> Result<Calibration> {
    let plan = Plan {
        scheme: options.scheme,
        rounding: Rounding::Away,
        axis: Some(options.axis),
        filter: Filter::default().keep_masks(true),
        non_finite: NonFinite::Refuse("8 bits cannot hold them, so pass over it with --exclude"),
        needs: Needs::Measurements,
    };
    let files = Files::find(&[&options.input])?;
    let checkpoint = Checkpoint::read(&files)?;
    checkpoint.ensure_float(&|name| options.selection.takes(name))?;
    let rules = Rules { selection: options.selection.clone(), axis: plan.axis, least_rank: 2 };
    let dump = Dump::scan(files, rules)?;
    check_names(&checkpoint, &dump.catalog)?;
    let strays = dump.files.strays().clone();
    let mut source = Tensors::Dump(Box::new(dump));
    let companions = files_beside_config(&options.input);
    let inputs = source.paths().into_iter().chain(companions.iter().map(PathBuf::as_path));
    let mut sink = Sink::open(&options.output, &Vec::from_iter(inputs))?;

    let calibration = ranges::choose_all(job, &mut source, plan)?;
    write(&checkpoint, job, &calibration, options.axis, &mut sink)?;
    sink.commit()?;

    let mut copied = calibration.skipped.clone();
    copied.retain(|name, _| checkpoint.tensors.contains_key(name));
    job.tell("skipped", &strays);
    job.tell("dropped", &checkpoint.dropped);
    job.tell("copied", &copied);
    job.note(
        "no runtime loads this layout as it is: transformers loads --layout compressed-tensors",
    );
    if let (Some(weight), 0 | -2) = (checkpoint.transposed(), options.axis) {
        job.warn(format_args!(
            "{weight} is stored as [inputs, outputs], as GPT-2's layers are, so its scales lie \
             along its inputs. For a scale on each output, pass --axis 1"
        ));
    }
    job.progress.warn(&calibration.warnings());
    Ok(calibration)
}

fn check_names(checkpoint: &Checkpoint, catalog: &Catalog) -> Result<()> {
    for name in checkpoint.tensors.keys().filter(|name| catalog.used(name).is_some()) {
        for suffix in ADDED_SUFFIXES {
            if let Some(taken) = checkpoint.tensors.get(&format!("{name}{suffix}")) {
                bail!(
                    "{taken}: quantizing {name} adds a tensor of the same name: rename one, or \
                         pass over {name} with --exclude"
                );
            }
        }
    }
    Ok(())
}

fn entries<'a>(checkpoint: &'a Checkpoint, calibration: &'a Calibration) -> Vec<Entry<'a>> {
    let code = match calibration.scheme.code_type {
        CodeType::I8 => Element::I8,
        CodeType::U8 => Element::U8,
    };
    let quantizers: HashMap<_, _> =
        calibration.tensors.iter().map(|tensor| (&tensor.name, &tensor.quantizer)).collect();
    let mut entries = Vec::new();
    for (name, batch) in &checkpoint.tensors {
        let mut add = |suffix: &str, element, shape: &[usize], data| {
            entries.push(Entry { name: name.clone() + suffix, element, shape: shape.into(), data });
        };
        let Some(quantizer) = quantizers.get(name) else {
            add("", batch.element(), batch.shape(), Data::Copied(batch));
            continue;
        };
        let [scale, zero_point] = ADDED_SUFFIXES;
        let scales = quantizer.scales();
        // The low byte is the zero point in either type.
        let zero_points = quantizer.zero_points().iter().map(|&code| code as u8).collect();
        add("", code, batch.shape(), Data::Quantized(batch, quantizer));
        add(
            scale,
            Element::F32,
            &[scales.len()],
            Data::Bytes(bytemuck::cast_slice(&scales).into()),
        );
        add(zero_point, code, &[scales.len()], Data::Bytes(zero_points));
    }
    // Widest elements first, which keeps every tensor aligned.
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.element.bits()));
    entries
}

/// Streams the file. The `safetensors` crate's writer wants each tensor whole in memory.
fn write(
    checkpoint: &Checkpoint,
    job: Job,
    calibration: &Calibration,
    axis: isize,
    sink: &mut Sink,
) -> Result<()> {
    let _span = tracing::info_span!("quantize and write").entered();
    let entries = entries(checkpoint, calibration);
    let mut metadata = checkpoint.metadata.clone();
    metadata.insert("quantization_axis".into(), axis.to_string());
    metadata.insert("quantization_method".into(), calibration.scheme.method.name().into());

    let listed = entries.iter().map(|entry| (&*entry.name, entry.element, &*entry.shape));
    let header = safetensors_header(listed, &metadata).at(
        || "the output could not be read back, so quantize the shards one by one, or fewer tensors",
    )?;
    sink.write(|out| out.write_all(&header))?;

    let stage = job.stage("writing", entries.iter().map(|entry| entry.data.len() as u64).sum());
    let mut window = Window::default();
    for entry in &entries {
        entry.data.write(job.cpu, &mut window, axis, &mut |bytes| {
            stage.advance(bytes.len())?;
            Ok(sink.write(|out| out.write_all(bytes))?)
        })?;
    }
    Ok(())
}

impl Data<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Copied(batch) => batch.byte_len(),
            Self::Quantized(batch, _) => batch.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    fn write(
        &self,
        cpu: Cpu,
        window: &mut Window,
        axis: isize,
        put: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Bytes(bytes) => put(bytes),
            Self::Copied(batch) => batch.read(window, 0, |reader| {
                let mut starts = (0..self.len()).step_by(BLOCK_VALUES);
                starts.try_for_each(|at| put(reader.bytes(BLOCK_VALUES.min(self.len() - at))?))
            }),
            Self::Quantized(batch, quantizer) => {
                let mut codes = Vec::new();
                Piece::cut([*batch], |_| Some(axis))?.iter().try_for_each(|piece| {
                    piece.read(cpu, window, |block, x| {
                        codes.resize(x.len(), 0);
                        quantizer.quantize(cpu, x, block, &mut codes)?;
                        put(&codes)
                    })
                })
            }
        }
    }
}
