//! Reading one plain type as another.

use bytemuck::Pod;

/// The first bytes of `from`, followed by zeros if `B` is larger.
///
/// Unlike a transmute, it compiles for any two types, so one generic body can name the
/// instructions of several widths.
#[inline(always)]
pub(crate) fn resize<A: Pod, B: Pod>(from: A) -> B {
    #[repr(C)]
    union Overlay<A: Copy, B: Copy> {
        from: A,
        to: B,
    }
    if const { size_of::<B>() <= size_of::<A>() } {
        // SAFETY: `from` has no padding and covers `to`, for which any bits are valid.
        unsafe { Overlay { from }.to }
    } else {
        let mut overlay = Overlay { to: B::zeroed() };
        overlay.from = from;
        // SAFETY: every byte of `to` was written, and any bits are valid for it.
        unsafe { overlay.to }
    }
}
