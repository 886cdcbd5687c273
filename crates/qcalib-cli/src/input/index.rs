//! The index of a sharded checkpoint, such as `model.safetensors.index.json`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::format::first_bytes;
use super::json::ByTensor;
use crate::limits;

#[derive(Deserialize)]
struct Index {
    weight_map: ByTensor<String>,
}

/// Each shard, with the tensors that the index places in it.
pub(super) fn shards(index: &Path) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let read = || {
        first_bytes(&mut File::open(index)?)?;
        limits::INDEX.check(index.metadata()?.len())?;
        let Index { weight_map: ByTensor(weight_map) } = serde_json::from_slice(&fs::read(index)?)
            .context("cannot be read as a checkpoint's index")?;

        ensure!(!weight_map.is_empty(), "the index lists no tensors");
        let mut shards = BTreeMap::<_, Vec<_>>::new();
        for (tensor, shard) in weight_map {
            shards.entry(shard).or_default().push(tensor);
        }
        shards.into_iter().map(|(shard, tensors)| Ok((beside(index, &shard)?, tensors))).collect()
    };
    Result::with_context(read(), || index.display().to_string())
}

/// The path of a file that `owner` refers to, which must exist and lie in or under its folder.
pub(crate) fn beside(owner: &Path, name: &str) -> Result<PathBuf> {
    let mut parts = Path::new(name).components();
    let inside = parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(inside, "it refers to {name}, which is outside its folder");
    let path = owner.with_file_name(name);
    ensure!(path.is_file(), "{name} is missing");
    Ok(path)
}
