//! For the targets on which AMX is not used.

use crate::{InputBlock, Panel};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Amx {}

impl Amx {
    #[inline]
    pub(crate) fn request() -> Option<Self> {
        None
    }

    /// # Safety
    /// None is needed: there is no `self`.
    #[inline]
    pub(crate) unsafe fn multiply(self, _: &[InputBlock], _: &[Panel], _: &mut [i32], _: usize) {
        match self {}
    }
}
