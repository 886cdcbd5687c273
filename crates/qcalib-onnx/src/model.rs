//! A whole model in memory.

use std::collections::HashSet;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::Message;

use crate::error::{Error, Result};
use crate::file;
use crate::graph::constant_value;
use crate::port::Port;
use crate::proto::{ModelProto, NodeProto};
use crate::tensor::Tensor;

/// An ONNX model with all of its weights. Clones and sessions share them.
#[derive(Clone)]
pub struct Model(Arc<Contents>);

struct Contents {
    proto: ModelProto,
    files: Vec<PathBuf>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

impl Model {
    /// The most that protobuf allows in one file. A larger model needs external data.
    pub const MAX_FILE_BYTES: u64 = i32::MAX as u64;

    /// Reads a model, and any external weights in or under its folder.
    ///
    /// # Errors
    /// If a file is missing or damaged, or the format is newer than this crate.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let _span = tracing::info_span!("read the model").entered();
        let mut proto = file::read(path)?;
        let mut files = file::load_external(&mut proto, Some(path))?;
        files.insert(0, path.into());
        Ok(Self::new(proto, files))
    }

    /// Decodes a model that has no external weights.
    ///
    /// # Errors
    /// If it has any, is damaged, or its format is newer than this crate.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut proto = file::decode(bytes, bytes.len())?;
        file::load_external(&mut proto, None)?;
        Ok(Self::new(proto, Vec::new()))
    }

    /// How many bytes [`Self::write`] gives.
    pub fn byte_len(&self) -> u64 {
        self.proto().encoded_len() as u64
    }

    /// Writes the model as one file.
    ///
    /// # Errors
    /// If it is over [`Self::MAX_FILE_BYTES`], or the writer fails.
    pub fn write(&self, writer: impl Write) -> Result<()> {
        write_within_limit(self.proto().clone(), writer)
    }

    /// Writes the larger tensors to `data` and the rest to `writer`. `location` is the name that
    /// the data's file will have, relative to the model's folder.
    ///
    /// # Errors
    /// If a tensor is damaged, or a writer fails.
    pub fn write_with_external_data(
        &self,
        writer: impl Write,
        data: impl Write,
        location: &str,
    ) -> Result<()> {
        let mut proto = self.proto().clone();
        file::write_external(&mut proto, data, location)?;
        write_within_limit(proto, writer)
    }

    /// The file that it was read from, then those of its external weights.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    /// What must be fed. Weights that the model also lists as inputs are not among them.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What the model gives.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// The outputs of the main graph's nodes, in order, but for those of `Constant` nodes.
    pub fn tensors(&self) -> impl Iterator<Item = &str> {
        computed(self.proto().main().node.iter())
    }

    /// The tensors that are computed inside `If`, `Loop` and `Scan`. No session can give them.
    pub fn nested_tensors(&self) -> impl Iterator<Item = &str> {
        let nested = self.proto().main().graphs().into_iter().skip(1);
        computed(nested.flat_map(|graph| &graph.node))
    }

    /// The float outputs of the main graph's `Constant` nodes, with their values.
    pub fn float_constants(&self) -> impl Iterator<Item = Result<(&str, Tensor)>> {
        self.proto().main().node.iter().filter_map(|node| {
            let value = constant_value(node).filter(|value| value.element().is_float())?;
            Some(value.to_tensor().map(|tensor| (node.output[0].as_str(), tensor)))
        })
    }

    /// Whether it has Q/DQ pairs or other quantized operators, in subgraphs and functions too.
    pub fn is_quantized(&self) -> bool {
        let proto = self.proto();
        let functions = proto.functions.iter().flat_map(|function| &function.node);
        proto.main().all_nodes().chain(functions).any(|node| {
            let marks = ["Quantize", "Dequantize", "QLinear", "Integer", "NBits", "Bnb4", "QGemm"];
            let is_known = node.is_standard() || node.domain() == "com.microsoft";
            is_known && marks.iter().any(|mark| node.op_type().contains(mark))
        })
    }

    /// The outputs of `ZipMap` nodes, which are no tensors, and which no runner has to make.
    pub(crate) fn maps(&self) -> HashSet<&str> {
        let nodes = self.proto().main().node.iter().filter(|node| node.op_type() == "ZipMap");
        nodes.flat_map(NodeProto::outputs).collect()
    }

    /// `proto` has a graph, and holds all of its weights.
    pub(crate) fn new(proto: ModelProto, files: Vec<PathBuf>) -> Self {
        let graph = proto.main();
        let stored: HashSet<_> = graph.stored().collect();
        let inputs = graph.input.iter().filter(|input| !stored.contains(input.name()));
        let inputs = inputs.map(Port::new).collect();
        let outputs = graph.output.iter().map(Port::new).collect();
        Self(Arc::new(Contents { proto, files, inputs, outputs }))
    }

    /// A clone of this shares the weights that are stored as bytes.
    pub(crate) fn proto(&self) -> &ModelProto {
        &self.0.proto
    }
}

fn computed<'a>(nodes: impl Iterator<Item = &'a NodeProto>) -> impl Iterator<Item = &'a str> {
    nodes.filter(|node| !node.is("Constant")).flat_map(NodeProto::outputs)
}

fn write_within_limit(proto: ModelProto, writer: impl Write) -> Result<()> {
    let (len, most) = (proto.encoded_len() as u64, Model::MAX_FILE_BYTES);
    if len > most {
        return Err(Error::Limit(format!(
            "{len} bytes, over the limit of {most} for one ONNX file"
        )));
    }
    Ok(file::write(proto, writer)?)
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Contents { files, inputs, outputs, .. } = &*self.0;
        let mut fields = f.debug_struct("Model");
        fields.field("files", files).field("inputs", inputs).field("outputs", outputs);
        fields.finish_non_exhaustive()
    }
}
