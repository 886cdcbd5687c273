//! Builds the limits into a graph, for a runner that cannot be told about them.
//!
//! A guard is a `Gather` from a list of one, whose index stays 0 while the limit holds. Past it,
//! the runner fails and names that node.

use super::rewrite::{Rewrite, rewrite_nodes};
use crate::element::Element;
use crate::error::{Error, Result, describe};
use crate::graph::Names;
use crate::proto::{GraphProto, NodeProto};
use crate::tensor::Tensor;

/// The name of each guard's node, with the refusal that its failure stands for.
#[derive(Default)]
pub(crate) struct Guards(Vec<(String, String)>);

impl Guards {
    /// Bounds the steps of each `Loop`, and the size of each `ConstantOfShape` and `Expand`.
    pub(crate) fn add(graph: &mut GraphProto, memory: u64, loop_steps: u64) -> Result<Self> {
        let mut guards = Self::default();
        rewrite_nodes(graph, &mut Names::of(graph), &mut |mut node, out| {
            match (node.standard_op(), node.input.len()) {
                ("Loop", _) => guards.bound_steps(&mut node, loop_steps, out),
                ("ConstantOfShape", 1) | ("Expand", 2) => guards.bound_size(&mut node, memory, out),
                _ => {}
            }
            out.keep(node);
            Ok(())
        })?;
        Ok(guards)
    }

    /// The limit that a runner's message is about, if any.
    pub(crate) fn explain(&self, message: &str) -> Option<Error> {
        let (_, refusal) = self.0.iter().find(|(name, _)| message.contains(name))?;
        Some(Error::Limit(refusal.clone()))
    }

    /// A node that gives `value` while `index` is 0.
    fn guard(
        &mut self,
        node: &NodeProto,
        refusal: &Error,
        value: &Tensor,
        index: &str,
        out: &mut Rewrite,
    ) -> NodeProto {
        let name = format!("<guard {}>", self.0.len());
        self.0.push((name.clone(), format!("{}: {refusal}", describe(node))));
        let (list, output) = (out.constant("guard", value), out.fresh("guarded"));
        NodeProto { name: Some(name), ..NodeProto::new("Gather", &[&list, index], &[&output]) }
    }

    fn bound_steps(&mut self, node: &mut NodeProto, limit: u64, out: &mut Rewrite) {
        let most = out.constant(
            "limit",
            &Tensor::wrapping(Element::I64, &[], [limit.clamp(1, i64::MAX as u64) as i64]),
        );
        let (index, goes_on) = (out.fresh("excess"), out.fresh("condition"));
        let yes = Tensor::wrapping(Element::Bool, &[1], [1]);
        let guard = self.guard(node, &Error::too_many_steps(limit), &yes, &index, out);
        let Some(body) = node.subgraphs_mut().next() else { return };
        let (Some(step), Some(condition)) = (body.input.first(), body.output.first_mut()) else {
            return;
        };
        let both = NodeProto::new("And", &[condition.name(), &guard.output[0]], &[&goes_on]);
        body.node.extend([NodeProto::new("Div", &[step.name(), &most], &[&index]), guard, both]);
        condition.name = Some(goes_on);
    }

    fn bound_size(&mut self, node: &mut NodeProto, limit: u64, out: &mut Rewrite) {
        let last = node.input.len() - 1;
        let [most, one] = [(limit / 4 + 1) as f32, 1.0]
            .map(|value| out.constant("limit", &Tensor::new(Element::F32, &[], vec![value])));
        let extents = out.cast(&node.input[last], Element::F32);
        let count = out.add(NodeProto::new("ReduceProd", &[&extents], &[]).with("keepdims", 0));
        let share = out.apply("Div", &[&count, &most]);
        let share = out.apply("Min", &[&share, &one]);
        let index = out.cast(&share, Element::I64);
        let guard = self.guard(
            node,
            &Error::too_much_memory("its result", limit),
            &Tensor::list(&[0]),
            &index,
            out,
        );
        let zero = guard.output[0].clone();
        out.keep(guard);
        node.input[last] = out.apply("Add", &[&node.input[last], &zero]);
    }
}
