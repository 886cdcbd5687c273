//! Tells whether an output's rows are scores, so that their top-1 means something.

use std::collections::HashMap;

use qcalib_plan::fidelity::View;

use crate::proto::{GraphProto, NodeProto};

/// A last axis this long is a language model's vocabulary.
const VOCABULARY: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    /// An embedding, a map, a signal, a cache or a single number.
    Values,
    Scores,
    /// Scores for tokens, before their softmax.
    Logits,
}

/// From some of an output's float values, and the graph that makes it.
pub(super) fn meaning(graph: &GraphProto, output: &str, samples: &[View]) -> Meaning {
    let Some(width) = samples.first().map(View::width) else { return Meaning::Values };
    let has_rows = samples.iter().all(|sample| sample.shape.len() <= 3 && sample.width() == width);
    if !has_rows || width < 2 || is_features(graph, output) {
        return Meaning::Values;
    }
    // What has been through a softmax has no negative value.
    let is_signed = samples.iter().flat_map(|sample| sample.values).any(|&x| x < 0.0);
    if width >= VOCABULARY && is_signed { Meaning::Logits } else { Meaning::Scores }
}

/// Whether it comes from a normalisation, a recurrent layer or a convolution's positions, with
/// nothing after that but moving, scaling and activations.
fn is_features(graph: &GraphProto, output: &str) -> bool {
    let producers: HashMap<&str, &NodeProto> =
        graph.node.iter().flat_map(|node| node.outputs().map(move |name| (name, node))).collect();
    let computed =
        |name: &String| producers.get(&**name).copied().filter(|node| !node.is("Constant"));
    let mut node = producers.get(output).copied();
    while let Some(maker) = node {
        let mut makers = maker.input.iter().filter_map(computed);
        node = match maker.op_type() {
            "LSTM" | "GRU" | "RNN" | "ConvTranspose" => return true,
            operator if operator.ends_with("Normalization") && operator != "BatchNormalization" => {
                return true;
            }
            // A normalisation that is spelled out divides by a root or a norm.
            "Div"
                if maker.input.get(1).and_then(computed).is_some_and(|by| !by.is("ReduceSum")) =>
            {
                return true;
            }
            "Add" | "Mul" if makers.clone().count() > 1 => None,
            "Add" | "Mul" | "Cast" | "Gather" | "Identity" | "Reshape" | "Slice" | "Squeeze"
            | "Tanh" | "Unsqueeze" => makers.next(),
            _ => None,
        };
    }
    false
}
