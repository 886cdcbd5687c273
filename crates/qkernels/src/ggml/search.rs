//! Searches for the scales with the least weighted error.
//!
//! Each try gives levels, and least squares the best step for those. In a large block the steps
//! must then become multiples of one, and each group takes the best of the multiples nearby.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector, f16};

use super::codes::Recode;
use super::format::{BLOCK, Format};
use super::header::{GROUPS, Header};
use super::layout::Layout;
use super::trial::{Groups, Row, Rows, Tried};
use crate::error::{check_len, check_rows};
use crate::levels::gain;
use crate::{Error, Float, Levels, Step, widen};

/// How far beyond the last level a group's peak is put, in mean distances between levels.
const OVERSHOOTS: [f32; 12] = [0.0, -1.0, -0.75, -0.5, -0.25, 0.25, 0.5, 0.75, 1.0, 1.4, 1.9, 2.5];
/// The same for a group with an offset, which tries every pair for its two ends.
const END_OVERSHOOTS: [f32; 5] = [0.0, -0.35, 0.35, 0.8, 1.5];
/// How often the best step is tried again with the levels that it gives.
const POLISHES: usize = 2;
/// The weights that a thread takes at a time.
const GRAIN: usize = 1 << 13;

/// Writes blocks of `format` whose scales give the least squared error that a search finds.
///
/// `importance` says what each weight's squared error counts for, and starts again when it ends. So
/// one for each column serves a whole matrix. If it is empty, all weights count alike.
///
/// The bytes are the same on every back end. A block that holds a NaN or an infinity gets a NaN
/// scale, and one whose scale is beyond 65504 an infinite one. It takes about 7 KB of stack.
///
/// # Errors
/// [`Error::FixedScales`] for MXFP4; those of [`Format::bytes_for`] for `x` and `importance`;
/// [`Error::Length`] unless `out` has the bytes for `x`.
pub fn search<F: Float>(
    cpu: Cpu,
    x: &[F],
    importance: &[f32],
    format: Format,
    out: &mut [u8],
) -> Result<(), Error> {
    let layout = Layout::of(format)?;
    check_len(format.bytes_for(x.len())?, out.len())?;
    check_rows(importance.len(), format.block_len())?;
    let importance = if importance.is_empty() { &[1.0; BLOCK] } else { importance };
    let batch_len = GROUPS * format.group_len();
    let batch_bytes = format.bytes_for(batch_len)?;
    cpu.for_each_part(out, format.bytes_for(GRAIN)?, |start, out| {
        let starts = (start / batch_bytes * batch_len..).step_by(batch_len);
        for (start, out) in starts.zip(out.chunks_mut(batch_bytes)) {
            let batch = &mut [0.0; GROUPS * BLOCK][..batch_len.min(x.len() - start)];
            widen(cpu, &x[start..][..batch.len()], batch).expect("the lengths are equal");
            search_batch(cpu, batch, (importance, start), layout, out);
        }
    });
    Ok(())
}

/// `x` has at most sixteen groups, whose importance begins at `start`.
fn search_batch(
    cpu: Cpu,
    x: &[f32],
    (importance, start): (&[f32], usize),
    layout: Layout,
    blocks: &mut [u8],
) {
    let (format, group_len) = (layout.format, layout.format.group_len());
    let mut rows: Rows = [Row::default(); _];
    for (group, x) in x.chunks(group_len).enumerate() {
        let importance = &importance[(start + group * group_len) % importance.len()..];
        for ((row, &value), &importance) in rows.iter_mut().zip(x).zip(importance) {
            (row.values[group], row.importance[group]) = (value, importance);
        }
    }
    let found = cpu.run(Search { rows: &rows[..group_len], layout });
    let pairs = x.chunks(format.block_len()).zip(blocks.chunks_mut(format.block_bytes()));
    for (first, (x, block)) in (0..).step_by(layout.groups()).zip(pairs) {
        let is_finite = x.iter().fold(true, |so_far, x| so_far & x.is_finite());
        let header = match is_finite {
            true => found.header(first, layout.groups()),
            false => Header::plain(Step { scale: f32::NAN, offset: 0.0 }),
        };
        header.write(layout, block);
    }
    cpu.run(Recode { x, layout, blocks });
}

/// For each group.
#[derive(Default)]
struct Found {
    /// Its block's step.
    unit_scales: [f32; GROUPS],
    unit_offsets: [f32; GROUPS],
    /// At first its own step, and in the end its multipliers.
    scales: [f32; GROUPS],
    offsets: [f32; GROUPS],
}

impl Found {
    fn header(&self, first: usize, groups: usize) -> Header {
        let unit = Step { scale: self.unit_scales[first], offset: self.unit_offsets[first] };
        let mut header = Header::plain(unit);
        if groups > 1 {
            for group in 0..groups {
                header.scales[group] = self.scales[first + group] as i8;
                header.offsets[group] = self.offsets[first + group] as i8;
            }
        }
        header
    }

    /// Gives the group with the greatest step of each block the greatest multiplier.
    fn choose_units(&mut self, layout: Layout) {
        let (least, greatest) = layout.multipliers.ends();
        let farthest = if least < 0.0 { least } else { greatest };
        let kinds =
            [(&self.scales, &mut self.unit_scales), (&self.offsets, &mut self.unit_offsets)];
        for (own, units) in kinds {
            for (own, units) in own.chunks(layout.groups()).zip(units.chunks_mut(layout.groups())) {
                let peak = own
                    .iter()
                    .fold(0.0_f32, |peak, &x| if x.abs() > peak.abs() { x } else { peak });
                units.fill(f16::from_f32_const(peak / farthest).to_f32_const());
            }
        }
    }
}

struct Search<'a> {
    rows: &'a [Row],
    layout: Layout,
}

impl Kernel for Search<'_> {
    type Output = Found;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Found {
        let Self { rows, layout } = self;
        let mut found = Found::default();
        for lane in (0..GROUPS).step_by(simd.lanes::<f32>()) {
            let groups = Groups { simd, rows, lane, layout };
            let mut best = if layout.has_offset { with_offset(groups) } else { symmetric(groups) };
            for _ in 0..POLISHES {
                best = best.or_better(groups.trial(best.scale, best.offset).refitted(layout));
            }
            best.scale.store(&mut found.scales, lane);
            best.offset.store(&mut found.offsets, lane);
        }
        found.choose_units(layout);
        if layout.groups() > 1 {
            for lane in (0..GROUPS).step_by(simd.lanes::<f32>()) {
                choose_multipliers(Groups { simd, rows, lane, layout }, &mut found);
            }
        }
        found
    }
}

/// A step that any try with a finite error replaces.
#[inline(always)]
fn untried<S: Simd>(scale: Vector<f32, S>, offset: Vector<f32, S>) -> Tried<S> {
    Tried { scale, offset, error: scale.simd().splat(f32::INFINITY) }
}

/// The levels reach farther on one side, so the peak is tried on both.
#[inline(always)]
fn symmetric<S: Simd>(groups: Groups<S>) -> Tried<S> {
    let Groups { simd, layout, .. } = groups;
    let (least, greatest) = layout.levels.ends();
    let spacing = if layout.levels == Levels::Iq4 { (greatest - least) / 15.0 } else { 1.0 };
    let (low, high) = groups.extremes();
    let peak = high.gt(-low).select(high, low);
    let zero = simd.splat(0.0);
    let mut best = untried(peak / simd.splat(least), zero);
    let sides = if least == -greatest { 1 } else { 2 };
    for &end in &[least, greatest][..sides] {
        for overshoot in OVERSHOOTS {
            let scale = peak / simd.splat(end + overshoot * spacing.copysign(end));
            best = best.or_better(groups.trial(scale, zero).refitted(layout));
        }
    }
    best
}

#[inline(always)]
fn with_offset<S: Simd>(groups: Groups<S>) -> Tried<S> {
    let Groups { simd, layout, .. } = groups;
    let (_, greatest) = layout.levels.ends();
    // Multipliers have no sign, so the lowest level of a large block is never above zero.
    let highest_start = simd.splat(if layout.groups() > 1 { 0.0 } else { f32::INFINITY });
    let (low, high) = groups.extremes();
    let low = low.min(highest_start);
    let mut best = untried((high - low) / simd.splat(greatest), -low);
    for below in END_OVERSHOOTS {
        for above in END_OVERSHOOTS {
            let scale = (high - low) / simd.splat(greatest + below + above);
            let start = (low + scale * simd.splat(below)).min(highest_start);
            best = best.or_better(groups.trial(scale, -start).refitted(layout));
        }
    }
    best
}

#[inline(always)]
fn choose_multipliers<S: Simd>(groups: Groups<S>, found: &mut Found) {
    const NEARBY: [f32; 3] = [0.0, -1.0, 1.0];
    let Groups { simd, lane, layout, .. } = groups;
    let (least, greatest) = layout.multipliers.ends();
    let allowed = Levels::Integers { least: least as i8, greatest: greatest as i8 };
    let unit_scale = simd.load(&found.unit_scales, lane);
    let unit_offset = simd.load(&found.unit_offsets, lane);
    let exact_scale = simd.load(&found.scales, lane) * gain(unit_scale);
    let exact_offset = simd.load(&found.offsets, lane) * gain(unit_offset);
    let mut best = untried(allowed.nearest(exact_scale), allowed.nearest(exact_offset));
    for more_scale in NEARBY {
        for &more_offset in &NEARBY[..if layout.has_offset { 3 } else { 1 }] {
            let scale = allowed.nearest(exact_scale + simd.splat(more_scale));
            let offset = allowed.nearest(exact_offset + simd.splat(more_offset));
            let error = groups.trial(scale * unit_scale, offset * unit_offset).tried.error;
            best = best.or_better(Tried { scale, offset, error });
        }
    }
    best.scale.store(&mut found.scales, lane);
    best.offset.store(&mut found.offsets, lane);
}
