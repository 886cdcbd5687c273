//! A model that is ready to compute some of its tensors.

use std::collections::HashSet;
use std::fmt;

#[cfg(feature = "builtin")]
use super::builtin::Builtin;
use super::engine::{Engine, Visitor};
#[cfg(feature = "onnxruntime")]
use super::onnxruntime::OnnxRuntime;
use super::options::{RunOptions, Runner};
use crate::element::Element;
use crate::error::{Error, Result, contain, describe, ensure};
use crate::model::Model;
use crate::passes::{fix_random_draws, inline_within};
use crate::port::Port;
use crate::proto::{ModelProto, NodeProto, ValueInfoProto};
use crate::tensor::Tensor;

/// A model that is loaded for running.
///
/// Several threads may run one session at once, and each gets the bits that it would get alone.
/// Random nodes give the same draws in every run.
pub struct Session {
    engine: Box<dyn Engine>,
    inputs: Vec<Port>,
    wanted: usize,
}

impl Session {
    /// Loads the nodes and weights that the `wanted` tensors need, and no others. Any tensor of the
    /// main graph may be wanted: an input, a weight, or a node's output.
    ///
    /// # Errors
    /// If a name is unknown, or the model is not valid, is past a limit, or has a node that the
    /// runner cannot compute.
    pub fn new(model: &Model, wanted: &[impl AsRef<str>], options: &RunOptions) -> Result<Self> {
        let wanted = Vec::from_iter(wanted.iter().map(AsRef::as_ref));
        contain(|| Self::load(model, &wanted, options))
    }

    fn load(model: &Model, wanted: &[&str], options: &RunOptions) -> Result<Self> {
        let _span = tracing::debug_span!("load the model").entered();
        let (proto, inputs) = (needed_part(model, wanted, options)?, model.inputs());
        let engine = engine(proto, inputs, options)?;
        Ok(Self { engine, inputs: inputs.into(), wanted: wanted.len() })
    }

    /// The wanted tensors, in their order. `inputs` are in the order of [`Model::inputs`].
    ///
    /// # Errors
    /// If an input does not suit its port, a node fails, or the run is past a limit.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut outputs = vec![Tensor::undefined(); self.wanted];
        self.run_with(inputs, &mut |index, tensor| {
            outputs[index] = tensor;
            outputs[index].byte_len() as u64
        })?;
        Ok(outputs)
    }

    /// Hands each wanted tensor to `visit`, with its index among them. The built-in runner does so
    /// as soon as it is computed, and so holds only the tensors that later nodes read.
    ///
    /// # Errors
    /// As for [`Self::run`]. Some tensors may have been handed over by then.
    pub fn run_each(
        &self,
        inputs: &[Tensor],
        mut visit: impl FnMut(usize, Tensor) + Send,
    ) -> Result<()> {
        self.run_with(inputs, &mut |index, tensor| {
            visit(index, tensor);
            0
        })
    }

    fn run_with(&self, inputs: &[Tensor], visit: &mut Visitor) -> Result<()> {
        let _span = tracing::debug_span!("run the model").entered();
        let (expected, found) = (self.inputs.len(), inputs.len());
        ensure!(expected == found, "expected {expected} inputs, found {found}");
        let inputs = self.inputs.iter().zip(inputs).map(|(port, tensor)| fitted(port, tensor));
        self.engine.run(inputs.collect::<Result<_>>()?, visit)
    }
}

#[allow(unused_variables, reason = "a build may have no runner")]
fn engine(proto: ModelProto, inputs: &[Port], options: &RunOptions) -> Result<Box<dyn Engine>> {
    match options.runner {
        #[cfg(feature = "builtin")]
        Runner::Builtin => Ok(Box::new(Builtin::new(proto, inputs, options)?)),
        #[cfg(not(feature = "builtin"))]
        Runner::Builtin => Err(Error::NoRunner("builtin")),
        #[cfg(feature = "onnxruntime")]
        Runner::OnnxRuntime => Ok(Box::new(OnnxRuntime::new(proto, inputs, options)?)),
        #[cfg(not(feature = "onnxruntime"))]
        Runner::OnnxRuntime => Err(Error::NoRunner("onnxruntime")),
    }
}

/// The model without functions or chance, in order, and with the wanted tensors as its outputs.
fn needed_part(model: &Model, wanted: &[&str], options: &RunOptions) -> Result<ModelProto> {
    let mut proto = model.proto().clone();
    proto.training_info.clear();
    inline_within(&mut proto, options.limits.nesting)?;
    let graph = proto.main_mut();
    graph.sort()?;
    let defined: HashSet<_> = graph.defined().collect();
    for name in wanted {
        ensure!(defined.contains(name), "the model has no tensor {name}");
    }
    graph.output = wanted.iter().map(|name| ValueInfoProto::named(name)).collect();
    graph.prune();
    graph.all_nodes().try_for_each(refuse_private)?;
    fix_random_draws(&mut proto)?;
    Ok(proto)
}

fn refuse_private(node: &NodeProto) -> Result<()> {
    let (domain, public) = (node.domain(), ["ai.onnx", "com.microsoft", "com.ms.internal"]);
    if node.is_standard() || public.iter().any(|start| domain.starts_with(start)) {
        return Ok(());
    }
    Err(Error::Private { node: describe(node), domain: domain.into() })
}

/// The tensor in its port's type.
fn fitted(port: &Port, tensor: &Tensor) -> Result<Tensor> {
    let (Port { name, element, .. }, found) = (port, tensor.shape());
    let expected = port.shape.as_deref().unwrap_or_default();
    ensure!(
        port.takes_shape(found),
        "wrong shape for the input {name}: expected {expected:?}, found {found:?}"
    );
    match tensor.element {
        own if own == *element || *element == Element::Undefined => Ok(tensor.clone()),
        own if own.is_float() && element.is_float() => {
            Ok(Tensor { element: *element, ..tensor.clone() })
        }
        own if own.is_integer() && element.is_integer() => {
            let narrowed = Tensor::from_integers(*element, found, tensor.integers()?.into());
            narrowed.map_err(|error| Error::Invalid(format!("the input {name}: {error}")))
        }
        own => Err(Error::Invalid(format!(
            "wrong type for the input {name}: expected {element}, found {own}"
        ))),
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Session").field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
