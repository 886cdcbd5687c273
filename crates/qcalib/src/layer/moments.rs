//! Each channel's extremes, mean and power.

use alloc::{vec, vec::Vec};

use gi_intrinsics::{Cpu, Kernel, Simd};

use crate::{Axis, Error};

/// The partial results of a channel whose values are adjacent: the lanes of the widest back end.
const PARTIALS: usize = 8;

/// The extremes and the first two moments of each channel, over any number of batches.
///
/// ```
/// use qcalib::{Axis, Cpu, layer::Moments};
///
/// let mut seen = Moments::new(2);
/// seen.observe(Cpu::detect(), &[1.0, -10.0, 3.0, 10.0], Axis::of(&[2, 2], 1)?)?;
/// assert_eq!((seen.mean(), seen.mean_square()), (vec![2.0, 0.0], vec![5.0, 100.0]));
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    count: u64,
    min: Vec<f64>,
    max: Vec<f64>,
    sum: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    /// For this many channels. Until a value is seen, every figure is 0.
    pub fn new(channels: usize) -> Self {
        let all = |value| vec![value; channels];
        let (min, max) = (all(f64::INFINITY), all(f64::NEG_INFINITY));
        Self { count: 0, min, max, sum: all(0.0), squares: all(0.0) }
    }

    /// Takes in a batch, which may be empty, with its channels along `axis`.
    ///
    /// # Errors
    /// [`Error::Length`], [`Error::Channels`], [`Error::NonFinite`].
    pub fn observe(&mut self, cpu: Cpu, x: &[f32], axis: Axis) -> Result<(), Error> {
        Error::check_length(axis.elements(), x.len())?;
        self.check_channels(axis.extent())?;
        if x.is_empty() {
            return Ok(());
        }
        let mut batch = Self::new(self.channels());
        if axis.inner() == 1 {
            cpu.run(Columns { x, seen: &mut batch });
        } else {
            let mut partial = Self::new(PARTIALS);
            for (channel, x) in (0..axis.extent()).cycle().zip(x.chunks(axis.inner())) {
                cpu.run(Run { x, seen: &mut partial });
                (0..PARTIALS).for_each(|lane| batch.absorb(channel, &partial, lane));
            }
        }
        if !batch.sum.iter().all(|sum| sum.is_finite()) {
            return Err(non_finite(x));
        }
        batch.count = (x.len() / axis.extent()) as u64;
        self.merge(&batch)
    }

    /// Takes in all that `other` has seen.
    ///
    /// # Errors
    /// [`Error::Channels`], [`Error::Overflow`].
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.check_channels(other.channels())?;
        self.count = self.count.checked_add(other.count).ok_or(Error::Overflow)?;
        (0..self.channels()).for_each(|channel| self.absorb(channel, other, channel));
        Ok(())
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.sum.len()
    }

    /// The number of values seen in each channel.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The least value of each channel.
    pub fn min(&self) -> Vec<f32> {
        self.figures(&self.min, 1)
    }

    /// The greatest value of each channel.
    pub fn max(&self) -> Vec<f32> {
        self.figures(&self.max, 1)
    }

    /// The mean of each channel.
    pub fn mean(&self) -> Vec<f32> {
        self.figures(&self.sum, self.count)
    }

    /// The mean of each channel's squares.
    pub fn mean_square(&self) -> Vec<f32> {
        self.figures(&self.squares, self.count)
    }

    fn check_channels(&self, found: usize) -> Result<(), Error> {
        let expected = self.channels();
        if expected == found { Ok(()) } else { Err(Error::Channels { expected, found }) }
    }

    fn figures(&self, totals: &[f64], divisor: u64) -> Vec<f32> {
        let figure = |total| if self.count == 0 { 0.0 } else { (total / divisor as f64) as f32 };
        totals.iter().map(figure).collect()
    }

    fn absorb(&mut self, channel: usize, other: &Self, from: usize) {
        self.min[channel] = self.min[channel].min(other.min[from]) + 0.0;
        self.max[channel] = self.max[channel].max(other.max[from]) + 0.0;
        self.sum[channel] += other.sum[from];
        self.squares[channel] += other.squares[from];
    }
}

/// The error for values of which some are not finite.
pub(super) fn non_finite(x: &[f32]) -> Error {
    Error::NonFinite { count: x.iter().filter(|x| !x.is_finite()).count() as u64 }
}

/// The number of rows in `x`, which must have only whole ones.
pub(super) fn check_rows(x: &[f32], width: usize) -> Result<usize, Error> {
    let rows = x.len().checked_div(width).unwrap_or(0);
    Error::check_length(rows * width, x.len()).map(|()| rows)
}

/// Adds rows that have one value for each channel.
struct Columns<'a> {
    x: &'a [f32],
    seen: &'a mut Moments,
}

impl Kernel for Columns<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        /// The rows that are read side by side, between a load of the totals and their store.
        const ROWS: usize = 8;
        let Moments { min, max, sum, squares, .. } = self.seen;
        let channels = sum.len();
        for rows in self.x.chunks(ROWS * channels) {
            for at in (0..channels).step_by(simd.lanes::<f64>()) {
                let (mut low, mut high) = (simd.load(min, at), simd.load(max, at));
                let (mut total, mut power) = (simd.load(sum, at), simd.load(squares, at));
                for row in rows.chunks_exact(channels) {
                    let x = simd.load_as::<f64, f32>(row, at);
                    (low, high) = (x.min(low), x.max(high));
                    (total, power) = (total + x, x.mul_add(x, power));
                }
                low.store(min, at);
                high.store(max, at);
                total.store(sum, at);
                power.store(squares, at);
            }
        }
    }
}

/// Writes the [`PARTIALS`] of one channel's adjacent values.
struct Run<'a> {
    x: &'a [f32],
    seen: &'a mut Moments,
}

impl Kernel for Run<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let first = simd.splat(f64::from(self.x[0]));
        for lane in (0..PARTIALS).step_by(simd.lanes::<f64>()) {
            let (mut low, mut high) = (first, first);
            let (mut total, mut power) = (simd.splat(0.0), simd.splat(0.0));
            simd.for_each_block(
                self.x,
                PARTIALS,
                #[inline(always)]
                |_, x| {
                    let (filled, x) = (simd.load_or(x, lane, first), simd.load_as(x, lane));
                    (low, high) = (filled.min(low), filled.max(high));
                    // The square of an `f32` is exact here, so fusing changes nothing.
                    (total, power) = (total + x, x.mul_add(x, power));
                },
            );
            low.store(&mut self.seen.min, lane);
            high.store(&mut self.seen.max, lane);
            total.store(&mut self.seen.sum, lane);
            power.store(&mut self.seen.squares, lane);
        }
    }
}
