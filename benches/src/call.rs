//! A prepared call, ours or a peer's, and how it is timed.

use std::fmt;
use std::hint::black_box;
use std::iter::repeat_n;
use std::time::{Duration, Instant};

use aligned_vec::AVec;
use anyhow::Result;
use num_traits::AsPrimitive;

use crate::case::ALIGNMENT;

/// A call with its inputs, tables and output buffer in place.
pub trait Call {
    /// Makes the call `count` times.
    fn run(&mut self, count: u64) -> Result<()>;

    /// The result so far. `f32` holds every code, index and count of a compared job exactly.
    fn output(&self) -> Result<Vec<f32>>;
}

/// A call that borrows its inputs for `'a`.
pub type BoxedCall<'a> = Box<dyn Call + 'a>;

struct Closures<S, R, O> {
    state: S,
    run: R,
    output: O,
}

impl<S, R, O> Call for Closures<S, R, O>
where
    R: FnMut(&mut S) -> Result<()>,
    O: Fn(&S) -> Result<Vec<f32>>,
{
    fn run(&mut self, count: u64) -> Result<()> {
        for _ in 0..count {
            black_box(&mut self.run)(black_box(&mut self.state))?;
        }
        Ok(())
    }

    fn output(&self) -> Result<Vec<f32>> {
        (self.output)(&self.state)
    }
}

/// A call that updates `state`, from which `output` reads the result off the clock.
pub fn updating<'a, S: 'a>(
    state: S,
    run: impl FnMut(&mut S) -> Result<()> + 'a,
    output: impl Fn(&S) -> Result<Vec<f32>> + 'a,
) -> BoxedCall<'a> {
    Box::new(Closures { state, run, output })
}

/// A call that writes `len` results.
pub fn writing<'a, T: AsPrimitive<f32> + Default>(
    len: usize,
    mut run: impl FnMut(&mut [T]) -> Result<()> + 'a,
) -> BoxedCall<'a> {
    updating(
        buffer(len, T::default()),
        move |out| run(out),
        |out| Ok(out.iter().map(|value| value.as_()).collect()),
    )
}

/// A call that returns `N` results.
pub fn returning<'a, T: AsPrimitive<f32> + Default, const N: usize>(
    mut run: impl FnMut() -> Result<[T; N]> + 'a,
) -> BoxedCall<'a> {
    writing(N, move |out| run().map(|values| out.copy_from_slice(&values)))
}

/// An aligned buffer of `len` copies of `value`.
pub fn buffer<T: Clone>(len: usize, value: T) -> AVec<T> {
    AVec::from_iter(ALIGNMENT, repeat_n(value, len))
}

/// How long a contender runs before the next one has its turn.
const TURN: Duration = Duration::from_millis(3);
/// Short calls are timed in batches of this length, far above the clock's cost.
const BATCH_NS: f64 = 50_000.0;
/// A turn has this many batches, as a large cache takes several passes to keep an input.
const LEAST_BATCHES: u32 = 8;
/// A turn of slow calls ends here, however few batches it had.
const LONGEST_TURN: Duration = Duration::from_millis(40);

/// Something that takes turns in a race.
pub trait Contender {
    /// Runs for one turn, and returns the best time so far in nanoseconds per call.
    fn turn(&mut self) -> Result<f64>;
}

/// A call in this process. `python/worker.py` times the Python peers in the same way.
pub struct Timed<'a> {
    call: BoxedCall<'a>,
    best: f64,
}

impl<'a> Timed<'a> {
    /// A contender that has had no turn yet.
    pub fn new(call: BoxedCall<'a>) -> Self {
        Self { call, best: f64::INFINITY }
    }

    /// Makes the call once, and returns its output.
    pub fn first_output(&mut self) -> Result<Vec<f32>> {
        self.call.run(1)?;
        self.call.output()
    }
}

impl Contender for Timed<'_> {
    fn turn(&mut self) -> Result<f64> {
        let turn = Instant::now();
        let mut batches = 0;
        while turn.elapsed() < if batches < LEAST_BATCHES { LONGEST_TURN } else { TURN } {
            let count = ((BATCH_NS / self.best) as u64).max(1);
            let start = Instant::now();
            self.call.run(count)?;
            self.best = self.best.min(start.elapsed().as_nanos().max(1) as f64 / count as f64);
            batches += 1;
        }
        Ok(self.best)
    }
}

impl fmt::Debug for Timed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timed").field("best", &self.best).finish_non_exhaustive()
    }
}
