//! Has the body of a `Loop` or `Scan` read weights directly, where it takes them as a state that it
//! hands on unchanged. Only then are they seen to be weights.

use std::collections::HashMap;

use crate::error::Result;
use crate::graph::{Index, Kept, rename, rewrite};
use crate::proto::{GraphProto, NodeProto};

/// Where the states of a node begin.
#[derive(Default)]
struct States {
    /// Among the inputs, of the node and of its body alike.
    first_input: usize,
    /// Among the body's outputs. The node's own begin at 0.
    first_output: usize,
    count: usize,
}

impl States {
    fn of(node: &NodeProto) -> Option<Self> {
        let inputs = node.input.len();
        match node.standard_op() {
            "Loop" => Some(Self { first_input: 2, first_output: 1, count: inputs.checked_sub(2)? }),
            "Scan" => {
                let scanned = usize::try_from(node.int("num_scan_inputs")?).ok()?;
                Some(Self { first_input: 0, first_output: 0, count: inputs.checked_sub(scanned)? })
            }
            _ => None,
        }
    }
}

pub(super) fn read_loop_weights_directly(graph: &mut GraphProto) -> Result<()> {
    let (before, kept) = (graph.clone(), Kept::new());
    let index = Index::of(&before, &kept);
    rewrite(graph, &mut |editor, _, mut node| {
        let states = States::of(&node).unwrap_or_default();
        for state in (0..states.count).rev() {
            let is_weights = index.weight_shape(&node, states.first_input + state).is_some();
            // The node must give this state as an output, and keep some output without it.
            if !is_weights
                || node.output.len() <= state.max(1)
                || !drop_from_body(&mut node, &states, state)
            {
                continue;
            }
            let weights = node.input.remove(states.first_input + state);
            let last_value = node.output.remove(state);
            if !index.readers(&last_value).is_empty() || index.is_output(&last_value) {
                editor.push(NodeProto::new("Identity", &[&weights], &[&last_value]));
            }
        }
        editor.push(node);
        Ok(())
    })
}

/// Returns false, and does nothing, if the body changes the state.
fn drop_from_body(node: &mut NodeProto, states: &States, state: usize) -> bool {
    let (input, output) = (states.first_input + state, states.first_output + state);
    let weights = node.input[input].clone();
    let Some(body) = node.subgraphs_mut().next() else { return false };
    let (Some(taken), Some(given)) = (body.input.get(input), body.output.get(output)) else {
        return false;
    };
    let (taken, given) = (taken.name(), given.name());
    let hands_on =
        |node: &NodeProto| node.is("Identity") && node.input == [taken] && node.output == [given];
    let is_unchanged = taken == given || body.node.iter().any(hands_on);
    let is_another_output =
        body.output.iter().enumerate().any(|(at, other)| at != output && other.name() == taken);
    if !is_unchanged || is_another_output {
        return false;
    }
    let names = HashMap::from([(taken.to_owned(), weights)]);
    body.input.remove(input);
    body.output.remove(output);
    rename(&mut body.node, &names);
    body.prune();
    true
}
