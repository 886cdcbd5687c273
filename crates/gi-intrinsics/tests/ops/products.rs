//! Sums of products, and the fixed-point product.

use bytemuck::cast;
use gi_intrinsics::{Backend, Kernel, Product, Simd};
use testkit::{Rng, backends, check_output, same};

use crate::edges::pairs;

#[derive(Clone, Copy, Debug)]
enum Operation {
    Pairs,
    Quads,
    SignedQuads,
    Lane(usize),
    Matrices,
    Wide,
    WideLess,
    FixedPoint(i32),
}

/// What the sums start from, so that most of them wrap.
const START: i32 = i32::MAX - 1;

struct Apply<'a> {
    operation: Operation,
    a: &'a [i32],
    b: &'a [i32],
    out: &'a mut [i32],
}

impl Kernel for Apply<'_> {
    type Output = (Product, bool);

    const WANTS_DOT: bool = true;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> (Product, bool) {
        for at in (0..self.a.len()).step_by(simd.lanes::<i32>()) {
            let (sums, a, b) = (simd.splat(START), simd.load(self.a, at), simd.load(self.b, at));
            let result = match self.operation {
                Operation::Pairs => sums.dot_pairs(a.cast(), b.cast()),
                Operation::Quads => sums.dot_quads(a.cast(), b.cast()),
                Operation::SignedQuads => sums.dot_signed_quads(a.cast(), b.cast()),
                Operation::Lane(0) => sums.dot_lane::<0>(a.cast(), b.cast()),
                Operation::Lane(1) => sums.dot_lane::<1>(a.cast(), b.cast()),
                Operation::Lane(2) => sums.dot_signed_quads(a.cast(), b.cast().quad::<2>()),
                Operation::Lane(_) => sums.dot_lane::<3>(a.cast(), b.cast()),
                Operation::Matrices => sums.dot_matrices(a.cast(), b.cast()),
                Operation::Wide => {
                    let [low, high] = a.cast().mul_wide(b.cast());
                    let [even, odd] = low.add_pairs::<i32>().deinterleave(high.add_pairs());
                    sums + even + odd
                }
                Operation::WideLess => {
                    let [low, high] = a.cast().mul_wide_less(b.cast(), a.cast(), (!a).cast());
                    let [even, odd] = low.add_pairs::<i32>().deinterleave(high.add_pairs());
                    sums + even + odd
                }
                Operation::FixedPoint(shift) => a.mul_fixed_point(b, simd.splat(shift)),
            };
            result.store(self.out, at);
        }
        (S::PRODUCT, S::HAS_DOT)
    }
}

fn dot<const N: usize>(a: [impl Into<i64>; N], b: [impl Into<i64>; N]) -> i64 {
    a.into_iter().zip(b).map(|(a, b)| a.into() * b.into()).sum()
}

/// Lane `i` of the result.
fn plain(operation: Operation, a: &[i32], b: &[i32], i: usize) -> i32 {
    let signed = |i: usize, j: usize| dot(cast::<_, [i8; 4]>(a[i]), cast::<_, [i8; 4]>(b[j]));
    let sum = match operation {
        Operation::Pairs => dot(cast::<_, [i16; 2]>(a[i]), cast::<_, [i16; 2]>(b[i])),
        Operation::Quads => dot(cast::<_, [u8; 4]>(a[i]), cast::<_, [i8; 4]>(b[i])),
        Operation::SignedQuads | Operation::Wide => signed(i, i),
        Operation::WideLess => {
            signed(i, i) - dot(cast::<_, [i8; 4]>(a[i]), cast::<_, [i8; 4]>(!a[i]))
        }
        Operation::Lane(lane) => signed(i, i / 4 * 4 + lane),
        Operation::Matrices => {
            let (row, column) = (i / 2 * 2, i / 4 * 4 + i % 2 * 2);
            signed(row, column) + signed(row + 1, column + 1)
        }
        Operation::FixedPoint(shift) => {
            let product = (i64::from(a[i]) * i64::from(b[i] & i32::MAX) + (1 << 30)) >> 31;
            return (product as f64 / f64::from(1u32 << (shift % 32))).round() as i32;
        }
    };
    START.wrapping_add(sum as i32)
}

fn check(operations: impl IntoIterator<Item = Operation>, a: &[i32], b: &[i32]) {
    for operation in operations {
        println!("{operation:?}");
        let want = Vec::from_iter((0..a.len()).map(|i| plain(operation, a, b, i)));
        check_output(a, &want, |cpu, a, out| _ = cpu.run(Apply { operation, a, b, out }), same);
    }
}

#[test]
fn products_never_saturate() {
    let mut rng = Rng::new(5);
    // Equal neighbours make the largest sums.
    let (halves, bytes) = (pairs::<u16>(), pairs::<u8>());
    let mut words = |halves: Vec<u16>, bytes: Vec<u8>| {
        let mut words: Vec<i32> = halves.into_iter().map(|x| cast([x; 2])).collect();
        words.extend(bytes.into_iter().map(|x| cast::<_, i32>([x; 4])));
        words.extend(rng.vec(500 + words.len().wrapping_neg() % 4, Rng::bits::<i32>));
        words
    };
    let (a, b) = (words(halves.0, bytes.0), words(halves.1, bytes.1));
    use Operation::*;
    check([Pairs, Quads, SignedQuads, Matrices, Wide, WideLess], &a, &b);
    check([0, 1, 2, 3].map(Lane), &a, &b);
}

#[test]
fn fixed_point_products_round_twice() {
    let (a, b) = pairs::<i32>();
    check([0, 1, 2, 7, 30, 31, 33].map(Operation::FixedPoint), &a, &b);
}

#[test]
fn each_back_end_names_its_best_product() {
    for cpu in backends() {
        let has_vnni = match cpu.backend() {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2 => is_x86_feature_detected!("avxvnni"),
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512 => is_x86_feature_detected!("avx512vnni"),
            _ => false,
        };
        let expected = match cpu.backend() {
            Backend::Scalar => (Product::Plain, false),
            Backend::Neon => (Product::Wide, false),
            Backend::Dotprod => (Product::Lanes, false),
            Backend::I8mm => (Product::Matrices, true),
            _ if has_vnni => (Product::Quads, true),
            _ => (Product::Pairs, false),
        };
        assert_eq!(
            cpu.run(Apply { operation: Operation::Pairs, a: &[], b: &[], out: &mut [] }),
            expected
        );
        if matches!(cpu.backend(), Backend::Avx2 | Backend::Avx512) {
            let state = if has_vnni { "covered" } else { "skipped: this CPU lacks it" };
            testkit::print_line(&format!("VNNI on {} {state}", cpu.backend()));
        }
    }
}
