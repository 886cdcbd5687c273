//! Dot products, interleaving and the large table.

use std::io::Write;

use gi_intrinsics::{Kernel, Lane, Simd};
use testkit::{Rng, backends, check_output, check_values, same};

use crate::{edges::pairs, kernel};

/// Adds the products of `a` and `b`, as 16-bit pairs or 8-bit quads, to `i32::MAX - 1`.
struct Dot<'a, const WANTS_DOT: bool> {
    quads: bool,
    a: &'a [i32],
    b: &'a [i32],
    out: &'a mut [i32],
}

impl<const WANTS_DOT: bool> Kernel for Dot<'_, WANTS_DOT> {
    type Output = bool;

    const WANTS_DOT: bool = WANTS_DOT;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        for at in (0..self.a.len()).step_by(simd.lanes::<i32>()) {
            let (sums, a, b) =
                (simd.splat(i32::MAX - 1), simd.load(self.a, at), simd.load(self.b, at));
            let sums = if self.quads {
                sums.dot_quads(a.cast(), b.cast())
            } else {
                sums.dot_pairs(a.cast(), b.cast())
            };
            sums.store(self.out, at);
        }
        S::HAS_DOT
    }
}

#[test]
fn dot_products_never_saturate() {
    let mut rng = Rng::new(5);
    // Equal neighbours make the largest sums.
    let (halves, bytes) = (pairs::<u16>(), pairs::<u8>());
    let mut words = |halves: Vec<u16>, bytes: Vec<u8>| -> Vec<i32> {
        let halves = halves.into_iter().map(|x| bytemuck::cast([x; 2]));
        halves
            .chain(bytes.into_iter().map(|x| bytemuck::cast([x; 4])))
            .chain(rng.vec(500, Rng::bits))
            .collect()
    };
    let (a, b) = (words(halves.0, bytes.0), &words(halves.1, bytes.1));
    for quads in [false, true] {
        let plain = |(&a, &b): (&i32, &i32)| {
            let byte = |k: u32| i64::from((a >> (8 * k)) as u8) * i64::from((b >> (8 * k)) as i8);
            let half =
                |k: u32| i64::from((a >> (16 * k)) as i16) * i64::from((b >> (16 * k)) as i16);
            let sum: i64 = if quads { (0..4).map(byte).sum() } else { (0..2).map(half).sum() };
            (sum + i64::from(i32::MAX - 1)) as i32
        };
        let want: Vec<i32> = a.iter().zip(b).map(plain).collect();
        check_output(
            &a,
            &want,
            |cpu, a, out| assert!(!cpu.run(Dot::<false> { quads, a, b, out })),
            same,
        );
        check_output(&a, &want, |cpu, a, out| _ = cpu.run(Dot::<true> { quads, a, b, out }), same);
    }
}

#[test]
fn vnni_is_used_where_the_cpu_has_it() {
    for cpu in backends() {
        let expected = match cpu.backend() {
            #[cfg(target_arch = "x86_64")]
            gi_intrinsics::Backend::Avx2 => is_x86_feature_detected!("avxvnni"),
            #[cfg(target_arch = "x86_64")]
            gi_intrinsics::Backend::Avx512 => is_x86_feature_detected!("avx512vnni"),
            _ => false,
        };
        assert_eq!(cpu.run(Dot::<true> { quads: true, a: &[], b: &[], out: &mut [] }), expected);
        if matches!(cpu.backend().name(), "avx2" | "avx512") {
            // To the real handle, which the test runner does not capture.
            let state = if expected { "covered" } else { "skipped: this CPU lacks it" };
            writeln!(std::io::stderr(), "\nVNNI on {} {state}", cpu.backend()).unwrap();
        }
    }
}

#[test]
fn interleaving_crosses_the_whole_vector() {
    kernel!(Zip['a, T: Lane]['a, T](a: &'a [T], b: &'a [T], out: &'a mut [T]) -> () = |simd| {
        for at in (0..a.len()).step_by(simd.lanes::<T>()) {
            let [low, high] = simd.load(a, at).interleave(simd.load(b, at));
            low.store(out, 2 * at);
            high.store(out, 2 * at + simd.lanes::<T>());
        }
    });
    fn check<T: Lane + From<u8>>() {
        let (a, b): (Vec<T>, Vec<T>) =
            (0..100).map(|i| (T::from(2 * i), T::from(2 * i + 1))).unzip();
        check_output(
            &a,
            &Vec::from_iter((0..200).map(T::from)),
            |cpu, a, out| cpu.run(Zip(a, &b, out)),
            same,
        );
    }
    check::<u8>();
    check::<i16>();
    check::<f32>();
    check::<u64>();
}

#[test]
fn every_index_finds_its_entry_in_every_lane() {
    kernel!(Lookup['a]['a](x: &'a [u8], table: &'a [u8; 256], out: &'a mut [u8]) -> () = |simd| {
        for at in (0..x.len()).step_by(simd.lanes::<u8>()) {
            simd.load(x, at).lookup_256(table).store(out, at);
        }
    });
    let mut rng = Rng::new(6);
    let table: [u8; 256] = std::array::from_fn(|_| rng.bits());
    let indices = Vec::from_iter((0..256 * 64).map(|i| (i / 64 + 37 * (i % 64)) as u8));
    check_values(
        &indices,
        |cpu, x, out| cpu.run(Lookup(x, &table, out)),
        |index| table[usize::from(index)],
    );
}
