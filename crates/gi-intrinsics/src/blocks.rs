//! The loop drivers, which own blocks and tails.

use core::slice;

/// Slices that a loop walks together: `&[T]`, `&mut [T]`, or a tuple of two or three. Sealed.
pub trait Slices: Windows {}

pub(crate) trait Windows {
    type Start: Copy;

    /// Gives up the borrow for its start and (shortest) length.
    fn into_parts(self) -> (Self::Start, usize);

    /// # Safety
    /// `start` comes from `into_parts`, `at + len` is within its length, and the window overlaps
    /// no other.
    unsafe fn window(start: Self::Start, at: usize, len: usize) -> Self;
}

macro_rules! single_slice {
    ($slice:ty, $pointer:ty, $as_pointer:ident, $from_parts:ident) => {
        impl<T> Slices for $slice {}
        impl<T> Windows for $slice {
            type Start = $pointer;

            #[inline(always)]
            fn into_parts(self) -> (Self::Start, usize) {
                let len = self.len();
                (self.$as_pointer(), len)
            }

            #[inline(always)]
            unsafe fn window(start: Self::Start, at: usize, len: usize) -> Self {
                // SAFETY: the caller keeps the window inside the original borrow and unshared.
                unsafe { slice::$from_parts(start.add(at), len) }
            }
        }
    };
}

single_slice!(&[T], *const T, as_ptr, from_raw_parts);
single_slice!(&mut [T], *mut T, as_mut_ptr, from_raw_parts_mut);

macro_rules! slice_tuple {
    ($($member:ident $index:tt),+) => {
        impl<$($member: Slices),+> Slices for ($($member,)+) {}
        impl<$($member: Windows),+> Windows for ($($member,)+) {
            type Start = ($($member::Start,)+);

            #[inline(always)]
            fn into_parts(self) -> (Self::Start, usize) {
                let parts = ($(self.$index.into_parts(),)+);
                (($(parts.$index.0,)+), usize::MAX$(.min(parts.$index.1))+)
            }

            #[inline(always)]
            unsafe fn window(start: Self::Start, at: usize, len: usize) -> Self {
                // SAFETY: a window within the shortest member is within each of them.
                unsafe { ($($member::window(start.$index, at, len),)+) }
            }
        }
    };
}

slice_tuple!(A 0, B 1);
slice_tuple!(A 0, B 1, C 2);

#[inline(always)]
pub(crate) fn in_order<B: Windows>(slices: B, step: usize, mut body: impl FnMut(usize, B)) {
    let (start, len) = slices.into_parts();
    let whole = len - len % step;
    let mut at = 0;
    while at < whole {
        // SAFETY: `at` is a multiple of `step` below `whole`, and each is visited once.
        body(at, unsafe { B::window(start, at, step) });
        at += step;
    }
    if whole < len {
        // SAFETY: this is the part after the whole blocks.
        body(whole, unsafe { B::window(start, whole, len % step) });
    }
}

#[inline(always)]
pub(crate) fn interleaved<B: Windows>(slices: B, step: usize, mut body: impl FnMut(usize, B)) {
    const STREAMS: usize = 4;
    /// Shorter slices are likely to be in a cache, where one stream is as fast.
    const SHORTEST: usize = 1 << 17;
    let (start, len) = slices.into_parts();
    let whole = len - len % step;
    let stride =
        if len < SHORTEST { step.min(whole) } else { (len / step).div_ceil(STREAMS) * step };
    let (mut first, last_round) = (0, whole - stride);
    while first < stride {
        let mut at = first;
        loop {
            // SAFETY: `at` is a multiple of `step` below `whole`, and each of those is
            // `first + k·stride` for one `first` below `stride` and one `k`.
            body(at, unsafe { B::window(start, at, step) });
            if at >= last_round {
                break;
            }
            at += stride;
        }
        first += step;
    }
    if whole < len {
        // SAFETY: this is the part after the whole blocks.
        body(whole, unsafe { B::window(start, whole, len % step) });
    }
}
