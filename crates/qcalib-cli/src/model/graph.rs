//! Loads an ONNX file, and lists its inputs and the tensors that it computes.

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rten::{LoadErrorKind, Model, ModelOptions, NodeId};
use rten_onnx::onnx::{DataType, ModelProto, ValueInfoProto};

use super::weights::Weights;
use crate::contain::contain;
use crate::input::first_bytes;

pub(super) const DUMP_ROUTE: &str = "dump the activations with ONNX Runtime or PyTorch and \
                                     calibrate the dump, without --model (see docs/models.md)";
const NOT_ONNX: &str = "expected an ONNX model, but this is another kind of file, or truncated";

pub(super) struct Graph {
    pub(super) model: Model,
    pub(super) inputs: Vec<Port>,
    /// Every node's outputs, in order. Constants are weights, and are not among them.
    pub(super) outputs: Vec<(String, NodeId)>,
    /// The model's file, then those of its weights.
    pub(super) files: Vec<PathBuf>,
}

/// One input, as the model declares it.
pub(super) struct Port {
    pub(super) name: String,
    pub(super) id: NodeId,
    pub(super) element: DataType,
    /// `None` if even the rank is open.
    pub(super) shape: Option<Vec<Extent>>,
}

pub(super) enum Extent {
    Fixed(usize),
    Free(String),
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(extent) => extent.fmt(f),
            Self::Free(name) => f.write_str(name),
        }
    }
}

impl Graph {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let _span = tracing::info_span!("load the model").entered();
        ensure!(path.metadata()?.is_file(), "expected an ONNX model, but this is not a file");
        let mut file = File::open(path)?;
        first_bytes(&mut file)?;
        let mut proto =
            contain(|| ModelProto::parse_file(file)).context(NOT_ONNX)?.context(NOT_ONNX)?;
        let graph =
            proto.graph.as_mut().filter(|_| proto.ir_version.is_some()).context(NOT_ONNX)?;
        ensure!(!proto.opset_import.is_empty(), "{NOT_ONNX}: it names no operator set");

        let mut options = ModelOptions::with_all_ops();
        // Fusing operators would take away the tensors between them.
        options.enable_optimization(false);
        let files = Weights::hand_over(path, graph, &mut options)?;
        let model = contain(|| -> Result<_> { Ok(options.load(proto.write_buf()?)) })??;
        let model = model.map_err(|error| match error.kind() {
            LoadErrorKind::OperatorInvalid => {
                anyhow!("unsupported operator: {error}. Instead, {DUMP_ROUTE}")
            }
            _ => anyhow!("cannot load the model: {error}. Instead, {DUMP_ROUTE}"),
        })?;

        let graph = proto.graph.as_ref().context(NOT_ONNX)?;
        let nodes = graph.node.iter().filter(|node| node.op_type.as_deref() != Some("Constant"));
        let outputs = nodes.flat_map(|node| &node.output).filter(|name| !name.is_empty());
        let outputs = outputs.map(|name| Ok((name.clone(), model.node_id(name)?)));
        let outputs = outputs.collect::<Result<_>>()?;
        // Old models list their weights among the inputs too.
        let inputs = graph.input.iter().filter_map(|input| {
            let id = model.find_node(input.name.as_deref()?)?;
            model.input_ids().contains(&id).then(|| Port::new(input, id))
        });
        let inputs = inputs.collect::<Result<_>>()?;
        Ok(Self { model, inputs, outputs, files })
    }
}

impl Port {
    fn new(input: &ValueInfoProto, id: NodeId) -> Result<Self> {
        let name = input.name.clone().unwrap_or_default();
        let tensor = input.r#type.as_ref().and_then(|declared| declared.tensor_type.as_ref());
        let (element, shape) = (tensor.and_then(|tensor| Some((tensor.elem_type?, &tensor.shape))))
            .with_context(|| format!("the input {name} is not a tensor. Instead, {DUMP_ROUTE}"))?;
        let shape = shape.as_ref().map(|shape| {
            let extents = shape.dim.iter().map(|dim| match dim.dim_value.map(usize::try_from) {
                Some(Ok(extent)) => Extent::Fixed(extent),
                _ => Extent::Free(dim.dim_param.clone().unwrap_or_else(|| "?".into())),
            });
            extents.collect()
        });
        Ok(Self { name, id, element, shape })
    }
}
