//! The second pass: what quantizing really costs, in one sweep that stores no code.

use alloc::vec::Vec;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};
use qkernels::{Axis, Grid, Range, Rounding, choose_params};

use crate::distribution::{Distribution, ErrorSums, Estimate, unclipped};
use crate::error::Error;

/// Beyond this, a quotient has no spare bit for breaking ties.
const MOST_CODES: usize = 1 << 16;

const SCALE: usize = 0;
/// What the least and the greatest code stand for.
const LEAST: usize = 1;
const GREATEST: usize = 2;
/// The ends of what is not clipped.
const LOW: usize = 3;
const HIGH: usize = 4;

/// Measures what [`Distribution::estimate`] estimates, on a second pass over the same values.
///
/// Each value is quantized and restored exactly as by `qkernels::quantize` and `dequantize`, but that
/// a restored value stays finite. Sums are in `f64`, and differ between back ends in their last digits.
///
/// ```
/// use qcalib::{Axis, Collector, Cpu, Filter, Grid, Meter, Range, Rounding};
///
/// let (cpu, x) = (Cpu::detect(), [3.0, 4.25, 300.0, 0.0]);
/// let mut seen = Collector::new();
/// seen.observe(cpu, &x)?;
/// let values = seen.distribution(Filter::default())?;
///
/// let meter = Meter::new(&values, &[Range::new(0.0, 255.0)?], Grid::U8, Rounding::Even)?;
/// let reading = meter.read(cpu, &x, Axis::new(1, 1, 4)?, 0)?;
/// assert_eq!((reading.mean(), reading.cost().clip_rate), (76.8125, 0.25));
/// # Ok::<(), qcalib::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Meter {
    /// One entry for each channel in each.
    constants: [Vec<f32>; 5],
    /// Set in a quotient, its lowest bit moves a tie away from zero and nothing else across one.
    away: i32,
    /// Values up to this are left out.
    cutoff: f32,
    /// Whether every value counts, and none is restored past the end of `f32`.
    is_plain: bool,
    empty: Reading,
}

/// The sums of one [`Meter`] over some of the values. Its figures are NaN if there were none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    count: u64,
    clipped: u64,
    min: f32,
    /// Near the mean, so that the spread does not cancel.
    origin: f64,
    /// Σd, Σd², Σ(x − y)², Σxy and Σy², for d = x − `origin` and the restored value y.
    sums: [f64; 5],
}

impl Meter {
    /// For the tensor whose first pass gave `values`, with one range for each channel, or one in all.
    /// It leaves out what `values` left out.
    ///
    /// # Errors
    /// [`Error::Limit`] if the grid has more than 65,536 codes.
    pub fn new(
        values: &Distribution,
        ranges: &[Range],
        grid: Grid,
        rounding: Rounding,
    ) -> Result<Self, Error> {
        let codes = u64::from(grid.greatest().abs_diff(grid.least())) + 1;
        Error::check_limit("codes", codes, MOST_CODES)?;
        let mut constants: [Vec<f32>; 5] = Default::default();
        let mut is_plain = values.masked() == 0 && values.non_finite() == 0;
        // Beside masks, the first pass may know the least value only to within a bin.
        let min = if values.masked() == 0 { values.min() } else { f32::INFINITY };
        for &range in ranges {
            let ((scale, zero_point), kept) = (choose_params(range, grid), unclipped(range, grid));
            let ends = [grid.least(), grid.greatest()];
            let ends = ends.map(|code| (f64::from(code) - f64::from(zero_point)) as f32 * scale);
            is_plain &= ends.iter().all(|end| end.is_finite());
            let [least, greatest] = ends.map(|end| end.clamp(f32::MIN, f32::MAX));
            let channel = [scale, least, greatest, kept.low(), kept.high()];
            constants.iter_mut().zip(channel).for_each(|(all, one)| all.push(one));
        }
        let origin = f64::from(values.mean() as f32);
        Ok(Self {
            constants,
            away: (rounding == Rounding::Away).into(),
            cutoff: values.mask_cutoff().unwrap_or(f32::NEG_INFINITY),
            is_plain,
            empty: Reading { count: 0, clipped: 0, min, origin, sums: [0.0; 5] },
        })
    }

    /// Measures a part of the tensor, whose `axis` runs over the channels from `first` on.
    ///
    /// # Errors
    /// [`Error::Length`] unless `x` matches the axis, [`Error::Channels`] if there are too few
    /// ranges, and [`Error::NonFinite`] for such values where the first pass saw none.
    pub fn read(&self, cpu: Cpu, x: &[f32], axis: Axis, first: usize) -> Result<Reading, Error> {
        Error::check_length(axis.elements(), x.len())?;
        let (expected, found) = (self.constants[SCALE].len(), first.saturating_add(axis.extent()));
        if found > expected {
            return Err(Error::Channels { expected, found });
        }
        let constants = self.constants.each_ref().map(|all| &all[first..found]);
        let inner = if axis.extent() == 1 { x.len() } else { axis.inner() };
        let reading = match (x.is_empty(), self.is_plain) {
            (true, _) => self.empty,
            (_, true) => cpu.run(Sweep::<true> { meter: self, x, inner, constants }),
            (_, false) => cpu.run(Sweep::<false> { meter: self, x, inner, constants }),
        };
        if !reading.sums[1].is_finite() {
            return Err(Error::NonFinite {
                count: x.iter().filter(|x| !x.is_finite()).count() as u64,
            });
        }
        Ok(reading)
    }
}

impl Reading {
    /// Takes in another reading of the same meter.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.clipped = self.clipped.saturating_add(other.clipped);
        self.min = self.min.min(other.min);
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
    }

    /// Once all values are in, the least of them: exact beside masks too.
    pub fn min(&self) -> f32 {
        self.min + 0.0
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.origin + self.sums[0] / self.count as f64
    }

    /// The population standard deviation.
    pub fn std(&self) -> f64 {
        let [mean, mean_square, ..] = self.sums.map(|sum| sum / self.count as f64);
        libm::sqrt((mean_square - mean * mean).clamp(0.0, f64::INFINITY))
    }

    /// What quantizing lost.
    pub fn cost(&self) -> Estimate {
        let ([d, dd, noise, xy, yy], count) = (self.sums, self.count as f64);
        let xx = dd + self.origin * (2.0 * d + count * self.origin);
        ErrorSums { count, clipped: self.clipped as f64, xx, xy, yy, noise }.estimate()
    }
}

struct Sweep<'a, const PLAIN: bool> {
    meter: &'a Meter,
    x: &'a [f32],
    inner: usize,
    constants: [&'a [f32]; 5],
}

impl<const PLAIN: bool> Kernel for Sweep<'_, PLAIN> {
    type Output = Reading;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Reading {
        let Self { meter, x, inner, constants } = self;
        let (lanes, nothing) = (simd.lanes::<f32>(), simd.splat(f32::NAN));
        let mut totals = Totals::new(simd, meter);
        let (mut channel, extent) = ([nothing; 5], constants[SCALE].len());
        // A row is either one channel, or one value of each.
        let is_across = inner == 1;
        for (index, row) in
            (0..extent).cycle().zip(x.chunks(if is_across { extent } else { inner }))
        {
            let whole = row.len() - row.len() % lanes;
            if is_across {
                for at in (0..row.len()).step_by(lanes) {
                    for k in 0..5 {
                        channel[k] = simd.load_or(constants[k], at, simd.splat(1.0));
                    }
                    if at < whole {
                        totals.add::<PLAIN>(simd.load(row, at), channel);
                    } else {
                        totals.add::<false>(simd.load_or(row, at, nothing), channel);
                    }
                }
                continue;
            }
            for k in 0..5 {
                channel[k] = simd.splat(constants[k][index]);
            }
            for values in row[..whole].chunks_exact(lanes) {
                simd.prefetch(values, 512);
                totals.add::<PLAIN>(simd.load(values, 0), channel);
            }
            if whole < row.len() {
                totals.add::<false>(simd.load_or(row, whole, nothing), channel);
            }
        }
        totals.reading(meter)
    }
}

struct Totals<S: Simd> {
    count: u64,
    clipped: u64,
    min: Vector<f32, S>,
    /// Those of [`Reading`], for each half of a vector of values.
    sums: [[Vector<f64, S>; 5]; 2],
    origin: f64,
    away: i32,
    cutoff: f32,
}

impl<S: Simd> Totals<S> {
    #[inline(always)]
    fn new(simd: S, meter: &Meter) -> Self {
        let (Meter { away, cutoff, .. }, Reading { min, origin, .. }) = (meter, meter.empty);
        let (min, sums) = (simd.splat(min), [[simd.splat(0.0); 5]; 2]);
        Self { count: 0, clipped: 0, min, sums, origin, away: *away, cutoff: *cutoff }
    }

    #[inline(always)]
    fn add<const PLAIN: bool>(&mut self, mut x: Vector<f32, S>, channel: [Vector<f32, S>; 5]) {
        let simd = x.simd();
        let steps = x.max(channel[LEAST]).min(channel[GREATEST]) / channel[SCALE];
        let steps = steps | simd.splat(self.away).cast();
        let mut restored = steps.round_to_i32().round_to_f32() * channel[SCALE];
        let mut clipped = x.lt(channel[LOW]) | x.gt(channel[HIGH]);
        let mut stand_in = restored;
        if const { PLAIN } {
            self.count += simd.lanes::<f32>() as u64;
        } else {
            let kept = x.gt(simd.splat(self.cutoff)) & x.lt(simd.splat(f32::INFINITY));
            self.count += u64::from(kept.bits().count_ones());
            self.min = kept.select(x, self.min).min(self.min);
            clipped = clipped & kept;
            // What is left out stands at the origin, without an error, and is restored as zero.
            restored = restored.max(channel[LEAST]).min(channel[GREATEST]);
            x = kept.select(x, simd.splat(self.origin as f32));
            (stand_in, restored) =
                (kept.select(restored, x), kept.select(restored, simd.splat(0.0)));
        }
        self.clipped += u64::from(clipped.bits().count_ones());
        for half in 0..2 {
            let (x, y) = (x.widen::<f64>(half), restored.widen(half));
            let distance = x - simd.splat(self.origin);
            let error = x - if const { PLAIN } { y } else { stand_in.widen(half) };
            let [d, dd, ee, xy, yy] = self.sums[half];
            self.sums[half] = [
                d + distance,
                distance.mul_add(distance, dd),
                error.mul_add(error, ee),
                x.mul_add(y, xy),
                y.mul_add(y, yy),
            ];
        }
    }

    #[inline(always)]
    fn reading(self, meter: &Meter) -> Reading {
        let mut sums = [0.0; 5];
        for k in 0..5 {
            sums[k] = (self.sums[0][k] + self.sums[1][k]).sum();
        }
        let min = self.min.fold_lanes(
            #[inline(always)]
            |a, b| a.min(b),
        );
        Reading { count: self.count, clipped: self.clipped, min: min.first(), sums, ..meter.empty }
    }
}
