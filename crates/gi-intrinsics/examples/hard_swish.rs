//! A kernel of your own, in safe Rust: hard swish from `f16` or `f32`, which also finds the largest
//! output, on every back end of this CPU.

use gi_intrinsics::{Cpu, Kernel, Simd, Vector, Widen, f16};

struct HardSwish<'a, T> {
    x: &'a [T],
    out: &'a mut [f32],
}

impl<T: Widen<f32>> Kernel for HardSwish<'_, T> {
    type Output = f32;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> f32 {
        let mut largest = simd.splat(f32::NEG_INFINITY);
        simd.for_each_block(
            (self.x, self.out),
            simd.lanes::<f32>(),
            #[inline(always)]
            |_, (x, out)| {
                let y = hard_swish(simd.load_as(x, 0));
                y.store(out, 0);
                // The last block may be short, and its spare lanes must not count.
                largest = simd.first_lanes(x.len()).select(y, largest).max(largest);
            },
        );
        largest.fold_lanes(Vector::max).first()
    }
}

#[inline(always)]
fn hard_swish<S: Simd>(x: Vector<f32, S>) -> Vector<f32, S> {
    let simd = x.simd();
    x * (x + simd.splat(3.0)).max(simd.splat(0.0)).min(simd.splat(6.0)) / simd.splat(6.0)
}

fn main() {
    let x: Vec<_> = (-50..51i8).map(|i| f16::from_f32(f32::from(i) / 10.0)).collect();
    let plain: Vec<_> =
        x.iter().map(|x| x.to_f32()).map(|x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0).collect();
    for cpu in Cpu::available() {
        let mut out = vec![0.0; x.len()];
        let largest = cpu.run(HardSwish { x: &x, out: &mut out });
        assert_eq!((&out, largest), (&plain, 5.0));
        println!("{:<7} matches plain Rust; the largest output is {largest}", cpu.backend());
    }
}

#[test]
fn matches_plain_rust() {
    main();
}
