//! The order of the preparing passes.

use std::collections::HashMap;

use super::fold_affine::fold_affine;
use super::plain_gemm::plain_gemm;
use super::widen::widen;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::model::Model;
use crate::passes::{fold_constants, inline_functions, raise_opset};
use crate::proto::{GraphProto, NodeProto};
use crate::quantize::find;
use crate::quantize::flow::Kept;
use crate::quantize::network::Network;
use crate::quantize::plan::Runtime;

/// The first opset with a scale for each channel.
const PER_AXIS_OPSET: i64 = 13;
/// The first with a scale for each block, and with 4-bit types.
const BLOCKED_OPSET: i64 = 21;

/// The name and the operator of every node, those of functions and subgraphs too.
///
/// # Errors
/// If a function is not valid.
pub fn node_labels(model: &Model) -> Result<Vec<String>> {
    let mut proto = model.proto().clone();
    inline_functions(&mut proto)?;
    let labels = proto.main().all_nodes().flat_map(|node| [node.label(), node.op_type()]);
    Ok(labels.map(String::from).collect())
}

/// Folds constants and normalisations, raises the opset, and finds the layers. `keep` says whether
/// a node's name or operator is to be left in float.
///
/// # Errors
/// If the model is not valid, or is quantized already.
pub fn prepare(
    model: &Model,
    runtime: Runtime,
    has_blocks: bool,
    keep: &dyn Fn(&str) -> bool,
) -> Result<Network> {
    let _span = tracing::info_span!("prepare").entered();
    let mut proto = model.proto().clone();
    ensure!(
        !model.is_quantized() && !has_stored_codes(proto.main()),
        "the model is already quantized: start from the float model"
    );
    inline_functions(&mut proto)?;
    proto.main_mut().sort()?;
    let nodes = proto.main().all_nodes().filter(|node| keep(node.label()) || keep(node.op_type()));
    let kept: Kept = nodes.flat_map(NodeProto::outputs).map(String::from).collect();

    let needs_blocks = has_blocks && runtime != Runtime::OnnxRuntime;
    raise_opset(&mut proto, if needs_blocks { BLOCKED_OPSET } else { PER_AXIS_OPSET })?;
    fold_constants(&mut proto, &|_| false)?;
    let layers = find::layers(proto.main(), &Kept::new())?;
    let was_half = layers.iter().any(|layer| layer.weights.element() == Element::F16);
    drop(layers);
    if was_half {
        widen(&mut proto)?;
    }
    plain_gemm(proto.main_mut(), &kept);
    fold_affine(proto.main_mut(), &kept);

    let layers = find::layers(proto.main(), &kept)?;
    let model = Model::new(proto, model.files().into());
    Ok(Network { model, layers, runtime, shapes: HashMap::new(), kept, was_half })
}

/// Whether 8-bit matrices are cast to float, which is how weights alone are quantized.
fn has_stored_codes(graph: &GraphProto) -> bool {
    let readers = graph.readers();
    let read_by = |name: &str, operator: &'static str| {
        let nodes = readers.get(name).into_iter().flatten().map(|&index| &graph.node[index]);
        nodes.filter(move |node| node.is(operator)).flat_map(NodeProto::outputs)
    };
    graph.initializer.iter().any(|tensor| {
        let mut rows = read_by(tensor.name(), "Gather").chain([tensor.name()]);
        tensor.element() == Element::I8
            && tensor.dims.len() > 1
            && rows.any(|rows| read_by(rows, "Cast").any(|x| read_by(x, "Mul").next().is_some()))
    })
}
