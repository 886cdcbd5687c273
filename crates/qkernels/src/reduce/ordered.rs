//! The lane types in which elements are compared.

use gi_intrinsics::Lane;

/// A lane type in which elements are compared.
pub(super) trait Ordered: Lane {
    const LEAST: Self;
    const GREATEST: Self;
    /// For floats, the NaN whose bits are all ones: selecting it by a mask takes one `or`.
    const NAN: Self;
    /// How many row numbers a lane can tell apart.
    const TAGS: usize;

    fn tag(row: usize) -> Self;
    fn row(self) -> usize;

    /// The one value that stands for all that compare alike, so that results do not depend on the
    /// order in which they were met.
    #[inline(always)]
    fn canonical(self) -> Self {
        self
    }

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

impl Ordered for f32 {
    const LEAST: Self = Self::NEG_INFINITY;
    const GREATEST: Self = Self::INFINITY;
    const NAN: Self = Self::from_bits(u32::MAX);
    const TAGS: usize = 1 << 16;

    #[inline(always)]
    fn tag(row: usize) -> Self {
        // The floats from 1 up are normal, and in the order of their bits.
        Self::from_bits(1_f32.to_bits() + row as u32)
    }

    #[inline(always)]
    fn row(self) -> usize {
        usize::from(self.to_bits() as u16)
    }

    #[inline(always)]
    fn canonical(self) -> Self {
        if self.is_nan() { f32::NAN } else { self + 0.0 }
    }
}

macro_rules! ordered_integers {
    ($($lane:ty, $tags:expr;)*) => {$(
        impl Ordered for $lane {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
            const NAN: Self = 0;
            const TAGS: usize = $tags;

            #[inline(always)]
            fn tag(row: usize) -> Self {
                Self::MIN.wrapping_add(row as Self)
            }

            #[inline(always)]
            fn row(self) -> usize {
                self.abs_diff(Self::MIN) as usize
            }
        }
    )*};
}

ordered_integers! {
    i8, 1 << 8;
    u8, 1 << 8;
    i32, 1 << 16;
}
