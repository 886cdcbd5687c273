//! Spells a mean over an image as `GlobalAveragePool`, which has an integer kernel and suits the
//! layouts of convolutions. Exporters write the squeeze of squeeze-and-excitation as `ReduceMean`.

use crate::element::Element;
use crate::error::Result;
use crate::graph::{Elements, Index, Kept, Ranks, rewrite};
use crate::proto::{GraphProto, NodeProto};

/// Of [batch, channels, height, width].
const RANK: i64 = 4;

pub(super) fn pool_spatial_means(graph: &mut GraphProto, kept: &Kept) -> Result<()> {
    let has = |operator| graph.all_nodes().any(|node| node.is(operator));
    if !has("Conv") || !has("ReduceMean") {
        return Ok(());
    }
    let before = graph.clone();
    let (index, ranks) = (Index::of(&before, kept), Ranks::of(&before));
    let elements = Elements::of(&before);
    let is_image = |name: &str| {
        ranks.get(name) == Some(RANK as usize) && elements.get(name) == Some(Element::F32)
    };
    rewrite(graph, &mut |editor, _, node| {
        let is_pool = node.is("ReduceMean")
            && !index.is_kept(&node)
            && node.input_at(0).is_some_and(is_image)
            && node.int("keepdims") != Some(0)
            && axes(&node, &index) == Some(vec![2, 3]);
        match node.output_at(0).filter(|_| is_pool) {
            Some(output) => {
                editor.push(NodeProto::new("GlobalAveragePool", &[&node.input[0]], &[output]));
                editor.name_last_after(&node);
            }
            None => editor.push(node),
        }
        Ok(())
    })
}

/// In order, and none negative.
fn axes(node: &NodeProto, index: &Index) -> Option<Vec<i64>> {
    let mut axes = index.reduced_axes(node)?;
    axes.iter_mut().for_each(|axis| *axis = axis.rem_euclid(RANK));
    axes.sort_unstable();
    Some(axes)
}
