//! Runs each kernel between the marks of `count.c`, and prints the stack that it took.

use alloc::{vec, vec::Vec};
use core::arch::asm;

use qkernels::{
    AccRequantizer, Error, QuantParams,
    conv::{Geometry, Padding},
    linear::Packed,
};

use super::kernels::*;
use crate::steps::{Data, Layer, params};

pub(super) fn all() -> Result<(), Error> {
    let (mut data, [input, _, output]) = (Data::START, params()?);
    let (a, b, out) = (data.codes(48 * 128), data.codes(4096), &mut vec![0; 4096]);

    let table = prepare_softmax(0.1, QuantParams::from_scale(1.0 / 256.0, -128)?)?;
    measure("softmax/12", &mut || run_softmax(&a[..12], 12, &table, &mut out[..12]))?;
    measure("softmax/1000", &mut || run_softmax(&a[..1000], 1000, &table, &mut out[..1000]))?;

    let sums: Vec<i32> = a.iter().zip(&b).map(|(&a, &b)| i32::from(a) * i32::from(b)).collect();
    let requantizer = prepare_requantize([input.scale(), 0.01], output)?;
    measure("requantize/4096", &mut || run_requantize(&sums, &requantizer, out))?;

    let adder = prepare_add(params()?)?;
    measure("add/4096", &mut || run_add(&a[..4096], &b, &adder, out))?;

    let layer = Layer::new(&mut data, [64, 128], [1, 1], AccRequantizer::fixed)?;
    let packed = Packed::from_bytes(layer.packed.as_bytes())?;
    measure("matmul/48x128x64", &mut || {
        run_matmul(&a, &packed, &layer.requantizers, &mut out[..48 * 64])
    })?;

    let geometry = Geometry::new([1, 16, 16, 16], [3, 3], [1, 1], Padding::Same)?;
    for (name, groups) in [("convolve/16x16x16", 1), ("convolve/depthwise", 16)] {
        let layer =
            Layer::new(&mut data, [16, 9 * 16 / groups], [3, groups], AccRequantizer::fixed)?;
        let packed = Packed::from_bytes(layer.packed.as_bytes())?;
        measure(name, &mut || run_convolve(&b, &geometry, &packed, &layer.requantizers, out))?;
    }
    Ok(())
}

/// Fills the free stack with a pattern, and finds the deepest word that `call` changed.
#[inline(never)]
fn measure(name: &str, call: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
    const PATTERN: u32 = 0x5a5a_a5a5;
    const WORDS: usize = 8192;
    let top: *mut u32;
    // SAFETY: it only reads the stack pointer.
    unsafe { asm!("mov {}, sp", out(reg) top, options(nomem, nostack)) };
    for depth in 1..=WORDS {
        // SAFETY: the stack has megabytes, and no interrupt or callee uses this part now.
        unsafe { top.wrapping_sub(depth).write_volatile(PATTERN) };
    }
    mark();
    let result = call();
    mark();
    let mut depth = WORDS;
    // SAFETY: these are the words that were written above.
    while depth > 0 && unsafe { top.wrapping_sub(depth).read_volatile() } == PATTERN {
        depth -= 1;
    }
    semihosting::println!("{name} {}", 4 * depth);
    result
}

#[inline(never)]
fn mark() {
    // SAFETY: the instruction is a hint, with no effect on this core.
    unsafe { asm!("sev", options(nostack)) };
}
