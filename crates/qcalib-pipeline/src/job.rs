//! What every step of a job needs: a back end, and someone to tell.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use qcalib::Cpu;

use crate::error::{Error, Result};
use crate::text::listed;

/// Names of what was left out, each with the reason.
pub(crate) type Skipped = BTreeMap<String, String>;

/// Hears how a job is going, from any of its threads. By default, and for `()`, it does nothing.
///
/// Messages hold names from the input as they are, control characters included.
#[allow(unused_variables)]
pub trait Progress: Sync {
    /// A stage of `steps` steps begins. Stages do not overlap.
    fn start(&self, stage: &str, steps: u64) {}

    /// The stage is now at this part of its work, such as "block 3 of 32".
    fn describe(&self, part: &str) {}

    /// That many more steps are done.
    fn advance(&self, steps: u64) {}

    /// The stage is over, though maybe not all of its steps.
    fn finish(&self) {}

    /// Something that was left out or assumed.
    fn note(&self, message: &str) {}

    /// Reasons to distrust the result, the most serious first.
    fn warn(&self, messages: &[String]) {}

    /// Whether to work out warnings that the result would not hold anyway.
    fn wants_warnings(&self) -> bool {
        true
    }

    /// Asked after every step. If true, the job ends with [`Error::Cancelled`].
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}

/// How a job runs. Its threads are those of the current rayon pool, and change no result.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Without threads of its own: jobs spread whole tensors over the pool.
    pub(crate) cpu: Cpu,
    pub(crate) progress: &'a dyn Progress,
}

impl<'a> Job<'a> {
    /// A job on that back end, which tells `progress` how it is going.
    pub fn new(cpu: Cpu, progress: &'a dyn Progress) -> Self {
        Self { cpu, progress }
    }

    pub(crate) fn note(self, message: impl Display) {
        self.progress.note(&message.to_string());
    }

    pub(crate) fn warn(self, message: impl Display) {
        self.progress.warn(&[message.to_string()]);
    }

    /// Says what was left out, one note for each reason.
    pub(crate) fn tell(self, verb: &str, skipped: &Skipped) {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (name, reason) in skipped {
            by_reason.entry(reason).or_default().push(name);
        }
        for (reason, names) in by_reason {
            let each = if names.len() == 1 { "it" } else { "each" };
            self.note(format_args!("{verb} {}: {each} {reason}", listed(names)));
        }
    }

    pub(crate) fn stage(self, doing: &str, steps: u64) -> Stage<'a> {
        self.progress.start(doing, steps);
        Stage(self)
    }

    pub(crate) fn check_cancelled(self) -> Result<()> {
        if self.progress.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl Default for Job<'_> {
    /// On the best back end, and silent.
    fn default() -> Self {
        Self::new(Cpu::detect(), &())
    }
}

impl fmt::Debug for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Job").field("cpu", &self.cpu).finish_non_exhaustive()
    }
}

/// A stage of a job, which is over when this is dropped.
pub(crate) struct Stage<'a>(Job<'a>);

impl Stage<'_> {
    /// Fails if the job was cancelled.
    pub(crate) fn advance(&self, steps: usize) -> Result<()> {
        self.0.progress.advance(steps as u64);
        self.0.check_cancelled()
    }
}

impl Drop for Stage<'_> {
    fn drop(&mut self) {
        self.0.progress.finish();
    }
}
