//! A model in one GGUF file, or split over several.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use qcalib::Cpu;

use super::header::{Header, MAGIC, Tensor};
use super::metadata::Metadata;
use crate::error::{Context, Result, bail, ensure};

const PARTS: &str = "split.count";
const PART: &str = "split.no";
const TENSORS: &str = "split.tensors.count";
pub(super) const SPLIT_KEYS: [&str; 3] = [PARTS, PART, TENSORS];

/// Whether a path is named as a GGUF file, or leads to a file that starts as one.
pub fn is_gguf(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"))
        || path.is_file() && read().is_ok() && start == MAGIC
}

/// An open model. It holds its metadata, and reads tensors on demand.
///
/// It displays as its first file.
pub struct Gguf {
    pub(super) metadata: Metadata,
    /// Each with the index of its part.
    tensors: BTreeMap<String, (Tensor, usize)>,
    parts: Vec<Part>,
}

struct Part {
    path: PathBuf,
    file: Mutex<File>,
}

impl Part {
    fn open(path: &Path) -> Result<(Self, Header)> {
        let (file, ..) = qcalib_io::open(path).at(|| path.display())?;
        Self::read(file, path)
    }

    fn read(mut file: File, path: &Path) -> Result<(Self, Header)> {
        let mut read = || {
            let len = file.seek(SeekFrom::End(0))?;
            file.rewind()?;
            Header::read(BufReader::new(&file), len)
        };
        let header = read().at(|| path.display())?;
        Ok((Self { path: path.into(), file: Mutex::new(file) }, header))
    }
}

impl Gguf {
    /// Opens a file, and the others if it is any part of a split model.
    ///
    /// # Errors
    /// If one is missing, damaged or cut short.
    pub fn open(path: &Path) -> Result<Self> {
        let given = Part::open(path)?;
        let count = given.1.metadata.count(PARTS).at(|| path.display())?.unwrap_or(1);
        if count <= 1 {
            return Self::of_parts(vec![given]);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let ending = format!("-of-{count:05}.gguf");
        let Some((stem, _)) = name.strip_suffix(&ending).and_then(|rest| rest.rsplit_once('-'))
        else {
            bail!(
                "{}: it is one of {count} parts, whose names must end like -00001{ending}",
                path.display()
            )
        };
        let open = |index: u64| {
            let path = path.with_file_name(format!("{stem}-{:05}{ending}", index + 1));
            let (part, header) =
                Part::open(&path).at(|| format!("part {} of {count}", index + 1))?;
            let place = [PART, PARTS].map(|key| header.metadata.count(key).ok().flatten());
            let is_in_place = place == [Some(index), Some(count)];
            ensure!(is_in_place, "{}: it is not part {} of {count}", path.display(), index + 1);
            Ok((part, header))
        };
        Self::of_parts((0..count).map(open).collect::<Result<_>>()?)
    }

    /// Reads a whole model from a file that is open. Messages call it `path`.
    ///
    /// # Errors
    /// If it is damaged.
    pub fn from_file(file: File, path: &Path) -> Result<Self> {
        Self::of_parts(vec![Part::read(file, path)?])
    }

    fn of_parts(parts: Vec<(Part, Header)>) -> Result<Self> {
        let (parts, mut headers): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut tensors = BTreeMap::new();
        for (index, header) in headers.iter_mut().enumerate() {
            for tensor in header.tensors.drain(..) {
                if let Some((twin, _)) = tensors.insert(tensor.name.clone(), (tensor, index)) {
                    bail!("{}: tensor {} is there twice", parts[index].path.display(), twin.name);
                }
            }
        }
        let model = Self { metadata: headers.swap_remove(0).metadata, tensors, parts };
        let found = model.tensors.len() as u64;
        let wanted = model.metadata.count(TENSORS).at(|| &model)?.filter(|_| model.parts.len() > 1);
        let wanted = wanted.unwrap_or(found);
        ensure!(
            wanted == found,
            "{model}: its parts should have {wanted} tensors, but have {found}"
        );
        Ok(model)
    }

    /// The files that it is read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.parts.iter().map(|part| &*part.path)
    }

    /// In the order of their names.
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.values().map(|(tensor, _)| tensor)
    }

    pub(super) fn tensor(&self, name: &str) -> Option<&Tensor> {
        self.tensors.get(name).map(|(tensor, _)| tensor)
    }

    /// As the start of a message.
    pub(super) fn place(&self, name: &str) -> String {
        format!("{}: tensor {name}", self.parts[self.tensors[name].1].path.display())
    }

    /// Those of some of a tensor's values, which are whole blocks.
    pub(super) fn bytes(&self, name: &str, values: Range<usize>) -> Result<Vec<u8>> {
        let (tensor, part) = &self.tensors[name];
        let mut bytes = vec![0; tensor.kind.bytes_for(values.len()) as usize];
        let mut file = self.parts[*part].file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = SeekFrom::Start(tensor.start + tensor.kind.bytes_for(values.start));
        file.seek(start).and_then(|_| file.read_exact(&mut bytes)).at(|| self.place(name))?;
        Ok(bytes)
    }

    /// The same values as floats.
    pub(super) fn floats(&self, cpu: Cpu, name: &str, values: Range<usize>) -> Result<Vec<f32>> {
        let bytes = self.bytes(name, values)?;
        self.tensors[name].0.kind.decode(cpu, &bytes).at(|| self.place(name))
    }
}

impl fmt::Display for Gguf {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.parts[0].path.display().fmt(f)
    }
}

impl fmt::Debug for Gguf {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}: {} tensors", self.tensors.len())
    }
}
