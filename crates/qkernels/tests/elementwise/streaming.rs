//! Outputs that are written past the caches are those of small calls.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use qkernels::{Cpu, add_plain, dequantize, ggml, quantize};
use testkit::{Rng, backends, print_line};

use crate::params;

/// With four bytes for each, they fill a cache of 32 MB. The last vector is partial, but ggml's block is whole.
const LEN: usize = (1 << 23) + 32;
const SMALL_CALL: usize = 1 << 16;

/// `kernel(cpu, start, out)` writes the results from `start` on.
fn check<T: Pod>(cpus: &[Cpu], kernel: impl Fn(Cpu, usize, &mut [T])) {
    let mut want = vec![T::zeroed(); LEN];
    for (index, part) in want.chunks_mut(SMALL_CALL).enumerate() {
        kernel(Cpu::detect(), index * SMALL_CALL, part);
    }
    for &cpu in cpus {
        for past_a_line in [0, 3] {
            // An output of zeros would not be streamed.
            let mut room = vec![T::zeroed(); LEN + 128];
            cast_slice_mut(&mut room).fill(1u8);
            let start = room.as_ptr().align_offset(64) + past_a_line;
            let got = &mut room[start..][..LEN];
            kernel(cpu, 0, got);
            assert!(cast_slice::<T, u8>(got) == cast_slice::<T, u8>(&want), "{cpu:?}");
        }
    }
}

#[test]
fn large_outputs_at_any_address() {
    let mut cpus = backends();
    cpus.retain(|cpu| cpu.gains_from_streaming(4 * LEN));
    if cpus.is_empty() || testkit::cases(64) < 64 {
        return print_line("streaming skipped: this CPU does not gain from it, or is emulated");
    }
    #[cfg(feature = "rayon")]
    cpus.push(cpus[0].parallel());

    let mut rng = Rng::new(2);
    let x = rng.vec(LEN, |rng| rng.uniform(-3.0, 3.0));
    let (codes, params) = (cast_slice::<f32, i8>(&x), params::<i8>(0.02, 1));
    check(&cpus, |cpu, at, out| quantize(cpu, &x[at..][..out.len()], params, out).unwrap());
    check(&cpus, |cpu, at, out| dequantize(cpu, &codes[at..][..out.len()], params, out).unwrap());
    check::<i32>(&cpus, |cpu, at, out| {
        add_plain(cpu, &codes[at..][..out.len()], &codes[at + 1..][..out.len()], out).unwrap();
    });

    let format = ggml::Format::Q4_0;
    let bytes_for = |len| format.bytes_for(len).unwrap();
    let mut blocks = vec![0; bytes_for(LEN)];
    ggml::quantize(Cpu::detect(), &x, format, &mut blocks).unwrap();
    check::<f32>(&cpus, |cpu, at, out| {
        ggml::dequantize(cpu, &blocks[bytes_for(at)..bytes_for(at + out.len())], format, out)
            .unwrap();
    });
}
