//! Interleaving and the large table.

use gi_intrinsics::{Backend, Kernel, Lane, Simd};
use testkit::{Rng, backends, check_output, check_values, same};

use crate::kernel;

#[test]
fn interleaving_crosses_the_whole_vector() {
    kernel!(Zip['a, T: Lane]['a, T](a: &'a [T], b: &'a [T], out: &'a mut [T]) -> () = |simd| {
        for at in (0..a.len()).step_by(simd.lanes::<T>()) {
            let [low, high] = simd.load(a, at).interleave(simd.load(b, at));
            low.store(out, 2 * at);
            high.store(out, 2 * at + simd.lanes::<T>());
            let [first, second] = simd.load(a, at).interleave_in_blocks(simd.load(b, at));
            let [first, second] = first.interleave_blocks(second);
            assert!((first.eq(low) & second.eq(high)).all());
            let [even, odd] = low.deinterleave(high);
            assert!((even.eq(simd.load(a, at)) & odd.eq(simd.load(b, at))).all());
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

struct Lookup<'a, const WANTS: bool> {
    x: &'a [u8],
    table: &'a [u8; 256],
    out: &'a mut [u8],
}

impl<const WANTS: bool> Kernel for Lookup<'_, WANTS> {
    type Output = bool;

    const WANTS_LOOKUP: bool = WANTS;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        for at in (0..self.x.len()).step_by(simd.lanes::<u8>()) {
            simd.load(self.x, at).lookup_256(self.table).store(self.out, at);
        }
        S::HAS_LOOKUP
    }
}

#[test]
fn every_index_finds_its_entry_in_every_lane() {
    let mut rng = Rng::new(6);
    let table: &[u8; 256] = &std::array::from_fn(|_| rng.bits());
    let indices = Vec::from_iter((0..256 * 64).map(|i| (i / 64 + 37 * (i % 64)) as u8));
    let entry = |index: u8| table[usize::from(index)];
    check_values(&indices, |cpu, x, out| _ = cpu.run(Lookup::<false> { x, table, out }), entry);
    check_values(&indices, |cpu, x, out| _ = cpu.run(Lookup::<true> { x, table, out }), entry);
}

#[test]
fn byte_permutes_are_used_where_wanted_and_present() {
    let (x, table) = (&[], &[0; 256]);
    for cpu in backends() {
        let has_vbmi = match cpu.backend() {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512 => is_x86_feature_detected!("avx512vbmi"),
            _ => false,
        };
        assert_eq!(cpu.run(Lookup::<true> { x, table, out: &mut [] }), has_vbmi);
        assert!(!cpu.run(Lookup::<false> { x, table, out: &mut [] }));
        if cpu.backend() == Backend::Avx512 {
            let state = if has_vbmi { "covered" } else { "skipped: this CPU lacks it" };
            testkit::print_line(&format!("VBMI {state}"));
        }
    }
}
