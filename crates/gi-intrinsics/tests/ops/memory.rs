//! Loads and stores stop at the ends of their slices.

use gi_intrinsics::Lane;
use testkit::Setup;

use crate::kernel;

kernel!(Transfer['a, T: Lane]['a, T](x: &'a [T], at: usize, fill: T, out: &'a mut [T]) -> (usize, [[T; 64]; 2]) = |simd| {
    let mut loaded = [[T::default(); 64]; 2];
    simd.prefetch(x, at);
    simd.load(x, at).store(&mut loaded[0], 0);
    simd.load_or(x, at, simd.splat(fill)).store(&mut loaded[1], 0);
    simd.load(x, at).store(out, at);
    (simd.lanes::<T>(), loaded)
});

fn check<T: Lane>(from: impl Fn(u8) -> T) {
    for setup in Setup::all() {
        for len in 0..=(64 / size_of::<T>() as u8 + 2) {
            let x = setup.input(&Vec::from_iter((1..=len).map(&from)));
            for at in [0, 1, 2, x.len(), x.len() + 1, usize::MAX] {
                let mut out = setup.input(&vec![from(99); x.len()]);
                let (lanes, loaded) = setup.cpu.run(Transfer(&x, at, from(100), &mut out));
                for lane in 0..lanes {
                    let present = x.get(at.saturating_add(lane)).copied();
                    let want = [present.unwrap_or(from(0)), present.unwrap_or(from(100))];
                    assert_eq!(
                        loaded.map(|vector| vector[lane]),
                        want,
                        "{setup:?}, {len} from {at}"
                    );
                }
                for i in 0..x.len() {
                    let written = (at..at.saturating_add(lanes)).contains(&i);
                    assert_eq!(
                        out[i],
                        if written { x[i] } else { from(99) },
                        "{setup:?}, {len} from {at}"
                    );
                }
            }
        }
    }
}

#[test]
fn every_partial_length_of_every_size() {
    check(u8::from);
    check(i16::from);
    check(f32::from);
    check(u64::from);
}
