//! Repeatable random data.

use std::ops::RangeInclusive;

use bytemuck::Pod;

/// SplitMix64: the same numbers on every platform and in every release.
#[derive(Clone, Debug)]
pub struct Rng(u64);

impl Rng {
    /// A generator that `seed` determines.
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Any bit pattern of a type of up to 8 bytes; for floats that includes NaN.
    pub fn bits<T: Pod>(&mut self) -> T {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bytemuck::pod_read_unaligned(&(mixed ^ mixed >> 31).to_le_bytes()[..size_of::<T>()])
    }

    /// An integer in `range`.
    pub fn int(&mut self, range: RangeInclusive<i32>) -> i32 {
        let (least, greatest) = (i64::from(*range.start()), i64::from(*range.end()));
        (least + self.bits::<i64>().rem_euclid(greatest - least + 1)) as i32
    }

    /// One of `choices`.
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.bits::<u32>() as usize % choices.len()]
    }

    /// Uniform from `low` up to `high`.
    pub fn uniform(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * ((self.bits::<u32>() >> 8) as f32 / 16_777_216.0)
    }

    /// Standard normal.
    pub fn gaussian(&mut self) -> f32 {
        let radius = (-2.0 * libm::logf(1.0 - self.uniform(0.0, 1.0))).sqrt();
        radius * libm::cosf(self.uniform(0.0, std::f32::consts::TAU))
    }

    /// `len` values from `value`.
    pub fn vec<T>(&mut self, len: usize, mut value: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..len).map(|_| value(self)).collect()
    }
}
