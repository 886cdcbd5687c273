//! The index of a sharded checkpoint, such as `model.safetensors.index.json`.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use crate::error::{Context, Result, ensure};
use crate::json::{self, ByTensor};
use crate::limits::Limit;
use crate::open::read_whole;

#[derive(Deserialize)]
struct Index {
    weight_map: ByTensor<String>,
}

/// Each shard, with the tensors that the index places in it.
pub(crate) fn shards(index: &Path) -> Result<BTreeMap<PathBuf, Vec<String>>> {
    let read = || {
        let index_bytes = read_whole(index, Limit::INDEX)?;
        let Index { weight_map: ByTensor(weight_map) } =
            json::parse(&index_bytes).at(|| "cannot be read as a checkpoint's index")?;
        ensure!(!weight_map.is_empty(), "the index lists no tensors");
        let mut shards = BTreeMap::<_, Vec<_>>::new();
        for (tensor, shard) in weight_map {
            shards.entry(shard).or_default().push(tensor);
        }
        shards.into_iter().map(|(shard, tensors)| Ok((beside(index, &shard)?, tensors))).collect()
    };
    Result::at(read(), || index.display())
}

/// The path of a file that `owner` refers to, which must exist and lie in or under its folder.
fn beside(owner: &Path, name: &str) -> Result<PathBuf> {
    let mut parts = Path::new(name).components();
    let inside = parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(inside, "it refers to {name}, which is outside its folder");
    let path = owner.with_file_name(name);
    ensure!(path.is_file(), "{name} is missing");
    Ok(path)
}
