//! Real tensors, for the benchmarks and the comparison of CPUs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};

/// The files of `folder` that have the given extension, in order. There is at least one.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut files: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    ensure!(!files.is_empty(), "{} holds no .{extension} file", folder.display());
    files.sort();
    Ok(files)
}

/// The `f32` tensors in `samples/`, by name.
pub fn tensors() -> Result<Vec<(String, Vec<f32>)>> {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples"));
    let mut tensors = Vec::new();
    for file in files_in(folder, "safetensors")? {
        for (name, view) in SafeTensors::deserialize(&fs::read(file)?)?.iter() {
            if view.dtype() == Dtype::F32 {
                tensors.push((name.to_owned(), bytemuck::pod_collect_to_vec(view.data())));
            }
        }
    }
    ensure!(!tensors.is_empty(), "{} holds no f32 tensor", folder.display());
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(tensors)
}
