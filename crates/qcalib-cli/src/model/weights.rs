//! Takes a parsed model's weights out of its graph and hands them to the runtime as buffers.
//!
//! The file is thus parsed once and its weights are in memory once. It also lets external weights
//! have any file name, and no offset or length, as ONNX allows and the runtime's loader does not.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rten::ModelOptions;
use rten_onnx::onnx::{DataLocation, GraphProto, StringStringEntryProto, TensorProto};

use crate::input::{beside, first_bytes};

pub(super) struct Weights<'a> {
    model: &'a Path,
    options: &'a mut ModelOptions,
    buffers: usize,
    files: BTreeSet<PathBuf>,
}

impl<'a> Weights<'a> {
    /// Returns the model's path, followed by those of the files that held weights.
    pub(super) fn hand_over(
        model: &'a Path,
        graph: &mut GraphProto,
        options: &'a mut ModelOptions,
    ) -> Result<Vec<PathBuf>> {
        let mut weights = Self { model, options, buffers: 0, files: BTreeSet::new() };
        weights.visit(graph)?;
        Ok([model.into()].into_iter().chain(weights.files).collect())
    }

    fn visit(&mut self, graph: &mut GraphProto) -> Result<()> {
        for tensor in &mut graph.initializer {
            self.inline(tensor)?;
            self.detach(tensor);
        }
        for attribute in graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
            attribute.t.iter_mut().try_for_each(|tensor| self.inline(tensor))?;
            attribute.g.iter_mut().try_for_each(|graph| self.visit(graph))?;
        }
        Ok(())
    }

    /// Reads the tensor's bytes into it, if they are in another file.
    fn inline(&mut self, tensor: &mut TensorProto) -> Result<()> {
        if tensor.data_location.take() == Some(DataLocation::EXTERNAL) {
            let name = tensor.name.as_deref().unwrap_or_default();
            let bytes = self.read(&tensor.external_data);
            let bytes = bytes.with_context(|| format!("the external weights of {name}"))?;
            tensor.raw_data = Some(RefCell::new(bytes));
            tensor.external_data.clear();
        }
        Ok(())
    }

    fn read(&mut self, entries: &[StringStringEntryProto]) -> Result<Vec<u8>> {
        let field =
            |key| entries.iter().find(|entry| entry.key.as_deref() == Some(key))?.value.as_deref();
        let number = |key| field(key).map(str::parse::<u64>).transpose().context("a bad position");
        let location = field("location").context("no file is named")?;
        let path = beside(self.model, location)?;
        let mut file = File::open(&path).context(location.to_owned())?;
        let (file_len, offset) = (file.metadata()?.len(), number("offset")?.unwrap_or(0));
        let len = number("length")?.unwrap_or(file_len.saturating_sub(offset));
        if offset.saturating_add(len) > file_len {
            first_bytes(&mut file).context(location.to_owned())?;
        }
        ensure!(
            offset.saturating_add(len) <= file_len,
            "{location} is truncated: expected {len} bytes at {offset}, found {file_len} in all"
        );
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len.try_into()?)?;
        file.seek(SeekFrom::Start(offset))?;
        file.take(len).read_to_end(&mut bytes)?;
        self.files.insert(path);
        Ok(bytes)
    }

    fn detach(&mut self, tensor: &mut TensorProto) {
        let Some(bytes) = tensor.raw_data.take_if(|bytes| !bytes.get_mut().is_empty()) else {
            return;
        };
        let (bytes, location) = (bytes.into_inner(), format!("{}.data", self.buffers));
        self.buffers += 1;
        let len = bytes.len().to_string();
        let entries = [("location", location.as_str()), ("offset", "0"), ("length", &len)];
        tensor.data_location = Some(DataLocation::EXTERNAL);
        tensor.external_data = Vec::from(entries.map(|(key, value)| StringStringEntryProto {
            key: Some(key.into()),
            value: Some(value.into()),
        }));
        self.options.external_data(&location, bytes);
    }
}
