//! The threads and the memory that a node may use.

use std::panic;
use std::sync::{Arc, Mutex, PoisonError};

use qkernels::Cpu;
use rten::ThreadPool;

use crate::error::{Error, Result};
use crate::tensor::element_count;

/// Pools of one size, one for each run that is under way.
#[derive(Debug)]
pub(crate) struct Threads {
    count: usize,
    idle: Mutex<Vec<Arc<ThreadPool>>>,
}

impl Threads {
    pub(crate) fn new(count: usize) -> Self {
        Self { count: count.max(1), idle: Mutex::default() }
    }

    /// Runs `work` in a pool that nothing else is using.
    pub(crate) fn run<T: Send>(
        &self,
        memory: u64,
        work: impl FnOnce(Machine) -> Result<T> + Send,
    ) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let pool =
            idle().pop().unwrap_or_else(|| Arc::new(ThreadPool::with_num_threads(self.count)));
        // A rayon worker that waits on another pool takes up other jobs of its own, and so would
        // start any number of runs at once. One that waits on a plain thread does not.
        let outcome = std::thread::scope(|scope| {
            let run = || pool.run(|| work(Machine { pool: &pool, limit: memory, held: 0 }));
            std::thread::Builder::new().spawn_scoped(scope, run).map(|thread| thread.join())
        });
        idle().push(pool);
        outcome?.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    /// The pool that this thread belongs to.
    pub(crate) pool: &'a Arc<ThreadPool>,
    pub(crate) limit: u64,
    /// The bytes of the values that are alive.
    pub(crate) held: u64,
}

impl Machine<'_> {
    /// For `qkernels`, which then shares the pool's threads.
    pub(crate) fn cpu(&self) -> Cpu {
        Cpu::detect().parallel()
    }

    /// Whether what is held is within the limit.
    pub(crate) fn check(&self) -> Result<()> {
        if self.held > self.limit {
            Err(Error::too_much_memory("its result", self.limit))
        } else {
            Ok(())
        }
    }

    /// The number of elements in `shape`, if there is memory for them at `width` bytes each.
    pub(crate) fn reserve(&self, shape: &[usize], width: usize) -> Result<usize> {
        const WORTH_PROBING: u128 = 1 << 28;
        let count = element_count(shape);
        let bytes = count.unwrap_or(usize::MAX) as u128 * width as u128;
        let Self { limit, held, .. } = *self;
        let Some(count) = count.filter(|_| bytes + u128::from(held) <= limit.into()) else {
            return Err(Error::too_much_memory(&format!("a tensor of shape {shape:?}"), limit));
        };
        // An allocation that fails later would abort the process.
        if bytes >= WORTH_PROBING && Vec::<u8>::new().try_reserve_exact(bytes as usize).is_err() {
            return Err(Error::Limit(format!("the system cannot give {bytes} bytes of memory")));
        }
        Ok(count)
    }
}
