//! Sums of 8-bit codes, in 16-bit lanes.

use core::marker::PhantomData;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector, Widen};

use super::reduction::{ManyRows, Reduction};
use crate::{Code, element::halves, target::is_arm};

/// The sum of `i8` or `u8`.
pub(super) struct ByteSum<Q>(PhantomData<Q>);

impl<Q: Code + Widen<i16>> Reduction for ByteSum<Q> {
    type Element = Q;
    type Lane = i16;
    type Total = i64;

    const IDENTITY: i16 = 0;
    // 256·(−128) and 128·255 fit a lane.
    const SPAN: usize = if Q::LEAST < 0 { 256 } else { 128 };
    const DENSITY: usize = 2;

    #[inline(always)]
    fn combine<S: Simd>(a: Vector<i16, S>, b: Vector<i16, S>) -> Vector<i16, S> {
        a + b
    }

    #[inline(always)]
    fn load_dense<S: Simd>(simd: S, x: &[Q]) -> Vector<i16, S> {
        simd.load(x, 0).add_pairs()
    }

    #[inline(always)]
    fn absorb_rows(cpu: Cpu, rows: ManyRows<Self>) {
        cpu.run(ByteRows(rows));
    }

    #[inline(always)]
    fn total(lane: i16) -> i64 {
        lane.into()
    }

    #[inline(always)]
    fn collapse<S: Simd>(lanes: Vector<i16, S>) -> i64 {
        lanes.add_pairs::<i32>().sum().into()
    }

    #[inline(always)]
    fn merge(a: i64, b: i64) -> i64 {
        a + b
    }
}

/// [`ManyRows`] at twice the speed of widening each byte. It takes two columns as one 16-bit lane,
/// sums both the whole lanes and their high bytes, and works out the low bytes' sum at the end.
struct ByteRows<'a, Q: Code + Widen<i16>>(ManyRows<'a, ByteSum<Q>>);

impl<Q: Code + Widen<i16>> Kernel for ByteRows<'_, Q> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let ManyRows { x, steps, stride, width, partials } = self.0;
        let (bytes, lanes) = (simd.lanes::<Q>(), simd.lanes::<i16>());
        let width = width.next_multiple_of(bytes);
        if const { is_arm::<S>() } {
            // Arm widens as it adds.
            let values = partials.values[..width].as_chunks_mut::<16>().0;
            return simd.for_each_round(
                x,
                steps,
                stride,
                width,
                #[inline(always)]
                |_, [a, b, c, d]| {
                    let (a, b) =
                        (&a.as_chunks::<16>().0[..values.len()], &b.as_chunks().0[..values.len()]);
                    let (c, d) =
                        (&c.as_chunks().0[..values.len()], &d.as_chunks().0[..values.len()]);
                    for (index, values) in values.iter_mut().enumerate() {
                        let rows = [&a[index], &b[index], &c[index], &d[index]];
                        let (mut low, mut high) = (simd.load(values, 0), simd.load(values, lanes));
                        for stream in 0..4 {
                            let codes = halves(simd.load(rows[stream], 0));
                            (low, high) = (low + codes[0], high + codes[1]);
                        }
                        low.store(values, 0);
                        high.store(values, lanes);
                    }
                },
            );
        }
        // A sum has no tags, so their room is free.
        let (values, sums) = (&mut partials.values[..width], &mut partials.tags[..width]);
        sums.fill(0);
        simd.for_each_round(
            x,
            steps,
            stride,
            width,
            #[inline(always)]
            |_, rows| {
                let mut at = 0;
                while width - at >= bytes {
                    let sums = &mut sums[at..][..bytes];
                    let (mut whole, mut high) = (simd.load(sums, 0), simd.load(sums, lanes));
                    for stream in 0..4 {
                        // The low byte of a lane counts as unsigned.
                        let x = simd.load(&rows[stream][at..][..bytes], 0).cast::<i16>()
                            ^ simd.splat(-Q::LEAST as i16);
                        whole += x;
                        high += if Q::LEAST < 0 { x >> 8 } else { (x.cast::<u16>() >> 8).cast() };
                    }
                    whole.store(sums, 0);
                    high.store(sums, lanes);
                    at += bytes;
                }
            },
        );
        let offsets = simd.splat(4 * steps as i32 * Q::LEAST);
        for (values, sums) in values.chunks_exact_mut(bytes).zip(sums.chunks_exact(bytes)) {
            for at in [0, lanes] {
                let whole: Vector<i32, S> = simd.load_as(sums, at / 2);
                let high: Vector<i32, S> = simd.load_as(sums, lanes + at / 2);
                let columns = high << 16 | (whole - (high << 8) + offsets) & simd.splat(0xffff);
                (simd.load(values, at) + columns.cast()).store(values, at);
            }
        }
    }
}
