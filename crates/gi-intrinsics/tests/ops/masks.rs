//! Masks, and operations that move data between lanes.

use gi_intrinsics::{Lane, Vector};
use testkit::{Rng, backends, cases};

use crate::kernel;

struct Seen<T> {
    lanes: usize,
    /// Of a, `a & b`, `a | b`, `a ^ b`, `!a` and the first `count` lanes.
    bits: [u64; 6],
    any: bool,
    all: bool,
    sum: T,
    compressed: [T; 64],
    maximum: [T; 64],
}

kernel!(Masks['a, T: Lane]['a, T](a: &'a [T], b: &'a [T], x: &'a [T], count: usize) -> Seen<T> = |simd| {
    let (zero, x) = (simd.splat(T::default()), simd.load(x, 0));
    let (a, b) = (simd.load(a, 0).gt(zero), simd.load(b, 0).gt(zero));
    let bits = [a.bits(), (a & b).bits(), (a | b).bits(), (a ^ b).bits(), (!a).bits(), simd.first_lanes::<T>(count).bits()];
    let (mut compressed, mut maximum) = ([T::default(); 64], [T::default(); 64]);
    a.compress(x).store(&mut compressed, 0);
    x.fold_lanes(Vector::max).store(&mut maximum, 0);
    assert_eq!(x.fold_lanes(Vector::max).first(), maximum[0]);
    Seen { lanes: simd.lanes::<T>(), bits, any: a.any(), all: a.all(), sum: x.sum(), compressed, maximum }
});

fn check<T: Lane>(from: impl Fn(u64) -> T) {
    let mut rng = Rng::new(4);
    let random = rng.vec(cases(200), Rng::bits::<u64>);
    let patterns = (0..256).chain((0..64).map(|lane| 1 << lane)).chain([u64::MAX]).chain(random);
    for (case, a) in patterns.enumerate() {
        let (b, count) = (rng.bits::<u64>(), case % 70);
        let spell = |bits: u64| Vec::from_iter((0..64).map(|lane| from(bits >> lane & 1)));
        let values = rng.vec(64, |rng| rng.int(1..=127) as u64);
        let x = Vec::from_iter(values.iter().map(|&value| from(value)));
        for cpu in backends() {
            let seen = cpu.run(Masks(&spell(a), &spell(b), &x, count));
            let first = |count: usize| ((1u128 << count.min(seen.lanes)) - 1) as u64;
            assert_eq!(
                seen.bits,
                [a, a & b, a | b, a ^ b, !a, first(count)].map(|bits| bits & first(64)),
                "{cpu:?}"
            );
            assert_eq!(seen.any, a & first(64) != 0, "{cpu:?}");
            assert_eq!(seen.all, !a & first(64) == 0, "{cpu:?}");
            assert_eq!(seen.sum, from(values[..seen.lanes].iter().sum()), "{cpu:?}");

            let mut kept: Vec<_> =
                (0..seen.lanes).filter(|lane| a >> lane & 1 == 1).map(|lane| x[lane]).collect();
            kept.resize(64, T::default());
            assert_eq!(seen.compressed[..], kept, "{cpu:?}");

            let maximum = x[..seen.lanes].iter().copied().reduce(|a, b| if a > b { a } else { b });
            assert!(
                seen.maximum[..seen.lanes].iter().all(|&lane| Some(lane) == maximum),
                "{cpu:?}"
            );
        }
    }
}

#[test]
fn masks_and_lane_moves_of_every_size() {
    check(|x| x as i8);
    check(|x| x as u16);
    check(|x| x as i32);
    check(|x| x as f32);
    check(|x| x);
    check(|x| x as f64);
}

#[test]
fn masks_and_vectors_cast_and_print() {
    kernel!(Print[][]() -> (String, String) = |simd| {
        let one = simd.splat(1f32).cast::<u32>();
        (format!("{one:x?}"), format!("{:?}", simd.first_lanes::<f32>(1).cast::<i32>()))
    });
    for cpu in backends() {
        let (vector, mask) = cpu.run(Print());
        assert!(
            vector.starts_with("[3f800000, 3f800000")
                && mask.starts_with("[true, false, false, false")
        );
    }
}
