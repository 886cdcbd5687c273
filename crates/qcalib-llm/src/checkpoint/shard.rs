//! Lays out the safetensors files. Each tensor gets its own place, so several can be written at once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use qcalib_io::safetensors_header;
use serde_json::json;

use super::layers::Source;
use super::stored::{INDEX, SINGLE};
use super::weights::{Format, Part};
use crate::error::{Context, Result, ensure};

/// Where a checkpoint is written.
#[derive(Clone, Copy, Debug)]
pub struct Folder<'a> {
    /// Where its files go.
    pub now: &'a Path,
    /// Where they will be in the end, which is what messages say.
    pub later: &'a Path,
}

impl Folder<'_> {
    fn cannot_write(self, name: &Path) -> String {
        format!("cannot write {}", self.later.join(name).display())
    }

    pub(super) fn write(self, name: &str, bytes: &[u8]) -> Result<()> {
        fs::write(self.now.join(name), bytes).at(|| self.cannot_write(name.as_ref()))
    }
}

/// Where one source's tensors go.
pub(super) struct Place<'a> {
    folder: Folder<'a>,
    shard: PathBuf,
    /// The next byte of each of its parts.
    offsets: Vec<u64>,
    file: Option<File>,
}

impl Place<'_> {
    /// Appends bytes to one of the source's [parts](Format::parts), if it has so many.
    pub(super) fn put(&mut self, part: usize, bytes: &[u8]) -> Result<()> {
        let Some(offset) = self.offsets.get_mut(part) else { return Ok(()) };
        let mut write = || {
            let file = match &mut self.file {
                Some(file) => file,
                closed => closed
                    .insert(File::options().write(true).open(self.folder.now.join(&self.shard))?),
            };
            file.seek(SeekFrom::Start(*offset))?;
            file.write_all(bytes)
        };
        write().at(|| self.folder.cannot_write(&self.shard))?;
        *offset += bytes.len() as u64;
        Ok(())
    }
}

pub(super) struct Shards<'a> {
    /// One for each source.
    pub(super) places: Vec<Place<'a>>,
    pub(super) data_bytes: u64,
}

/// One tensor of the output.
struct Entry {
    name: String,
    part: Part,
    source: usize,
    /// Among the source's parts.
    index: usize,
}

impl<'a> Shards<'a> {
    /// Writes the header of a shard for each of the input's `files`, and their index.
    pub(super) fn create(
        folder: Folder<'a>,
        files: &[&Path],
        sources: &[Source],
        format: Format,
    ) -> Result<Self> {
        let place = |_| Place { folder, shard: PathBuf::new(), offsets: Vec::new(), file: None };
        let mut shards = Self { places: sources.iter().map(place).collect(), data_bytes: 0 };
        let mut weight_map = BTreeMap::new();
        for (number, &file) in (1..).zip(files) {
            let shard = match files.len() {
                1 => SINGLE.into(),
                count => format!("model-{number:05}-of-{count:05}.safetensors"),
            };
            let entries = entries(sources, file, format);
            for Entry { name, .. } in &entries {
                let is_free = weight_map.insert(name.clone(), shard.clone()).is_none();
                ensure!(
                    is_free,
                    "{}: quantizing adds {name}, and that name is taken",
                    file.display()
                );
            }
            shards.add(folder, &shard, &entries)?;
        }
        if files.len() > 1 {
            let index =
                json!({"metadata": {"total_size": shards.data_bytes}, "weight_map": weight_map});
            folder.write(INDEX, format!("{index:#}\n").as_bytes())?;
        }
        Ok(shards)
    }

    fn add(&mut self, folder: Folder, shard: &str, entries: &[Entry]) -> Result<()> {
        let listed =
            entries.iter().map(|Entry { name, part, .. }| (&**name, part.element, &*part.shape));
        let header = safetensors_header(listed, &BTreeMap::from([("format".into(), "pt".into())]))?;
        let mut end = header.len() as u64;
        for Entry { part, source, index, .. } in entries {
            let place = &mut self.places[*source];
            place.shard = shard.into();
            place.offsets.resize(place.offsets.len().max(index + 1), 0);
            place.offsets[*index] = end;
            end += part.shape.iter().product::<usize>() as u64 * part.element.bits() as u64 / 8;
        }
        self.data_bytes += end - header.len() as u64;
        folder.write(shard, &header)
    }
}

/// What the sources from one file become. The widest elements come first, which keeps all aligned.
fn entries(sources: &[Source], file: &Path, format: Format) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (source, own) in sources.iter().enumerate().filter(|(_, own)| &**own.array().file() == file)
    {
        let parts = match own {
            Source::Quantized(layer) => format.parts(layer),
            Source::Copied(array) => {
                vec![Part { suffix: "", element: array.element(), shape: array.shape().into() }]
            }
        };
        for (index, part) in parts.into_iter().enumerate() {
            entries.push(Entry {
                name: format!("{}{}", own.name(), part.suffix),
                part,
                source,
                index,
            });
        }
    }
    entries.sort_by_key(|entry| Reverse(entry.part.element.bits()));
    entries
}
