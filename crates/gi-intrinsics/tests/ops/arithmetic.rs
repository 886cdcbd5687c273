//! Operations from lanes to lanes of the same type.

use gi_intrinsics::{Backend, Kernel, Simd};
use testkit::check_output;

use crate::{
    edges::{identical, pairs},
    kernel,
};

/// One test for each type. Each row is `vector expression => plain expression`, in `$a` and `$b`.
macro_rules! lane_tests {
    ($module:ident, [$($t:ident),*], $rows:tt) => {
        mod $module {
            use super::*;
            $(lane_tests!(@test $t, $rows);)*
        }
    };
    (@test $t:ident, { |$simd:ident, $a:ident, $b:ident| $($vector:expr => $plain:expr;)* }) => {
        #[test]
        fn $t() {
            type T = $t;
            kernel!(Row['a]['a](row: usize, a: &'a [T], b: &'a [T], out: &'a mut [T]) -> () = |$simd| {
                for at in (0..a.len()).step_by($simd.lanes::<T>()) {
                    let ($a, $b) = ($simd.load(a, at), $simd.load(b, at));
                    [$($vector),*][row].store(out, at);
                }
            });
            let (a, b) = pairs::<T>();
            let plain: Vec<_> = a.iter().zip(&b).map(|(&$a, &$b): (&T, &T)| [$($plain),*]).collect();
            for (row, name) in [$(stringify!($vector)),*].into_iter().enumerate() {
                println!("{name}");
                let want: Vec<T> = plain.iter().map(|results| results[row]).collect();
                check_output(&a, &want, |cpu, a, out| cpu.run(Row(row, a, &b, out)), identical);
            }
        }
    };
}

lane_tests!(comparisons, [i8, u8, i16, u16, i32, u32, i64, u64, f32, f64], {
    |simd, a, b|
    a.min(b) => if a < b { a } else { b };
    a.max(b) => if a > b { a } else { b };
    a.eq(b).select(a, simd.splat(7 as T)) => if a == b { a } else { 7 as T };
    a.lt(b).select(a, simd.splat(7 as T)) => if a < b { a } else { 7 as T };
    a.le(b).select(a, simd.splat(7 as T)) => if a <= b { a } else { 7 as T };
    a.gt(b).select(a, simd.splat(7 as T)) => if a > b { a } else { 7 as T };
    a.ge(b).select(a, simd.splat(7 as T)) => if a >= b { a } else { 7 as T };
    a.unordered(b).select(simd.splat(1 as T), simd.splat(0 as T)) => u8::from(a.partial_cmp(&b).is_none()) as T;
});

lane_tests!(integers, [i8, u8, i16, u16, i32, u32, i64, u64], {
    |simd, a, b|
    a + b => a.wrapping_add(b);
    a - b => a.wrapping_sub(b);
    a * b => a.wrapping_mul(b);
    a & b => a & b;
    a | b => a | b;
    a ^ b => a ^ b;
    !a => !a;
    -a => a.wrapping_neg();
    a.abs() => (a as i128).unsigned_abs() as T;
    a.saturating_add(b) => a.saturating_add(b);
    a.saturating_sub(b) => a.saturating_sub(b);
    a.mul_high(b) => ((a as i128).wrapping_mul(b as i128) >> T::BITS) as T;
    a << b => a.wrapping_shl(b as u32);
    a >> b => a.wrapping_shr(b as u32);
    a << 3 => a << 3;
    a >> 3 => a >> 3;
    a << 127 => a << (T::BITS - 1);
    a >> 127 => a >> (T::BITS - 1);
    a >> 64 => a;
});

lane_tests!(floats, [f32, f64], {
    |simd, a, b|
    a + b => a + b;
    a - b => a - b;
    a * b => a * b;
    a / b => a / b;
    -a => -a;
    a.abs() => a.abs();
    a.sqrt() => a.sqrt();
    a.round_ties_even() => a.round_ties_even();
    a.floor() => a.floor();
    a.ceil() => a.ceil();
    a.trunc() => a.trunc();
    a & b => T::from_bits(a.to_bits() & b.to_bits());
});

#[test]
fn multiply_add_is_fused_where_it_says() {
    macro_rules! check {
        ($($t:ty),*) => {$({
            kernel!(MulAdd['a]['a](a: &'a [$t], b: &'a [$t], out: &'a mut [$t]) -> bool = |simd| {
                for at in (0..a.len()).step_by(simd.lanes::<$t>()) {
                    simd.load(a, at).mul_add(simd.load(b, at), simd.splat(-1.0)).store(out, at);
                }
                S::FUSED
            });
            let (a, b) = pairs::<$t>();
            assert!(a.iter().zip(&b).any(|(a, b)| a.mul_add(*b, -1.0) < a * b - 1.0));
            for cpu in testkit::backends() {
                let mut out = vec![0.0; a.len()];
                let fused = cpu.run(MulAdd(&a, &b, &mut out));
                assert_eq!(fused, matches!(cpu.backend(), Backend::Avx2 | Backend::Avx512 | Backend::Neon | Backend::Dotprod | Backend::I8mm));
                for ((a, b), got) in a.iter().zip(&b).zip(&out) {
                    let want = if fused { a.mul_add(*b, -1.0) } else { a * b - 1.0 };
                    assert!(identical(got, &want), "{cpu:?}: {a} * {b} - 1 is {got}");
                }
            }
        })*};
    }
    check!(f32, f64);
}

#[test]
fn lookup_takes_the_low_nibble_or_gives_zero() {
    const TABLE: [u8; 16] = *b"0123456789abcdef";
    struct Lookup<'a>(&'a [u8], &'a mut [u8]);
    impl Kernel for Lookup<'_> {
        type Output = ();

        #[inline(always)]
        fn run<S: Simd>(self, simd: S) {
            for at in (0..256).step_by(simd.lanes::<u8>()) {
                simd.load(self.0, at).lookup(TABLE).store(self.1, at);
            }
        }
    }
    let plain = |index: u8| if index < 128 { TABLE[usize::from(index % 16)] } else { 0 };
    testkit::check_values(&Vec::from_iter(0..=255), |cpu, x, out| cpu.run(Lookup(x, out)), plain);
}
