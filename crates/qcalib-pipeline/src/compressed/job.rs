//! The job that writes a checkpoint in the compressed-tensors layout.

use std::path::Path;
use std::sync::Arc;

use qcalib_io::Files;
use qcalib_llm::Written;
use qcalib_llm::checkpoint::{self, Checkpoint, Compression, Config, Folder, Request};

use super::options::CompressOptions;
use super::result::CompressedCheckpoint;
use crate::error::{Error, Result};
use crate::folders::{Companions, Staged, is_safetensors};
use crate::job::Job;
use crate::language::{Home, Texts};

/// Writes a folder that `transformers` loads as it is, with the linear layers' weights quantized.
///
/// A family of models that it is not known to load is refused. Without text, each thread holds a few
/// rows of one tensor. With text, the model is run one block at a time, and the result is read back
/// and checked before it is put in place.
pub fn compress_checkpoint(job: Job, options: &CompressOptions) -> Result<CompressedCheckpoint> {
    let CompressOptions { ref input, ref output, weights, block, head, force, .. } = *options;
    let block = weights.block(block)?;
    let (folder, stored) = checkpoint::locate(input);
    let files = Files::find(&[stored])?;
    let checkpoint = Arc::new(Checkpoint::read(&files)?);
    checkpoint.ensure_float(&|_| true)?;
    let config = Config::read(folder)?;
    let selected = &|name: &str| options.selection.takes(name);
    let compression = Compression::new(
        &checkpoint,
        &config,
        Request { input, weights, block, selected, head, force },
    )?;
    let float = || checkpoint::decoder(&checkpoint, &config);
    let texts = Texts::read(job, &options.text, Home::Folder(folder), float)?;

    let config_file = folder.join(Config::FILE);
    let rewritten = Vec::from_iter(files.all().chain([&*config_file]));
    let companions = Companions::find(folder, &rewritten, output)?;
    let staged = stage(output)?;
    staged.copy(job, folder, &companions)?;
    let calibration = texts.as_ref().and_then(|texts| texts.calibration.as_ref());
    let written =
        compression.write(calibration, Folder { now: staged.folder(), later: output }, &job)?;
    let checked =
        texts.map(|texts| texts.check(job, &qcalib_llm::open(staged.folder())?)).transpose()?;
    job.check_cancelled()?;
    staged.commit()?;

    let Written { bytes_before, bytes_after, tensors, skipped } = written;
    job.tell("did not copy", &companions.left);
    job.tell("dropped", &checkpoint.dropped);
    job.tell("left in float", &skipped);
    if let Some(doubt) = compression.doubt() {
        job.warn(doubt);
    }
    Ok(CompressedCheckpoint {
        weights,
        block,
        bytes_before,
        bytes_after,
        tensors,
        skipped,
        checked,
    })
}

fn stage(path: &Path) -> Result<Staged> {
    if is_safetensors(path) {
        return Err(Error::Usage(format!(
            "cannot write {}: a checkpoint for transformers is a folder. For one file of bare \
             codes and scales, pass --layout plain",
            path.display()
        )));
    }
    Staged::new(path)
}
