//! Weights that are kept in files beside the model.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use prost::Message;
use prost::bytes::Bytes;

use super::read::stand_in;
use super::stream::read_bytes;
use crate::error::{Error, Result, ensure};
use crate::proto::{Entry, ModelProto, TensorProto};

const INLINE: i32 = 0;
const EXTERNAL: i32 = 1;
/// Smaller tensors stay in the model, where shape inference needs to see them.
const LEAST_BYTES: usize = 1024;
/// Runtimes map a weight that starts on a page, and copy one that does not.
const PAGE: usize = 4096;

/// Reads external weights into their tensors, and returns the files that held them. `path` is the
/// model's own, if it has one.
pub(crate) fn load_external(model: &mut ModelProto, path: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut loader = Loader { model: path, loaded: HashMap::new() };
    model.visit_tensors(&mut |tensor| {
        if tensor.data_location == Some(EXTERNAL) {
            let bytes = loader.load(&tensor.external_data).map_err(|cause| {
                Error::ExternalData { tensor: tensor.name().into(), cause: cause.to_string() }
            })?;
            (tensor.raw_data, tensor.data_location) = (Some(bytes), Some(INLINE));
            tensor.external_data.clear();
        }
        Ok(())
    })?;
    Ok(Vec::from_iter(BTreeSet::from_iter(loader.loaded.into_keys().map(|(path, ..)| path))))
}

struct Loader<'a> {
    model: Option<&'a Path>,
    /// By file, offset and length: tied weights may name the same bytes.
    loaded: HashMap<(PathBuf, u64, u64), Bytes>,
}

impl Loader<'_> {
    fn load(&mut self, entries: &[Entry]) -> Result<Bytes> {
        let field = |key| entries.iter().find(|entry| entry.key() == key).map(Entry::value);
        let number = |key| {
            let number = field(key).map(str::parse::<u64>).transpose();
            number.map_err(|_| Error::Invalid(format!("its {key} is not a number of bytes")))
        };
        let location = field("location").unwrap_or_default();
        let path = self.locate(location)?;
        let named = |error| Error::Invalid(format!("{location}: {error}"));
        let mut file = File::open(&path).map_err(named)?;
        let (file_len, offset) = (file.metadata()?.len(), number("offset")?.unwrap_or(0));
        let len = number("length")?.unwrap_or(file_len.saturating_sub(offset));
        if offset.saturating_add(len) > file_len {
            let mut start = Vec::new();
            file.take(32).read_to_end(&mut start)?;
            let sizes = format!("expected {len} bytes at {offset}, found {file_len} in all");
            let cause = stand_in(&start).unwrap_or(&sizes);
            return Err(Error::Invalid(format!("{location} is truncated: {cause}")));
        }
        let place = (path, offset, len);
        if !self.loaded.contains_key(&place) {
            file.seek(SeekFrom::Start(offset))?;
            let bytes = read_bytes(file, len.try_into().unwrap_or(usize::MAX)).map_err(named)?;
            self.loaded.insert(place.clone(), bytes);
        }
        Ok(self.loaded[&place].clone())
    }

    fn locate(&self, location: &str) -> Result<PathBuf> {
        ensure!(!location.is_empty(), "no file is named");
        ensure!(is_inside(location), "it refers to {location}, which is outside its folder");
        let path = self.model.map(|model| model.with_file_name(location)).ok_or_else(|| {
            Error::Invalid(format!("they are in {location}, so read the model from its path"))
        })?;
        ensure!(path.is_file(), "{location} is missing");
        Ok(path)
    }
}

fn is_inside(location: &str) -> bool {
    Path::new(location)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Moves the larger tensors of `model` to `data`, which will be found as `location`.
pub(crate) fn write_external(
    model: &mut ModelProto,
    mut data: impl Write,
    location: &str,
) -> Result<()> {
    ensure!(is_inside(location), "{location} is outside the model's folder");
    let mut end = 0usize;
    model.visit_tensors(&mut |tensor| {
        if tensor.encoded_len() < LEAST_BYTES || tensor.element().bits() == 0 {
            return Ok(());
        }
        let bytes = tensor.bytes()?;
        let offset = end.next_multiple_of(if bytes.len() < 16 * PAGE { 64 } else { PAGE });
        data.write_all(&[0; PAGE][..offset - end])?;
        data.write_all(&bytes)?;
        end = offset + bytes.len();
        let entries = [
            ("location", location.into()),
            ("offset", offset.to_string()),
            ("length", bytes.len().to_string()),
        ];
        let entries =
            entries.map(|(key, value)| Entry { key: Some(key.into()), value: Some(value) });
        let TensorProto { name, dims, data_type, segment, doc_string, metadata_props, .. } =
            std::mem::take(tensor);
        *tensor = TensorProto {
            name,
            dims,
            data_type,
            segment,
            doc_string,
            metadata_props,
            external_data: entries.into(),
            data_location: Some(EXTERNAL),
            ..TensorProto::default()
        };
        Ok(())
    })?;
    Ok(data.flush()?)
}
