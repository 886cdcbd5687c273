//! Who a job runs for: its back end, its progress and its threads.

use qcalib::Cpu;
use rayon::prelude::*;

use crate::error::Result;

/// Hears how planning is going, from any thread, and can stop it. `()` hears nothing.
#[allow(unused_variables)]
pub trait Supervisor: Sync {
    /// The back end for the arithmetic, which changes no result.
    fn cpu(&self) -> Cpu {
        Cpu::detect()
    }

    /// A stage of `steps` steps begins. Stages do not overlap.
    fn start(&self, stage: &str, steps: usize) {}

    /// The stage is now at this part of its work.
    fn describe(&self, part: &str) {}

    /// That many more steps are done.
    ///
    /// # Errors
    /// To cancel the job.
    fn advance(&self, steps: usize) -> Result<()> {
        Ok(())
    }

    /// The stage is over.
    fn finish(&self) {}

    /// Something that was left out.
    fn note(&self, message: &str) {}
}

impl Supervisor for () {}

/// A stage of a job, which is over when this is dropped.
#[allow(missing_debug_implementations)]
pub struct Stage<'a>(&'a dyn Supervisor);

impl<'a> Stage<'a> {
    /// Tells the supervisor that it has begun.
    pub fn start(supervisor: &'a dyn Supervisor, doing: &str, steps: usize) -> Self {
        supervisor.start(doing, steps);
        Self(supervisor)
    }

    /// That many more steps are done.
    ///
    /// # Errors
    /// If the job was cancelled.
    pub fn advance(&self, steps: usize) -> Result<()> {
        self.0.advance(steps)
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.0.finish();
    }
}

/// Maps items of very unequal cost on all threads of the current pool.
///
/// # Errors
/// The first in order, not in time, so that the threads' timing does not show.
pub fn try_map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    map: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let mut slots = Vec::from_iter(items.into_iter().map(|item| (Some(item), None)));
    let map = &map;
    let mut tasks = Vec::from_iter(slots.iter_mut().map(|(item, outcome)| {
        Box::new(move || *outcome = item.take().map(map)) as Box<dyn FnMut() + Send>
    }));
    run_all(&mut tasks);
    drop(tasks);
    slots.into_iter().filter_map(|(_, outcome)| outcome).collect()
}

/// Not generic, so that rayon's machinery is compiled once and not for each caller.
fn run_all(tasks: &mut [Box<dyn FnMut() + Send + '_>]) {
    tasks.par_iter_mut().with_max_len(1).for_each(|task| task());
}
