//! The job that writes a checkpoint in the compressed-tensors layout.

use std::collections::BTreeMap;

use qcalib_io::{Files, natural_key};
use serde_json::json;

use super::choose::Choice;
use super::config::{self, Config};
use super::folder;
use super::options::CompressOptions;
use super::result::CompressedCheckpoint;
use super::shard;
use super::weights::Format;
use crate::error::{Result, ensure};
use crate::folders::Companions;
use crate::job::Job;
use crate::selection::Selection;
use crate::stored::Checkpoint;

/// Writes a folder that `transformers` loads as it is, with the linear layers' weights quantized.
///
/// A family of models that it is not known to load is refused. Each thread holds a few rows of one tensor, and its scales.
pub fn compress_checkpoint(job: Job, options: &CompressOptions) -> Result<CompressedCheckpoint> {
    let format = Format::new(options.weights, options.block)?;
    let (folder, weights) = folder::locate(&options.input);
    let files = Files::find(&[weights])?;
    let checkpoint = Checkpoint::read(&files)?;
    checkpoint.ensure_float(&Selection::default())?;
    let config = Config::read(folder)?;
    let choice = Choice::new(&checkpoint, &config, options, format)?;

    let config_file = folder.join(config::FILE);
    let rewritten = Vec::from_iter(files.all().chain([&*config_file]));
    let companions = Companions::find(folder, &rewritten, &options.output)?;
    let staged = folder::stage(&options.output)?;
    staged.copy(job, folder, &companions)?;
    staged.write(config::FILE, &config.describing(format, &choice.modules()))?;

    let Choice { sources, skipped, doubt } = choice;
    let bytes_before = checkpoint.tensors.values().map(|array| array.byte_len() as u64).sum();
    let stage = job.stage("writing", bytes_before);
    let (mut tensors, mut bytes_after, mut weight_map) = (Vec::new(), 0, BTreeMap::new());
    let shards = files.paths().len();
    for (number, file) in (1..).zip(files.paths()) {
        let name = match shards {
            1 => folder::SINGLE.into(),
            _ => format!("model-{number:05}-of-{shards:05}.safetensors"),
        };
        let own = Vec::from_iter(sources.iter().filter(|source| source.array().file() == file));
        let (path, shown) = staged.file(&name);
        let written = shard::write(job.cpu, &stage, &own, format, (&path, &shown))?;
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
    job.check_cancelled()?;
    staged.commit()?;

    job.tell("did not copy", &companions.left);
    job.tell("dropped", &checkpoint.dropped);
    job.tell("left in float", &skipped);
    if let Some(doubt) = doubt {
        job.warn(doubt);
    }
    tensors.sort_by_cached_key(|tensor| natural_key(tensor.name.as_bytes()));
    let (weights, block) = (options.weights, format.block());
    Ok(CompressedCheckpoint { weights, block, bytes_before, bytes_after, tensors, skipped })
}
