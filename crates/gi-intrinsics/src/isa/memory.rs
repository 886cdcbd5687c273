//! Loads and stores that stop at the end of a slice.

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use super::{Isa, resize};
use crate::lane::Tagged;

/// Up to `count` elements from `x[at]` on, then zeros. `count` elements fit the register.
#[inline(always)]
pub(crate) fn load<I: Isa, T: Tagged>(isa: I, x: &[T], at: usize, count: usize) -> I::Reg {
    if x.len() < count || x.len() - count < at {
        return isa.raw_load_partial(must_cast_slice(x.get(at..).unwrap_or(&[])));
    }
    let (start, bytes) = (x.as_ptr().wrapping_add(at), count * T::SIZE);
    // SAFETY: `x` holds `bytes` bytes from `start` on, and no arm reads more: `bytes` is a power
    // of two, from 2 to the register's size.
    unsafe {
        match bytes {
            _ if bytes == I::BYTES => start.cast::<I::Reg>().read_unaligned(),
            32 => resize(start.cast::<[u64; 4]>().read_unaligned()),
            16 => resize(start.cast::<[u64; 2]>().read_unaligned()),
            8 => resize(start.cast::<u64>().read_unaligned()),
            4 => resize(start.cast::<u32>().read_unaligned()),
            _ => resize(start.cast::<u16>().read_unaligned()),
        }
    }
}

/// Up to `count` elements to `out[at]` on. They fill the register, or half of it.
#[inline(always)]
pub(crate) fn store<I: Isa, T: Tagged>(
    isa: I,
    reg: I::Reg,
    out: &mut [T],
    at: usize,
    count: usize,
) {
    if out.len() >= count && out.len() - count >= at {
        let start = out.as_mut_ptr().wrapping_add(at);
        // SAFETY: `out` holds `count` elements from `start` on, no arm writes more than those,
        // and any bits are valid for `T`.
        unsafe {
            match count * T::SIZE {
                bytes if bytes == I::BYTES => start.cast::<I::Reg>().write_unaligned(reg),
                32 => start.cast::<[u64; 4]>().write_unaligned(resize(reg)),
                16 => start.cast::<[u64; 2]>().write_unaligned(resize(reg)),
                8 => start.cast::<u64>().write_unaligned(resize(reg)),
                _ => unreachable!(),
            }
        }
    } else if let Some(rest) = out.get_mut(at..) {
        isa.raw_store_partial(reg, must_cast_slice_mut(rest));
    }
}

/// A register whose first `bytes` bytes (at most 32) are all ones, and the others zero.
#[inline(always)]
pub(super) fn leading_ones<I: Isa>(isa: I, bytes: usize) -> I::Reg {
    const ONES_THEN_ZEROS: [[u8; 32]; 2] = [[u8::MAX; 32], [0; 32]];
    load(isa, ONES_THEN_ZEROS.as_flattened(), 32 - bytes.min(32), I::BYTES)
}
