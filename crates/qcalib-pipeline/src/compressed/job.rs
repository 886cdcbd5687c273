//! The job that writes a checkpoint in the compressed-tensors layout.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qcalib_io::{Array, Files, natural_key};
use serde_json::json;

use super::config::{self, Config};
use super::folder::{self, Staged};
use super::layers::{self, Role};
use super::result::CompressedCheckpoint;
use super::shard::{self, Source};
use super::weights::{CheckpointWeights, Format};
use crate::error::{Result, bail, ensure};
use crate::job::{Job, Skipped};
use crate::selection::Selection;
use crate::stored::Checkpoint;

/// What [`compress_checkpoint`] is to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompressOptions {
    /// A checkpoint's folder, or its safetensors file or index, beside its `config.json`.
    pub input: PathBuf,
    /// The folder to write. It must be new or empty.
    pub output: PathBuf,
    /// The type of the quantized weights.
    pub weights: CheckpointWeights,
    /// For int4, the inputs that share a scale: a power of two from 16, and 32 by default.
    pub block: Option<usize>,
    /// Which linear layers to quantize, by the names of their weights.
    pub selection: Selection,
    /// Whether to quantize the output head too.
    pub head: bool,
}

impl CompressOptions {
    /// Gives every linear layer but the head 8-bit integers.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        let (weights, selection) = Default::default();
        Self {
            input: input.into(),
            output: output.into(),
            weights,
            block: None,
            selection,
            head: false,
        }
    }

    /// Why a matrix stays in float, if it does.
    fn reason(&self, role: Role, array: &Array, format: Format) -> Option<String> {
        let ragged = format.block().filter(|&block| !array.shape()[1].is_multiple_of(block));
        Some(match (role, ragged) {
            (Role::Other(reason), _) => reason.into(),
            (Role::Head, _) if !self.head => "is the head, which takes --head".into(),
            _ if !self.selection.takes(array.name()) => "is not selected".into(),
            (_, block) => format!("has rows that are not whole blocks of {}", block?),
        })
    }
}

/// Writes a folder that `transformers` loads as it is, with the linear layers' weights quantized.
///
/// Each thread holds a few rows of one tensor, and its scales.
pub fn compress_checkpoint(job: Job, options: &CompressOptions) -> Result<CompressedCheckpoint> {
    let format = Format::new(options.weights, options.block)?;
    let (folder, weights) = folder::locate(&options.input);
    let files = Files::find(&[weights])?;
    let checkpoint = Checkpoint::read(&files)?;
    checkpoint.ensure_float(&Selection::default())?;
    let config = Config::read(folder)?;
    if let Some(weight) = checkpoint.transposed() {
        bail!(
            "{weight} is stored as [inputs, outputs], as GPT-2's Conv1D layers are, and \
             compressed-tensors loads only linear layers: export the model to ONNX and quantize that"
        );
    }
    let (sources, skipped) = choose(&checkpoint, options, format)?;
    if options.head {
        let has_head = sources.iter().any(|(array, _)| layers::role(array) == Some(Role::Head));
        let is_own = has_head && !config.ties_head();
        ensure!(is_own, "{files}: --head finds no head that is not also the embedding table");
    }

    let staged = Staged::new(&options.output)?;
    let left = staged.copy_companions(folder, &Vec::from_iter(files.all()))?;
    let marked = sources.iter().filter(|(array, _)| layers::role(array).is_some());
    let marked = Vec::from_iter(marked.map(|(array, format)| (array.name(), format.is_some())));
    staged.write(config::FILE, &config.describing(format, &layers::targets(&marked)))?;

    let bytes_before = sources.iter().map(|(array, _)| array.byte_len() as u64).sum();
    let stage = job.stage("writing", bytes_before);
    let (mut tensors, mut bytes_after, mut weight_map) = (Vec::new(), 0, BTreeMap::new());
    let shards = files.paths().len();
    for (number, file) in (1..).zip(files.paths()) {
        let name = match shards {
            1 => folder::SINGLE.into(),
            _ => format!("model-{number:05}-of-{shards:05}.safetensors"),
        };
        let own = Vec::from_iter(sources.iter().copied().filter(|(array, _)| array.file() == file));
        let (path, shown) = staged.file(&name);
        let written = shard::write(job.cpu, &stage, &own, (&path, &shown))?;
        for tensor in written.names {
            let taken = weight_map.insert(tensor.clone(), name.clone());
            ensure!(taken.is_none(), "{files}: quantizing adds {tensor}, and that name is taken");
        }
        tensors.extend(written.quantized);
        bytes_after += written.data_bytes;
    }
    if shards > 1 {
        let index = json!({"metadata": {"total_size": bytes_after}, "weight_map": weight_map});
        staged.write(folder::INDEX, &format!("{index:#}\n"))?;
    }
    drop(stage);
    staged.commit()?;

    job.tell("did not copy", &left);
    job.tell("dropped", &checkpoint.dropped);
    job.tell("left in float", &skipped);
    tensors.sort_by_cached_key(|tensor| natural_key(tensor.name.as_bytes()));
    let (weights, block) = (options.weights, format.block());
    Ok(CompressedCheckpoint { weights, block, bytes_before, bytes_after, tensors, skipped })
}

/// What becomes of each tensor, and why some matrices stay in float.
fn choose<'a>(
    checkpoint: &'a Checkpoint,
    options: &CompressOptions,
    format: Format,
) -> Result<(Vec<Source<'a>>, Skipped)> {
    let (mut sources, mut skipped) = (Vec::new(), Skipped::new());
    for (name, array) in &checkpoint.tensors {
        let reason = layers::role(array).map(|role| options.reason(role, array, format));
        sources.push((array, (reason == Some(None)).then_some(format)));
        skipped.extend(reason.flatten().map(|reason| (name.clone(), reason)));
    }
    if sources.iter().all(|(_, format)| format.is_none()) {
        let example = skipped.last_key_value().map(|(name, why)| format!(": {name} {why}"));
        let (input, example) = (options.input.display(), example.unwrap_or_default());
        bail!("{input}: no linear layer to quantize{example}");
    }
    Ok((sources, skipped))
}
