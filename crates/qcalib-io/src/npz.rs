//! NumPy's `.npz` archives.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use zip::ZipArchive;

use crate::array::Storage;
use crate::contents::Contents;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::limits::Limit;
use crate::member::{Member, OpenOnUse, explain};
use crate::npy;

/// Deflate codes at most 258 bytes in two bits.
const GREATEST_DEFLATE_RATIO: u64 = 1032;

pub(crate) fn contents(path: &Arc<Path>, file_len: u64) -> Result<Contents> {
    let mut archive = ZipArchive::new(OpenOnUse::new(path))
        .map_err(Error::invalid)
        .at(|| "truncated, or not a zip archive")?;
    Limit::TENSORS.check(archive.len())?;
    let names = archive.file_names().map(|name| Ok(name.map_err(Error::invalid)?.into_owned()));
    let names: Vec<String> = names.collect::<Result<_>>()?;
    if names.iter().any(|name| name.rsplit('/').next() == Some("data.pkl")) {
        bail!("this is a PyTorch pickle, which is never loaded: save it as safetensors");
    }
    ensure!(!archive.has_duplicate_names(), "two arrays have the same name");

    let closed = archive.clone();
    let mut contents = Contents::default();
    let mut packed_len = 0_u64;
    for (index, member) in names.into_iter().enumerate() {
        // Folders, and what macOS adds to an archive.
        if member.ends_with('/') || member.starts_with("__MACOSX/") {
            continue;
        }
        let name = member.strip_suffix(".npy").unwrap_or(&member);
        let mut add = || {
            // NumPy goes by a member's first bytes, not by its name.
            let mut start = Vec::new();
            let stream = archive.by_index(index).map_err(Error::invalid)?;
            stream.take(npy::MAGIC.len() as u64).read_to_end(&mut start).map_err(explain)?;
            if start != npy::MAGIC {
                contents.unreadable.push((member.clone(), "is not a NumPy array"));
                return Ok(());
            }
            let mut stream = archive.by_index(index).map_err(Error::invalid)?;
            let (len, packed) = (stream.size(), stream.compressed_size());
            Limit::INFLATED.check(len)?;
            // Summed, so that members which overlap cannot multiply the work.
            packed_len = packed_len.saturating_add(packed);
            ensure!(
                packed_len <= file_len && len / GREATEST_DEFLATE_RATIO <= packed,
                "corrupt: it claims {len} bytes, more than the archive can hold"
            );
            npy::add_array(&mut contents, path, name.into(), &mut stream, len, |header_len| {
                Storage::Zipped(Member { archive: closed.clone(), index, header_len })
            })
        };
        add().at(|| format!("tensor {name}"))?;
    }
    let mut names = HashSet::new();
    let twin = contents.arrays.iter().find(|array| !names.insert(array.name()));
    ensure!(twin.is_none(), "two arrays have the same name");
    Ok(contents)
}
