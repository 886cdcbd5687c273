//! Reading a batch block by block.

use gi_intrinsics::Cpu;
use qkernels::Float;

/// The most values in a block.
pub(crate) const BLOCK: usize = 256;

/// Hands any float type to `body` as `f32`, so that it is compiled once.
pub(crate) fn for_each_block<F: Float>(cpu: Cpu, x: &[F], body: &mut dyn FnMut(&[f32])) {
    let mut buffer = [0.0; BLOCK];
    for block in x.chunks(BLOCK) {
        let wide = &mut buffer[..block.len()];
        qkernels::widen(cpu, block, wide).expect("the lengths are equal");
        body(wide);
    }
}
