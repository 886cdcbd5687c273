//! Plain reads and copies: the speed that the caches and memory allow.

use gi_intrinsics::{Cpu, Kernel, Simd};

use crate::call::{BoxedCall, returning, writing};
use crate::case::Case;

/// The least work that a job needs.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// Reading every input.
    Read,
    /// Copying the first input.
    Copy,
}

impl Limit {
    /// Ways to do that work for a case. The fastest is the limit.
    pub fn calls(self, case: &Case) -> Vec<BoxedCall<'_>> {
        let inputs: Vec<&[u8]> = (0..case.inputs.len()).map(|index| case.bytes(index)).collect();
        match self {
            Self::Read => reads(&inputs),
            Self::Copy => {
                let x = inputs[0];
                vec![writing(x.len(), move |out| {
                    out.copy_from_slice(x);
                    Ok(())
                })]
            }
        }
    }
}

/// Ways to read `inputs` with the CPU's widest vectors: in order, and as four distant streams.
pub fn reads<'a>(inputs: &[&'a [u8]]) -> Vec<BoxedCall<'a>> {
    let cpu = Cpu::detect();
    let read = |interleaved| {
        let inputs = inputs.to_vec();
        returning(move || {
            Ok([inputs.iter().fold(0, |sum, x| sum ^ cpu.run(Read { x, interleaved }))])
        })
    };
    vec![read(false), read(true)]
}

struct Read<'a> {
    x: &'a [u8],
    interleaved: bool,
}

impl Kernel for Read<'_> {
    type Output = u8;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> u8 {
        const UNROLL: usize = 4;
        let lanes = simd.lanes::<u8>();
        let mut sums = [simd.splat(0u8); UNROLL];
        macro_rules! visit {
            ($order:ident) => {
                simd.$order(
                    self.x,
                    UNROLL * lanes,
                    #[inline(always)]
                    |_, block| {
                        for i in 0..UNROLL {
                            sums[i] ^= simd.load(block, i * lanes);
                        }
                    },
                )
            };
        }
        if self.interleaved {
            visit!(for_each_block_interleaved)
        } else {
            visit!(for_each_block)
        }
        let sum = sums[0] ^ sums[1] ^ sums[2] ^ sums[3];
        sum.fold_lanes(
            #[inline(always)]
            |a, b| a ^ b,
        )
        .first()
    }
}
