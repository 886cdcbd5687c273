//! Writes a layer's sums, as they are or as codes.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Backend, Cpu, Kernel, Simd};

use super::{
    layer::{Cursor, Layer, Sink, for_each_area},
    scratch::{COLUMNS, ROWS, Sums},
};
use crate::{
    AccRequantizer, Code, Error,
    affine::are_fixed,
    elementwise::quarters,
    encode::{Encoder, encode},
    error::check_one_or_each,
    rescale::{Rescale, float_steps, levels},
    target::{IS_MICROCONTROLLER, is_arm, is_plain},
};

pub(crate) fn write_sums(cpu: Cpu, layer: &dyn Layer, out: &mut [i32]) {
    for_each_area(cpu, layer.layout(), out, |area, out| {
        layer.sum(cpu, area.clone(), &mut Cursor::new(out, &area));
    });
}

impl Sink for Cursor<'_, i32> {
    fn start(&mut self, columns: Range<usize>) {
        Cursor::start(self, &columns);
    }

    fn take(&mut self, rows: usize, sums: &mut Sums) {
        let (stride, columns) = (self.stride, self.columns.clone());
        for (out, sums) in self.advance(rows).chunks_exact_mut(stride).zip(&*sums) {
            out[columns.clone()].copy_from_slice(&sums[..columns.len()]);
        }
    }
}

/// Requantizes the sums, with a requantizer for each output or one for all.
#[inline]
pub(crate) fn write_codes<O: Code>(
    cpu: Cpu,
    layer: &dyn Layer,
    requantizers: &[AccRequantizer<O>],
    out: &mut [O],
) -> Result<(), Error> {
    check_one_or_each(layer.layout().outputs, requantizers.len())?;
    let is_fixed = are_fixed(requantizers)?;
    let fill =
        |columns: Range<usize>, table: &mut Table| table.fill(requantizers, columns, is_fixed);
    write_bytes(cpu, layer, &fill, must_cast_slice_mut(out));
    Ok(())
}

/// Puts the requantizers of some columns in a table.
type Fill<'a> = &'a (dyn Fn(Range<usize>, &mut Table) + Sync);

fn write_bytes(cpu: Cpu, layer: &dyn Layer, fill: Fill, out: &mut [u8]) {
    for_each_area(cpu, layer.layout(), out, |area, out| {
        let cursor = Cursor::new(out, &area);
        let sink = &mut Codes { cpu, fill, table: Table::EMPTY, needs: Needs::default(), cursor };
        layer.sum(cpu, area.clone(), sink);
    });
}

/// The fields of each column's [`Rescale`], side by side for vector loads.
struct Table {
    factors: [i32; COLUMNS],
    exponents: [i8; COLUMNS],
    zeros: [i8; COLUMNS],
    least: [i8; COLUMNS],
    greatest: [i8; COLUMNS],
    is_fixed: bool,
    flip: u8,
}

impl Table {
    const EMPTY: Self = Self {
        factors: [0; _],
        exponents: [0; _],
        zeros: [0; _],
        least: [0; _],
        greatest: [0; _],
        is_fixed: false,
        flip: 0,
    };

    #[inline(never)]
    fn fill<O: Code>(
        &mut self,
        requantizers: &[AccRequantizer<O>],
        columns: Range<usize>,
        is_fixed: bool,
    ) {
        (self.is_fixed, self.flip) = (is_fixed, O::FLIP);
        if let [only] = requantizers {
            for at in 0..columns.len().min(COLUMNS) {
                self.set(at, only.rescale());
            }
        } else {
            let each = &requantizers[columns];
            // Checked once here, so that the loop vectorizes to its end.
            assert!(each.len() <= COLUMNS);
            for at in 0..each.len() {
                self.set(at, each[at].rescale());
            }
        }
    }

    #[inline(always)]
    fn set(&mut self, at: usize, Rescale { factor, exponent, encoder, .. }: Rescale) {
        (self.factors[at], self.exponents[at]) = (factor, exponent as i8);
        (self.zeros[at], self.least[at]) = (encoder.zero, encoder.least);
        self.greatest[at] = encoder.greatest;
    }

    #[inline(always)]
    fn get(&self, at: usize) -> Rescale {
        let (least, greatest) = (self.least[at], self.greatest[at]);
        Rescale {
            factor: self.factors[at],
            exponent: self.exponents[at].into(),
            is_fixed: self.is_fixed,
            encoder: Encoder { zero: self.zeros[at], least, greatest, flip: self.flip },
        }
    }
}

/// The steps that some column of a table needs, and that vectors otherwise leave out.
#[derive(Clone, Copy, Default)]
struct Needs {
    left_shift: bool,
    clamp: bool,
}

struct Codes<'a> {
    cpu: Cpu,
    fill: Fill<'a>,
    table: Table,
    needs: Needs,
    cursor: Cursor<'a, u8>,
}

impl Sink for Codes<'_> {
    fn start(&mut self, columns: Range<usize>) {
        self.cursor.start(&columns);
        let (table, width) = (&mut self.table, columns.len());
        (self.fill)(columns, table);
        // The plain loop takes every step anyway.
        if self.cpu.backend() == Backend::Scalar {
            return;
        }
        let mut any = Needs::default();
        for at in 0..width.min(COLUMNS) {
            any.left_shift |= table.exponents[at] > 0;
            any.clamp |= (table.least[at] != i8::MIN) | (table.greatest[at] != i8::MAX);
        }
        self.needs = any;
    }

    fn take(&mut self, rows: usize, sums: &mut Sums) {
        let (stride, columns) = (self.cursor.stride, self.cursor.columns.clone());
        let sums = &mut sums[..rows];
        // Few layers have a multiplier of 1 or more, so the kernel leaves out the left shift.
        if !IS_MICROCONTROLLER && self.needs.left_shift {
            for sums in &mut *sums {
                for (sum, exponent) in sums[..columns.len()].iter_mut().zip(&self.table.exponents) {
                    *sum = sum.saturating_mul(1 << exponent.max(&0));
                }
            }
        }
        let (table, out) = (&self.table, self.cursor.advance(rows));
        let is_bare = !self.needs.clamp && table.flip == 0;
        self.cpu.run(Finish { sums, table, is_bare, out, stride, columns });
    }
}

/// Requantizes a strip.
struct Finish<'a> {
    sums: &'a [[i32; COLUMNS]],
    table: &'a Table,
    /// Whether the saturated levels are the codes.
    is_bare: bool,
    /// Whole rows of length `stride`, of which `columns` are written.
    out: &'a mut [u8],
    stride: usize,
    columns: Range<usize>,
}

impl Kernel for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if const { is_plain::<S>() } {
            for column in 0..self.columns.len().min(COLUMNS) {
                let rescale = self.table.get(column);
                for (row, sums) in self.sums.iter().enumerate() {
                    self.out[row * self.stride + self.columns.start + column] =
                        rescale.apply(sums[column]);
                }
            }
        } else if self.table.is_fixed {
            self.in_vectors::<S, true>(simd);
        } else {
            self.in_vectors::<S, false>(simd);
        }
    }
}

impl Finish<'_> {
    /// Goes down the rows, with the constants of a vector of columns in registers.
    #[inline(always)]
    fn in_vectors<S: Simd, const FIXED: bool>(self, simd: S) {
        let Self { sums, table, is_bare, out, stride, columns } = self;
        let (bytes, lanes, width) = (simd.lanes::<u8>(), simd.lanes::<i32>(), columns.len());
        let (len, mut next) = (width.min(bytes), 0);
        while next < width {
            // The last vector moves back to be whole. The second bound always holds; stating it
            // removes the checks from the loads.
            let column = next.min(width - len).min(COLUMNS - bytes);
            let factors = quarters!(simd, |at| simd.load(&table.factors, column + at));
            let shifts = (-simd.load(&table.exponents, column)).max(simd.splat(0));
            let shifts = quarters!(simd, |at| shifts.widen::<i32>(at / lanes));
            let zeros = simd.load(&table.zeros, column);
            let zeros = [zeros.widen(0), zeros.widen(1)];
            let clamp = [simd.load(&table.least, column), simd.load(&table.greatest, column)];
            let (flip, place) = (table.flip, columns.start + column);
            let levels_of = {
                #[inline(always)]
                |sums: &[i32; COLUMNS]| {
                    let steps = quarters!(simd, |at| {
                        let (x, k) = (simd.load(sums, column + at), at / lanes);
                        match FIXED {
                            true => x.mul_fixed_point(factors[k], shifts[k]),
                            false => float_steps(x, factors[k].cast()),
                        }
                    });
                    levels(steps, zeros)
                }
            };
            let rows = sums.iter().zip(out.chunks_exact_mut(stride));
            // With Arm's narrow vectors the loop and the clamp show, so the usual case has neither.
            if const { is_arm::<S>() } && is_bare && len == bytes && rows.len() == ROWS {
                for (sums, out) in rows {
                    levels_of(sums).cast().store(&mut out[place..][..bytes], 0);
                }
            } else {
                for (sums, out) in rows {
                    encode(levels_of(sums), clamp, flip).store(&mut out[place..][..len], 0);
                }
            }
            next += bytes;
        }
    }
}
