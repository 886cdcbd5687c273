//! One run of a plan, with its branches and loops, within the limits.

use super::engine::Visitor;
use super::plan::{Action, Block, Plan, Source};
use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::ops::{Machine, Value, concat, position, slice_axis};
use crate::proto::NodeProto;
use crate::tensor::Tensor;

pub(super) fn execute(
    plan: &Plan,
    inputs: Vec<Tensor>,
    machine: Machine,
    step_limit: u64,
    visit: &mut Visitor,
) -> Result<()> {
    let slots = vec![Value::Absent; plan.slots];
    let mut run = Run { slots, machine, steps: 0, step_limit, visit };
    run.block(&plan.main, inputs.into_iter().map(Value::from).collect()).map(drop)
}

struct Run<'a, 'b> {
    slots: Vec<Value>,
    machine: Machine<'a>,
    /// Of all loops so far, so that nested ones cannot multiply the limit.
    steps: u64,
    step_limit: u64,
    visit: &'a mut Visitor<'b>,
}

impl Run<'_, '_> {
    fn replace(&mut self, slot: usize, value: Value) -> Value {
        self.machine.held += value.byte_len();
        let old = std::mem::replace(&mut self.slots[slot], value);
        self.machine.held -= old.byte_len();
        old
    }

    fn fetch(&mut self, sources: &[Source]) -> Vec<Value> {
        let values = sources.iter().map(|source| match source {
            Source::Constant(value) => value.clone(),
            Source::Slot(slot) => self.slots[*slot].clone(),
            Source::LastOf(slot) => self.replace(*slot, Value::Absent),
        });
        values.collect()
    }

    fn block(&mut self, block: &Block, inputs: Vec<Value>) -> Result<Vec<Value>> {
        let (expected, found) = (block.inputs.len(), inputs.len());
        ensure!(expected == found, "its subgraph takes {expected} inputs, and is given {found}");
        block.inputs.iter().zip(inputs).for_each(|(&slot, value)| drop(self.replace(slot, value)));
        for step in &block.steps {
            let mut inputs = self.fetch(&step.inputs);
            let (node, outputs) = match &step.action {
                Action::Emit(index) => {
                    let tensor =
                        inputs.remove(0).into_tensor().unwrap_or_else(|_| Tensor::undefined());
                    self.machine.held += (self.visit)(*index, tensor);
                    continue;
                }
                Action::Compute(operator) => (operator.node(), operator.run(inputs, self.machine)?),
                Action::Control(node, blocks) => {
                    (&**node, self.control(node, blocks, inputs).map_err(|error| error.at(node))?)
                }
            };
            step.release.iter().for_each(|&slot| drop(self.replace(slot, Value::Absent)));
            for (slot, value) in step.outputs.iter().zip(outputs) {
                slot.map(|slot| self.replace(slot, value));
            }
            // A result that is no larger than its inputs is made without asking first.
            self.machine.check().map_err(|error| error.at(node))?;
        }
        Ok(self.fetch(&block.outputs))
    }

    fn control(
        &mut self,
        node: &NodeProto,
        blocks: &[Block],
        mut inputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let outputs = match node.op_type() {
            "If" => {
                let condition = inputs.pop().unwrap_or_default().into_tensor()?.integer()?;
                self.block(&blocks[usize::from(condition == 0)], Vec::new())?
            }
            "Loop" => self.repeat(node, &blocks[0], inputs)?,
            _ => self.scan(node, &blocks[0], inputs)?,
        };
        let (expected, found) = (node.output.len(), outputs.len());
        ensure!(expected <= found, "it has {expected} outputs, and its subgraph gives {found}");
        Ok(outputs)
    }

    /// Runs a body once. Keeps its last outputs in `stacks`, and returns the others.
    fn turn(
        &mut self,
        body: &Block,
        inputs: Vec<Value>,
        stacks: &mut [Vec<Tensor>],
    ) -> Result<Vec<Value>> {
        self.steps += 1;
        if self.steps > self.step_limit {
            return Err(Error::too_many_steps(self.step_limit));
        }
        let mut outputs = self.block(body, inputs)?;
        for (stack, value) in stacks.iter_mut().rev().zip(std::iter::from_fn(|| outputs.pop())) {
            self.machine.held += value.byte_len();
            stack.push(value.into_tensor()?);
        }
        self.machine.check().map(|()| outputs)
    }

    fn stack(&mut self, node: &NodeProto, parts: &[Tensor], axis: i64) -> Result<Value> {
        if parts.is_empty() {
            return Err(Error::unsupported(node, "a scan output of no steps"));
        }
        let stacked = concat(self.machine, parts, axis, true)?;
        self.machine.held -= stacked.byte_len() as u64;
        Ok(stacked.into())
    }

    fn repeat(
        &mut self,
        node: &NodeProto,
        body: &Block,
        mut inputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        ensure!(
            inputs.len() >= 2 && body.outputs.len() + 1 >= inputs.len(),
            "it has too few inputs, or its body too few outputs"
        );
        let mut carried = inputs.split_off(2);
        let given = |index: usize| inputs[index].tensor().map(Tensor::integer).transpose();
        let (trips, mut condition) = (given(0)?.unwrap_or(i64::MAX), given(1)?.unwrap_or(1));
        let mut stacks = vec![Vec::new(); body.outputs.len() - 1 - carried.len()];
        for trip in 0..trips {
            if condition == 0 {
                break;
            }
            let state = [(Element::I64, trip), (Element::Bool, 1)]
                .map(|(element, value)| Tensor::wrapping(element, &[], [value]).into());
            carried = self.turn(body, state.into_iter().chain(carried).collect(), &mut stacks)?;
            condition = carried.remove(0).into_tensor()?.integer()?;
        }
        for (parts, name) in
            stacks.iter().zip(node.output.clone().split_off(carried.len().min(node.output.len())))
        {
            carried.push(if name.is_empty() && parts.is_empty() {
                Value::Absent
            } else {
                self.stack(node, parts, 0)?
            });
        }
        Ok(carried)
    }

    fn scan(
        &mut self,
        node: &NodeProto,
        body: &Block,
        mut carried: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let listed =
            |name, index: usize| node.ints(name).and_then(|list| list.get(index)).map_or(0, |&v| v);
        let count = node.int("num_scan_inputs").unwrap_or(0) as usize;
        let suits =
            (1..=carried.len()).contains(&count) && body.outputs.len() >= carried.len() - count;
        ensure!(suits, "num_scan_inputs does not suit its inputs and its body");
        let mut scanned = Vec::new();
        for (index, value) in carried.split_off(carried.len() - count).into_iter().enumerate() {
            let x = value.into_tensor()?;
            let axis = position(listed("scan_input_axes", index), x.shape.len())?;
            scanned.push((x.shape[axis], x, axis, listed("scan_input_directions", index) != 0));
        }
        let (len, mut stacks) =
            (scanned[0].0, vec![Vec::new(); body.outputs.len() - carried.len()]);
        ensure!(scanned.iter().all(|each| each.0 == len), "its scan inputs differ in length");
        for at in 0..len {
            carried.extend(scanned.iter().map(|&(_, ref x, axis, is_reversed)| {
                let mut part = slice_axis(x, axis, if is_reversed { len - 1 - at } else { at }, 1);
                part.shape.remove(axis);
                part.into()
            }));
            carried = self.turn(body, carried, &mut stacks)?;
        }
        for (index, parts) in stacks.iter_mut().enumerate() {
            if listed("scan_output_directions", index) != 0 {
                parts.reverse();
            }
            carried.push(self.stack(node, parts, listed("scan_output_axes", index))?);
        }
        Ok(carried)
    }
}
