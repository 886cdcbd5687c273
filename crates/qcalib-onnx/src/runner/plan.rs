//! A graph as a list of steps over numbered slots.

use std::collections::HashSet;

use crate::ops::{Operator, Value};
use crate::proto::NodeProto;

pub(super) struct Plan {
    pub(super) main: Block,
    /// How many there are in all blocks together.
    pub(super) slots: usize,
}

/// One graph or subgraph.
pub(super) struct Block {
    pub(super) inputs: Vec<usize>,
    pub(super) steps: Vec<Step>,
    pub(super) outputs: Vec<Source>,
    /// The slots of the blocks around it that it reads.
    captures: Vec<usize>,
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) inputs: Vec<Source>,
    /// `None` for an output that nothing reads.
    pub(super) outputs: Vec<Option<usize>>,
    /// Slots that the step's subgraphs were the last to read.
    pub(super) release: Vec<usize>,
}

pub(super) enum Action {
    Compute(Box<Operator>),
    /// Hands its input to the caller, as the wanted tensor of this index.
    Emit(usize),
    /// `If`, with its two branches, or `Loop` or `Scan`, with its body. The node has no subgraphs.
    Control(Box<NodeProto>, Vec<Block>),
}

#[derive(Clone)]
pub(super) enum Source {
    Constant(Value),
    Slot(usize),
    /// The last read of a slot, which empties it.
    LastOf(usize),
}

impl Step {
    pub(super) fn new(action: Action, inputs: Vec<Source>, outputs: Vec<Option<usize>>) -> Self {
        Self { action, inputs, outputs, release: Vec::new() }
    }
}

impl Block {
    /// Marks where each value dies. Slots from `first` on are the block's own.
    pub(super) fn new(
        first: usize,
        inputs: Vec<usize>,
        mut steps: Vec<Step>,
        mut outputs: Vec<Source>,
    ) -> Self {
        let mut live = HashSet::new();
        let mark = |sources: &mut [Source], live: &mut HashSet<usize>| {
            for source in sources.iter_mut().rev() {
                if let Source::Slot(slot) = *source
                    && live.insert(slot)
                    && slot >= first
                {
                    *source = Source::LastOf(slot);
                }
            }
        };
        mark(&mut outputs, &mut live);
        for step in steps.iter_mut().rev() {
            step.outputs
                .iter_mut()
                .for_each(|slot| *slot = slot.filter(|slot| live.contains(slot)));
            if let Action::Control(_, blocks) = &step.action {
                let captures = blocks.iter().flat_map(|block| &block.captures).copied();
                step.release =
                    captures.filter(|&slot| live.insert(slot) && slot >= first).collect();
            }
            mark(&mut step.inputs, &mut live);
        }
        let captures = live.into_iter().filter(|&slot| slot < first).collect();
        Self { inputs, steps, outputs, captures }
    }
}
