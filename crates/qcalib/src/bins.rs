//! The collectors' logarithmic bins: one for each sign, exponent and top seven mantissa bits.

use alloc::vec::Vec;

use gi_intrinsics::{Simd, Vector};

/// Names a bin. It is the top 16 bits of an `f32` with the sign moved to the bottom, so that keys
/// ascend with magnitude and the bins of a tensor lie close together.
pub(crate) type Key = u16;

/// The number of keys that share an exponent.
pub(crate) const OCTAVE: usize = 256;

/// This key and all above it are those of infinities and NaNs.
pub(crate) const NON_FINITE: Key = 0xff00;

pub(crate) fn key_of(x: f32) -> Key {
    ((x.to_bits() >> 16) as u16).rotate_left(1)
}

/// [`key_of`] for each lane, less `base`, modulo 2¹⁶. `base` must be even.
#[inline(always)]
pub(crate) fn keys_above<S: Simd>(x: Vector<f32, S>, base: usize) -> Vector<u32, S> {
    let (simd, bits) = (x.simd(), x.cast::<u32>());
    let magnitude = (bits + bits - simd.splat((base as u32) << 16)) >> 17;
    (magnitude + magnitude) | bits >> 31
}

/// A bin that holds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bin {
    pub(crate) key: Key,
    pub(crate) count: u64,
}

impl Bin {
    pub(crate) fn is_negative(self) -> bool {
        self.key & 1 == 1
    }

    /// Its place among the bins of its sign.
    pub(crate) fn index(self) -> u64 {
        u64::from(self.key >> 1)
    }

    /// The bin's least magnitude, and that of the next bin, which may be infinite.
    pub(crate) fn edges(self) -> (f32, f32) {
        let bits = u32::from(self.key >> 1) << 16;
        (f32::from_bits(bits), f32::from_bits(bits + (1 << 16)))
    }
}

/// Appends the non-zero `counts`, whose keys start at `first`, to `bins`.
pub(crate) fn append_occupied(first: usize, counts: &[u64], bins: &mut Vec<Bin>) {
    let mut occupied = [Bin { key: 0, count: 0 }; OCTAVE];
    for (octave, counts) in counts.chunks(OCTAVE).enumerate() {
        // Written without a branch on the count, which would be unpredictable.
        let mut len = 0;
        for (key, &count) in (first + octave * OCTAVE..).zip(counts) {
            occupied[len % OCTAVE] = Bin { key: key as Key, count };
            len += usize::from(count > 0);
        }
        bins.extend_from_slice(&occupied[..len]);
    }
}

/// Sorts `bins` by key and adds up those with the same one.
pub(crate) fn coalesce(bins: &mut Vec<Bin>) {
    bins.sort_by_key(|bin| bin.key);
    bins.dedup_by(|later, kept| {
        let same = later.key == kept.key;
        if same {
            kept.count += later.count;
        }
        same
    });
}
