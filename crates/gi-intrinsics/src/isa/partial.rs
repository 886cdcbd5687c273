//! Loads and stores of less than 16 bytes.
//!
//! Partial vectors are assembled from overlapping words. A stack buffer would stall the load that
//! follows it, and AVX's masked moves may fault on masked-off lanes on AMD CPUs.
//! The code for the last few bytes is not forced inline, so that it is optimized once.

use bytemuck::{Pod, bytes_of};

use super::resize;

/// Up to 16 of `bytes`, then zeros.
#[inline(always)]
pub(super) fn load_128<R: Pod>(bytes: &[u8]) -> R {
    match bytes.first_chunk::<16>() {
        Some(whole) => resize(*whole),
        None if bytes.is_empty() => R::zeroed(),
        None => resize(load_under_16(bytes)),
    }
}

#[inline]
fn load_under_16(bytes: &[u8]) -> u128 {
    let len = bytes.len() % 16;
    let (low, high) = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        // Two shifts, because the count reaches 64.
        (u64::from_le_bytes(*first), u64::from_le_bytes(*last) >> 8 >> (8 * (15 - len)))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let (first, last) = (u32::from_le_bytes(*first), u32::from_le_bytes(*last));
        (u64::from(first) | u64::from(last) << (8 * (len - 4)), 0)
    } else if let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) {
        let middle = u64::from(bytes[bytes.len() / 2]) << (8 * (len / 2));
        (u64::from(first) | middle | u64::from(last) << (8 * (len - 1)), 0)
    } else {
        (0, 0)
    };
    (u128::from(high) << 64 | u128::from(low)).to_le()
}

/// As many of 16 bytes as `out` has room for.
#[inline(always)]
pub(super) fn store_128<R: Pod>(reg: R, out: &mut [u8]) {
    if let Some(whole) = out.first_chunk_mut::<16>() {
        *whole = resize(reg);
    } else if !out.is_empty() {
        store_under_16(resize(reg), out);
    }
}

#[inline]
fn store_under_16(bytes: u128, out: &mut [u8]) {
    let Some(bytes) = bytes_of(&bytes).get(..out.len()) else { return };
    let _ = copy_ends::<8>(bytes, out)
        || copy_ends::<4>(bytes, out)
        || copy_ends::<2>(bytes, out)
        || copy_ends::<1>(bytes, out);
}

/// Copies the first and last `N` bytes, if there are that many.
#[inline(always)]
fn copy_ends<const N: usize>(from: &[u8], to: &mut [u8]) -> bool {
    if let (Some(from), Some(to)) = (from.first_chunk::<N>(), to.first_chunk_mut()) {
        *to = *from;
    }
    if let (Some(from), Some(to)) = (from.last_chunk::<N>(), to.last_chunk_mut()) {
        *to = *from;
    }
    to.len() >= N
}
