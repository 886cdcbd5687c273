//! Interleaving and the large table.

use gi_intrinsics::Lane;
use testkit::{Rng, check_output, check_values, same};

use crate::kernel;

#[test]
fn interleaving_crosses_the_whole_vector() {
    kernel!(Zip['a, T: Lane]['a, T](a: &'a [T], b: &'a [T], out: &'a mut [T]) -> () = |simd| {
        for at in (0..a.len()).step_by(simd.lanes::<T>()) {
            let [low, high] = simd.load(a, at).interleave(simd.load(b, at));
            low.store(out, 2 * at);
            high.store(out, 2 * at + simd.lanes::<T>());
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
