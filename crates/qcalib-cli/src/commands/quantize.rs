//! `qcalib quantize`: writes a checkpoint with its weights as 8-bit codes.

use std::collections::{BTreeMap, HashMap};
use std::slice;

use anyhow::{Result, bail, ensure};
use qcalib::Cpu;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use crate::args::{CodeType, FilterArgs, Format, QuantizeArgs};
use crate::calibration::{Calibration, Needs, Plan};
use crate::gather::NonFinite;
use crate::input::{
    BLOCK_VALUES, Batch, Catalog, Dump, Files, METADATA, Piece, Rules, Skipped, Window,
};
use crate::output::{Sink, json, table};
use crate::quantizer::Quantizer;
use crate::source::Source;
use crate::{Job, limits, warnings};

const ADDED_SUFFIXES: [&str; 2] = ["_scale", "_zero_point"];

/// All that the input holds, selected or not.
#[derive(Default)]
struct Checkpoint {
    tensors: BTreeMap<String, Batch>,
    metadata: BTreeMap<String, String>,
    /// Arrays that safetensors has no type for.
    dropped: Skipped,
}

/// One tensor of the output.
struct Entry<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    data: Data<'a>,
}

enum Data<'a> {
    Copied(&'a Batch),
    Quantized(&'a Batch, &'a Quantizer),
    Bytes(Vec<u8>),
}

pub(crate) fn run(job: Job, args: &QuantizeArgs) -> Result<()> {
    let plan = Plan {
        method: args.scheme.method(args.method)?,
        grid: args.scheme.grid(),
        code_type: args.scheme.code_type,
        axis: Some(args.axis),
        filter: FilterArgs { keep_masks: true, skip_non_finite: false },
        non_finite: NonFinite::Refuse("8 bits cannot hold them, so pass over it with --exclude"),
        needs: Needs::Measurements,
    };
    let files = Files::find(slice::from_ref(&args.input))?;
    let checkpoint = Checkpoint::read(&files)?;
    let rules = Rules { selection: args.selection.clone(), axis: plan.axis, least_rank: 2 };
    let dump = Dump::scan(files, rules)?;
    checkpoint.check_names(&dump.catalog)?;
    let strays = dump.files.strays.clone();
    let mut source = Source::Dump(Box::new(dump));
    let mut sink = Sink::open(Some(&args.output), &source.paths())?;

    let calibration = Calibration::run(job, &mut source, plan)?;
    checkpoint.write(job, &calibration, args.axis, &mut sink)?;
    sink.commit()?;

    let mut copied = calibration.skipped.clone();
    copied.retain(|name, _| checkpoint.tensors.contains_key(name));
    Catalog::tell(job.console, "skipped", &strays);
    Catalog::tell(job.console, "dropped", &checkpoint.dropped);
    Catalog::tell(job.console, "copied", &copied);
    warnings::tell(job.console, &calibration);
    Sink::open(None, &[])?.write(|out| match args.format {
        Format::Table => table::calibration(out, &calibration),
        Format::Json => json::calibration(out, &calibration),
    })
}

impl Checkpoint {
    fn read(files: &Files) -> Result<Self> {
        let mut checkpoint = Self::default();
        for path in &files.paths {
            let contents = files.contents(path)?;
            contents.ensure_values(path)?;
            checkpoint.metadata.extend(contents.metadata);
            let unreadable = contents.unreadable.into_iter();
            checkpoint.dropped.extend(unreadable.map(|(name, reason)| (name, reason.into())));
            for batch in contents.batches {
                let place = batch.place();
                ensure!(batch.name != METADATA, "{place}: safetensors reserves this name");
                if let Some(twin) = checkpoint.tensors.insert(batch.name.clone(), batch) {
                    bail!("{place} is also in {}: give one checkpoint", twin.file.display());
                }
            }
            limits::TENSORS.check(checkpoint.tensors.len())?;
        }
        Ok(checkpoint)
    }

    fn check_names(&self, catalog: &Catalog) -> Result<()> {
        for name in self.tensors.keys().filter(|name| catalog.used(name).is_some()) {
            for suffix in ADDED_SUFFIXES {
                if let Some(taken) = self.tensors.get(&format!("{name}{suffix}")) {
                    bail!(
                        "{}: quantizing {name} adds a tensor of the same name: rename one, or \
                         pass over {name} with --exclude",
                        taken.place()
                    );
                }
            }
        }
        Ok(())
    }

    fn entries<'a>(&'a self, calibration: &'a Calibration) -> Vec<Entry<'a>> {
        let code = match calibration.plan.code_type {
            CodeType::I8 => Dtype::I8,
            CodeType::U8 => Dtype::U8,
        };
        let quantizers: HashMap<_, _> =
            calibration.tensors.iter().map(|tensor| (&tensor.name, &tensor.quantizer)).collect();
        let mut entries = Vec::new();
        for (name, batch) in &self.tensors {
            let mut add = |suffix: &str, dtype, shape: &[usize], data| {
                entries.push(Entry {
                    name: name.clone() + suffix,
                    dtype,
                    shape: shape.into(),
                    data,
                });
            };
            let Some(quantizer) = quantizers.get(name) else {
                add("", batch.dtype, &batch.shape, Data::Copied(batch));
                continue;
            };
            let [scale, zero_point] = ADDED_SUFFIXES;
            let scales = quantizer.scales();
            // The low byte is the zero point in either type.
            let zero_points = quantizer.zero_points().iter().map(|&code| code as u8).collect();
            add("", code, &batch.shape, Data::Quantized(batch, quantizer));
            add(
                scale,
                Dtype::F32,
                &[scales.len()],
                Data::Bytes(bytemuck::cast_slice(&scales).into()),
            );
            add(zero_point, code, &[scales.len()], Data::Bytes(zero_points));
        }
        // Widest elements first, which keeps every tensor aligned.
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.dtype.bitsize()));
        entries
    }

    /// Streams the file. The `safetensors` crate's writer wants each tensor whole in memory.
    fn write(
        &self,
        job: Job,
        calibration: &Calibration,
        axis: isize,
        sink: &mut Sink,
    ) -> Result<()> {
        let _span = tracing::info_span!("quantize and write").entered();
        let entries = self.entries(calibration);
        let mut metadata = self.metadata.clone();
        metadata.insert("quantization_axis".into(), axis.to_string());
        metadata.insert("quantization_method".into(), calibration.plan.method.name().into());

        let mut header = serde_json::Map::new();
        header.insert(METADATA.into(), serde_json::to_value(metadata)?);
        let mut end = 0;
        for Entry { name, dtype, shape, data } in &entries {
            let data_offsets = (end, end + data.len());
            end = data_offsets.1;
            let info = TensorInfo { dtype: *dtype, shape: shape.clone(), data_offsets };
            header.insert(name.clone(), serde_json::to_value(info)?);
        }
        let mut header = serde_json::to_vec(&header)?;
        header.resize(header.len().next_multiple_of(8), b' ');
        sink.write(|out| out.write_all(&(header.len() as u64).to_le_bytes()))?;
        sink.write(|out| out.write_all(&header))?;

        let progress = job.console.progress("writing", end as u64);
        let mut window = Window::default();
        for entry in &entries {
            entry.data.write(job.cpu, &mut window, axis, &mut |bytes| {
                progress.inc(bytes.len() as u64);
                sink.write(|out| out.write_all(bytes))
            })?;
        }
        Ok(())
    }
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
                Piece::cut([*batch], Some(axis))?.iter().try_for_each(|piece| {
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
