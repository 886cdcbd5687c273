//! The test by which a second pass leaves out what the first did.

use qcalib::Distribution;

/// Which values count: the finite ones above a cut-off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Keep {
    All,
    Above(f32),
}

impl Keep {
    pub(crate) fn of(kept: &Distribution) -> Self {
        if kept.masked() == 0 && kept.non_finite() == 0 {
            Self::All
        } else {
            Self::above_masks(kept)
        }
    }

    pub(crate) fn above_masks(kept: &Distribution) -> Self {
        Self::Above(kept.mask_cutoff().unwrap_or(f32::NEG_INFINITY))
    }

    pub(crate) fn keeps(self, x: f32) -> bool {
        match self {
            Self::All => true,
            Self::Above(cutoff) => x > cutoff && x.is_finite(),
        }
    }
}
