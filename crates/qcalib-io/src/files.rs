//! Expands files, folders and indexes into a list of tensor files.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use crate::contents::Contents;
use crate::error::{Context, Result, bail, ensure};
use crate::format::Format;
use crate::index;
use crate::names::{listed, natural_key, spelled};
use crate::open::has_extension;

/// The tensor files that some paths stand for. It displays as those paths.
#[derive(Clone, Debug, Default)]
pub struct Files {
    paths: Vec<Arc<Path>>,
    strays: BTreeMap<String, String>,
    description: String,
    indexes: Vec<PathBuf>,
    /// The tensors that an index places in each shard.
    promised: BTreeMap<PathBuf, Vec<String>>,
}

impl Files {
    /// Each input is a file, a checkpoint's index, or a folder of those.
    pub fn find(inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let description = listed(inputs.iter().map(|input| input.as_ref().display()));
        let mut files = Self { description, ..Self::default() };
        for input in inputs.iter().map(AsRef::as_ref) {
            let kind = input.metadata().at(|| input.display())?;
            if kind.is_dir() {
                files.add_folder(input)?;
            } else if !kind.is_file() {
                bail!("{}: a pipe or device cannot be read twice: use a file", input.display());
            } else if has_extension(input, "json") {
                files.add_index(input)?;
            } else {
                files.paths.push(input.into());
            }
        }
        files.paths.sort_by_cached_key(|path| natural_key(path.as_os_str().as_encoded_bytes()));
        // A shell's `checkpoint/*` names each shard and its index. Links count as files of their
        // own, so only the folder is resolved.
        let mut seen = HashSet::new();
        files.paths.retain(|path| {
            seen.insert((
                path.with_file_name(".").canonicalize().ok(),
                path.file_name().map(OsStr::to_owned),
            ))
        });
        Ok(files)
    }

    /// Each file once, in natural order, so that the order of the inputs changes nothing.
    pub fn paths(&self) -> &[Arc<Path>] {
        &self.paths
    }

    /// What else the folders hold, by file name, each with the reason why it is not read.
    pub fn strays(&self) -> &BTreeMap<String, String> {
        &self.strays
    }

    /// Every file that is read, indexes too, so that no output replaces one.
    pub fn all(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(|path| &**path).chain(self.indexes.iter().map(PathBuf::as_path))
    }

    /// Whether this is one `.npy` file, whose array has no name but the file's.
    pub fn is_lone_array(&self) -> bool {
        matches!(&self.paths[..], [path] if has_extension(path, "npy"))
    }

    /// Reads the header of one of the files.
    pub fn contents(&self, path: &Arc<Path>) -> Result<Contents> {
        let contents = Contents::read(path)?;
        if let Some(promised) = self.promised.get(&**path) {
            let held: HashSet<_> = contents.arrays.iter().map(|array| &array.name).collect();
            if let Some(name) = promised.iter().find(|name| !held.contains(name)) {
                bail!("{}: tensor {name} is in the index, but not in this shard", path.display());
            }
        }
        Ok(contents)
    }

    fn add_index(&mut self, path: &Path) -> Result<()> {
        let shards = index::shards(path)?;
        self.paths.extend(shards.keys().map(|shard| shard.as_path().into()));
        self.promised.extend(shards);
        self.indexes.push(path.into());
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let mut entries: Vec<_> = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .at(|| folder.display())?;
        entries.sort();
        let (indexes, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|path| {
            let name = file_name(path).to_lowercase();
            name.contains(".safetensors.index.") && name.ends_with(".json") && !is_hidden(path)
        });
        let before = self.paths.len();
        indexes.iter().try_for_each(|index| self.add_index(index))?;
        for path in &entries {
            let reason = match Format::by_extension(path) {
                _ if self.promised.contains_key(path) => continue,
                _ if is_hidden(path) => "is a hidden file",
                _ if path.is_dir() => "is a folder: name it to have it read",
                None => "is not a tensor file",
                Some(_) if !indexes.is_empty() => "is not in the checkpoint's index",
                Some(_) => {
                    ensure!(path.is_file(), "{}: a broken link, or not a file", path.display());
                    self.paths.push(path.as_path().into());
                    continue;
                }
            };
            self.strays.insert(file_name(path), reason.into());
        }
        if self.paths.len() == before {
            let found = listed(entries.iter().map(|path| file_name(path)));
            let hint = match entries.iter().any(|path| path.is_dir()) {
                true => format!(". To read its folders, give {}", folder.join("*").display()),
                false => String::new(),
            };
            bail!(
                "{}: no tensor files in the folder: expected .safetensors, .npy, .npz or .qcal, \
                 found {found}{hint}",
                folder.display()
            );
        }
        Ok(())
    }
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}

fn file_name(path: &Path) -> String {
    spelled(path.file_name().unwrap_or_default())
}

fn is_hidden(path: &Path) -> bool {
    file_name(path).starts_with('.')
}
