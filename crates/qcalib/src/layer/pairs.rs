//! Which weights x86 adds in one saturating 16-bit sum.

use alloc::vec::Vec;

/// 255 times this is the greatest such product that fits an `i16`.
pub(super) const PAIR_BOUND: f32 = 128.0;

/// The inputs that each input may be paired with. `inputs` stands for none.
///
/// A filter is stored channel by channel, but engines read it position by position. With an odd
/// number of channels, some pad each position and some do not, so both neighbours count.
pub(super) fn partners(inputs: usize, positions: usize) -> Vec<[usize; 2]> {
    let channels = inputs / positions;
    let stored = |read: usize| match read < inputs {
        true => read % channels * positions + read / channels,
        false => inputs,
    };
    let of_input = |input: usize| {
        let read = input % positions * channels + input / positions;
        match positions == 1 || channels.is_multiple_of(2) {
            true => [stored(read ^ 1), inputs],
            false => [stored(read.wrapping_sub(1)), stored(read + 1)],
        }
    };
    (0..inputs).map(of_input).collect()
}
