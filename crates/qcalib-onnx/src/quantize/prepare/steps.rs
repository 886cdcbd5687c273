//! The order of the preparing passes.

use qcalib_plan::Runtime;

use super::fold_affine::fold_affine;
use super::loop_weights::read_loop_weights_directly;
use super::spatial_means::pool_spatial_means;
use super::unique_names::make_names_unique;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::forms::Dialect;
use crate::graph::{Index, Kept, rewrite};
use crate::model::Model;
use crate::passes::{flattened, fold_constants, raise_opset};
use crate::proto::{GraphProto, ModelProto, NodeProto};
use crate::quantize::halves::widen;
use crate::quantize::prepared::Prepared;
use crate::rules::rule_for;

/// The name and the operator of every node, those of functions and subgraphs too.
///
/// # Errors
/// If a function is not valid.
pub fn node_labels(model: &Model) -> Result<Vec<String>> {
    let proto = with_unique_names(model)?;
    let labels = proto.main().all_nodes().flat_map(|node| [node.label(), node.op_type()]);
    Ok(labels.map(String::from).collect())
}

/// Folds constants and normalisations, raises the opset, and finds the sites. `keep` says whether a
/// node's name or operator is to be left in float.
///
/// # Errors
/// If the model is not valid, or is quantized already.
pub fn prepare(
    model: &Model,
    runtime: Runtime,
    has_blocks: bool,
    keep: &dyn Fn(&str) -> bool,
) -> Result<Prepared> {
    let _span = tracing::info_span!("prepare").entered();
    ensure!(
        !model.is_quantized() && !has_stored_codes(model.proto().main()),
        "the model is already quantized: start from the float model"
    );
    let mut proto = with_unique_names(model)?;
    let nodes = proto.main().all_nodes().filter(|node| keep(node.label()) || keep(node.op_type()));
    let kept: Kept = nodes.flat_map(NodeProto::outputs).map(String::from).collect();

    let dialect = Dialect::new(runtime, has_blocks, proto.opset().unwrap_or_default());
    raise_opset(&mut proto, dialect.opset)?;
    fold_constants(&mut proto, &|_| false)?;
    if proto.main().all_nodes().any(|node| node.is("Loop") || node.is("Scan")) {
        read_loop_weights_directly(proto.main_mut())?;
        fold_constants(&mut proto, &|_| false)?;
    }
    let was_half = has_half_weights(proto.main());
    if was_half {
        widen(&mut proto)?;
    }
    simplify(proto.main_mut(), &kept)?;
    fold_constants(&mut proto, &|_| false)?;
    fold_affine(proto.main_mut(), &kept)?;
    pool_spatial_means(proto.main_mut(), &kept)?;
    Prepared::new(Model::new(proto, model.files().into()), kept, dialect, was_half)
}

/// Without functions, in order, and with one tensor to a name.
fn with_unique_names(model: &Model) -> Result<ModelProto> {
    let mut proto = flattened(model.proto())?;
    make_names_unique(proto.main_mut());
    Ok(proto)
}

/// Lets each rule replace its nodes by simpler ones.
fn simplify(graph: &mut GraphProto, kept: &Kept) -> Result<()> {
    let before = graph.clone();
    let index = Index::of(&before, kept);
    rewrite(graph, &mut |editor, _, node| {
        let rule = rule_for(&node).filter(|_| !index.is_kept(&node));
        if !rule.is_some_and(|rule| (rule.simplify)(editor, &node, &index)) {
            editor.push(node);
        }
        Ok(())
    })
}

/// Whether a node that has a rule reads a stored `f16` matrix.
fn has_half_weights(graph: &GraphProto) -> bool {
    let kept = Kept::new();
    let index = Index::of(graph, &kept);
    let nodes = index.nodes.iter().filter(|node| rule_for(node).is_some());
    let mut stored =
        nodes.flat_map(|node| &node.input).filter_map(|name| index.stored.get(&**name));
    stored.any(|tensor| tensor.element() == Element::F16 && tensor.dims.len() > 1)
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
