//! Conversions between lane types.

use gi_intrinsics::{FloatStorage, Vector, bf16, f16};
use testkit::{Rng, cases, check_map, check_output};

use crate::{
    edges::{Edges, identical, pairs},
    kernel,
};

/// Checks a kernel that stores `$vector`, made from `$x` at `$at`, against `$plain` on `$inputs`.
macro_rules! check {
    ($from:ty => $to:ty, $inputs:expr, $plain:expr, |$simd:ident, $x:ident, $at:ident| $vector:expr) => {{
        kernel!(Convert['a]['a]($x: &'a [$from], out: &'a mut [$to]) -> () = |$simd| {
            for $at in (0..$x.len()).step_by($simd.lanes::<$to>()) {
                Vector::<$to, S>::store($vector, out, $at);
            }
        });
        println!("{} to {}", stringify!($from), stringify!($to));
        let inputs: Vec<$from> = $inputs;
        let want: Vec<$to> = inputs.iter().copied().map($plain).collect();
        check_output(&inputs, &want, |cpu, x, out| cpu.run(Convert(x, out)), identical);
        check_map(|rng: &mut Rng| rng.pick(&inputs), |cpu, x, out| cpu.run(Convert(x, out)), $plain);
    }};
}

#[test]
fn widening_is_exact() {
    macro_rules! widen {
        ($($($from:ty),+ => $to:ty;)*) => {$($(
            check!($from => $to, <$from>::edges(), <$to>::from, |simd, x, at| simd.load_as(x, at));
            check!($from => $to, <$from>::edges(), <$to>::from, |simd, x, at| {
                let within = at % simd.lanes::<$from>();
                simd.load(x, at - within).widen(within / simd.lanes::<$to>())
            });
        )+)*};
    }
    widen! {
        i8, u8 => i16;
        i8, u8, i16, u16 => i32;
        i32 => i64;
        i8, u8 => f32;
        i8, u8, i32, f32 => f64;
    }
}

#[test]
fn every_half_precision_pattern_widens_exactly() {
    macro_rules! widen {
        ($($from:ident),*) => {$(
            let all: Vec<_> = (0..=u16::MAX).step_by((16 / cases(16)) | 1).map($from::from_bits).collect();
            check!($from => f32, all.clone(), $from::to_f32_const, |simd, x, at| simd.load_as(x, at));
            check!($from => f64, all, $from::to_f64_const, |simd, x, at| simd.load_as(x, at));
        )*};
    }
    widen!(f16, bf16);
}

#[test]
fn stores_round_to_half_precision() {
    kernel!(Store['a, F: FloatStorage]['a, F](x: &'a [f32], out: &'a mut [F]) -> () = |simd| {
        for at in (0..x.len()).step_by(simd.lanes::<f32>()) {
            simd.load(x, at).store_as(out, at);
        }
    });
    // The ties of either type, subnormal ones too, and their neighbours.
    let ties = (0..1u32 << 20).step_by(if cases(2) == 2 { 7 } else { 127 }).map(|high| high << 12);
    let near = ties.flat_map(|tie| [tie.wrapping_sub(1), tie, tie + 1]);
    let x: Vec<f32> =
        near.map(f32::from_bits).chain(f32::edges()).chain([65519.996, 65520.0]).collect();
    macro_rules! store {
        ($($to:ident),*) => {$(
            let want = Vec::from_iter(x.iter().map(|&x| $to::from_f32_const(x)));
            let agrees = |got: &$to, want: &$to| identical(&got.to_f32_const(), &want.to_f32_const());
            check_output(&x, &want, |cpu, x, out| cpu.run(Store(x, out)), agrees);
            check_map(Rng::gaussian, |cpu, x, out| cpu.run(Store(x, out)), $to::from_f32_const);
        )*};
    }
    store!(f16, bf16);
}

fn nearest_i32(x: f64) -> i32 {
    let nearest = x.round_ties_even();
    if nearest.abs() <= i32::MAX.into() { nearest as i32 } else { i32::MIN }
}

#[test]
fn narrowing_saturates_or_rounds_and_keeps_the_order() {
    macro_rules! narrow {
        ($($from:ty => $to:ty, [$($k:literal),*], $plain:expr;)*) => {$(
            check!($from => $to, <$from>::edges(), $plain, |simd, x, at| {
                Vector::narrow([$(simd.load(x, at + [0, 1, 2, 3][$k] * simd.lanes::<$from>())),*])
            });
        )*};
    }
    narrow! {
        i16 => i8, [0, 1], |x: i16| x.clamp(-128, 127) as i8;
        i16 => u8, [0, 1], |x: i16| x.clamp(0, 255) as u8;
        i32 => i16, [0, 1], |x: i32| x.clamp(-32768, 32767) as i16;
        i32 => i8, [0, 1, 2, 3], |x: i32| x.clamp(-128, 127) as i8;
        i32 => u8, [0, 1, 2, 3], |x: i32| x.clamp(0, 255) as u8;
        f64 => f32, [0, 1], |x: f64| x as f32;
        f64 => i32, [0, 1], nearest_i32;
    }
}

#[test]
fn rounding_sends_ties_to_even() {
    check!(f32 => i32, f32::edges(), |x: f32| nearest_i32(x.into()), |simd, x, at| simd.load(x, at).round_to_i32());
    check!(f32 => i32, f32::edges(), |x: f32| x.round_ties_even() as i32, |simd, x, at| simd.load(x, at).round_to_i32_saturating());
    check!(i32 => f32, i32::edges(), |x: i32| x as f32, |simd, x, at| simd.load(x, at).round_to_f32());
}

#[test]
fn pairs_add_without_overflow() {
    macro_rules! add_pairs {
        ($($from:ty => $to:ty),*) => {$(
            let (a, b) = pairs::<$from>();
            check!(
                [$from; 2] => $to,
                a.into_iter().zip(b).map(|(a, b)| [a, b]).collect(),
                |[a, b]: [$from; 2]| <$to>::from(a) + <$to>::from(b),
                |simd, x, at| simd.load(x.as_flattened(), 2 * at).add_pairs()
            );
        )*};
    }
    add_pairs!(i8 => i16, u8 => i16, i16 => i32, u16 => i32, i32 => i64, f32 => f64);
}
