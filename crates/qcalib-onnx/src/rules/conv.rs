//! `Conv`, whose weights are [outputs, channels of a group, filter…].
//!
//! In integers it stays a `Conv`, between the Q/DQ pairs that the links between layers get.

use std::sync::Arc;

use qcalib_plan::{Kind, Slide};

use super::rule::{Bias, Claim, Rule, with_restored_weights};
use crate::error::Result;
use crate::forms::{Planned, write_bias};
use crate::graph::{Editor, Index};
use crate::proto::NodeProto;
use crate::window::Window;

pub(super) const RULE: Rule = Rule { operators: &["Conv"], claims, write, ..Rule::DEFAULT };

fn claims(node: &NodeProto, index: &Index) -> Vec<Claim> {
    let Some(shape) = index.weight_shape(node, 1).filter(|shape| shape.len() > 2) else {
        return Vec::new();
    };
    let filter = Filter { node: node.clone(), extents: shape[2..].into() };
    let groups = node.int("group").unwrap_or(1);
    vec![Claim {
        groups,
        bias: Bias::Input(2),
        ..Claim::new(Kind::Convolution(Arc::new(filter)), 1, 0)
    }]
}

pub(super) fn write(editor: &mut Editor, mut node: NodeProto, sites: &[Planned]) -> Result<()> {
    write_bias(editor, &mut node, sites[0]);
    with_restored_weights(editor, node, sites)
}

#[derive(Debug)]
struct Filter {
    node: NodeProto,
    extents: Vec<usize>,
}

impl qcalib_plan::Window for Filter {
    fn slides(&self, extents: &[usize]) -> Option<Vec<Slide>> {
        let window = Window::new(&self.node, extents, &self.extents).ok()?;
        let slides = window.axes.iter().map(|axis| Slide {
            taps: axis.kernel as usize,
            stride: axis.stride as usize,
            dilation: axis.dilation as usize,
            padding: axis.pads[0] as usize,
            outputs: axis.output as usize,
        });
        Some(slides.collect())
    }
}
