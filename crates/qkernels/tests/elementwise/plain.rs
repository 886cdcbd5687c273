//! Widening and the plain add.

use qkernels::{add_plain, bf16, f16, widen};
use testkit::{Rng, check_map, check_values, check_zip};

#[test]
fn widen_every_pattern_and_length() {
    let patterns = || 0..=u16::MAX;
    check_values(
        &Vec::from_iter(patterns().map(f16::from_bits)),
        |cpu, x, out| widen(cpu, x, out).unwrap(),
        f16::to_f32_const,
    );
    check_values(
        &Vec::from_iter(patterns().map(bf16::from_bits)),
        |cpu, x, out| widen(cpu, x, out).unwrap(),
        bf16::to_f32_const,
    );
    check_map(Rng::bits, |cpu, x, out| widen(cpu, x, out).unwrap(), f16::to_f32_const);
}

#[test]
fn add_every_type_and_length() {
    macro_rules! check {
        ($($type:ty => $reference:expr;)*) => {$(
            check_zip(Rng::bits::<$type>, |cpu, a, b, out| add_plain(cpu, a, b, out).unwrap(), $reference);
        )*};
    }
    check! {
        f32 => |a, b| a + b;
        f16 => |a, b| a.to_f32() + b.to_f32();
        bf16 => |a, b| a.to_f32() + b.to_f32();
        i8 => i8::saturating_add;
        u8 => u8::saturating_add;
        i32 => i32::saturating_add;
        i8 => |a, b| i32::from(a) + i32::from(b);
        u8 => |a, b| i32::from(a) + i32::from(b);
    }
}

#[test]
fn all_8_bit_pairs_saturate_and_never_wrap() {
    let (a, b): (Vec<i8>, Vec<i8>) =
        (0..=u16::MAX).map(|pair| (pair as i8, (pair >> 8) as i8)).unzip();
    let want: Vec<_> = a
        .iter()
        .zip(&b)
        .map(|(&a, &b)| (i32::from(a) + i32::from(b)).clamp(-128, 127) as i8)
        .collect();
    testkit::check_output(
        &a,
        &want,
        |cpu, a, out| add_plain(cpu, a, &b, out).unwrap(),
        testkit::same,
    );
}
