//! The built-in runner: normalises a model, plans it, and steps through the plan.

use super::engine::{Engine, Visitor};
use super::execute::execute;
use super::options::{Limits, RunOptions};
use super::plan::Plan;
use super::planner::plan;
use crate::error::Result;
use crate::ops::Threads;
use crate::passes::{LATEST_OPSET, decompose, raise_opset, unfuse};
use crate::port::Port;
use crate::proto::ModelProto;
use crate::tensor::Tensor;

pub(super) struct Builtin {
    plan: Plan,
    threads: Threads,
    limits: Limits,
}

impl Builtin {
    pub(super) fn new(
        mut model: ModelProto,
        inputs: &[Port],
        options: &RunOptions,
    ) -> Result<Self> {
        raise_opset(&mut model, LATEST_OPSET)?;
        unfuse(model.main_mut())?;
        decompose(model.main_mut())?;
        let (threads, limits) = (Threads::new(options.threads), options.limits);
        let plan = threads.run(limits.memory, |machine| plan(model.main(), inputs, machine))?;
        Ok(Self { plan, threads, limits })
    }
}

impl Engine for Builtin {
    fn run(&self, inputs: Vec<Tensor>, visit: &mut Visitor) -> Result<()> {
        let Limits { memory, loop_steps, .. } = self.limits;
        self.threads.run(memory, |machine| execute(&self.plan, inputs, machine, loop_steps, visit))
    }
}
