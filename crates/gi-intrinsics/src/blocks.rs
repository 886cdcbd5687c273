//! The loop drivers, which own blocks and tails.

use core::slice;

/// Slices that a loop walks together: `&[T]`, `&mut [T]`, or a tuple of two or three. Sealed.
pub trait Slices: Windows {}

pub(crate) trait Windows {
    type Start: Copy;

    /// Gives up the borrow for its start and (shortest) length.
    fn into_parts(self) -> (Self::Start, usize);

    /// # Safety
    /// `start` comes from `into_parts`, `at + len` is within its length, and unless `Self` is
    /// `Copy` the window overlaps no other.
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

/// Main memory serves this many distant streams faster than one.
const STREAMS: usize = 4;

/// Rows that lie `stride` apart, dealt into streams of `rounds` rows each.
#[derive(Clone, Copy)]
struct Streams {
    rounds: usize,
    stride: usize,
}

impl Streams {
    /// Calls `body(round, first, spacing)`: the round's rows start at `first + k·spacing`.
    #[inline(always)]
    fn for_each_round(self, mut body: impl FnMut(usize, usize, usize)) {
        for round in 0..self.rounds {
            body(round, round * self.stride, self.rounds * self.stride);
        }
    }
}

#[inline(always)]
pub(crate) fn interleaved<B: Windows>(slices: B, step: usize, mut body: impl FnMut(usize, B)) {
    /// Shorter slices are likely to be in a cache, where one stream is as fast. They take a single
    /// round, in which each block is a stream.
    const SHORTEST: usize = 1 << 17;
    let (start, len) = slices.into_parts();
    let (blocks, whole) = (len / step, len - len % step);
    let rounds = if len < SHORTEST { blocks.min(1) } else { blocks.div_ceil(STREAMS) };
    Streams { rounds, stride: step }.for_each_round(
        #[inline(always)]
        |_, mut at, spacing| loop {
            // SAFETY: `at` is a multiple of `step` below `whole`, and each of those is
            // `first + k·spacing` for one round and one `k`.
            body(at, unsafe { B::window(start, at, step) });
            if at >= whole - spacing {
                break;
            }
            at += spacing;
        },
    );
    if whole < len {
        // SAFETY: this is the part after the whole blocks.
        body(whole, unsafe { B::window(start, whole, len % step) });
    }
}

#[inline(always)]
pub(crate) fn in_rounds<B: Windows + Copy>(
    slices: B,
    rounds: usize,
    stride: usize,
    width: usize,
    mut body: impl FnMut(usize, [B; STREAMS]),
) {
    let (start, len) = slices.into_parts();
    let Some(last_row) = rounds.saturating_mul(STREAMS).checked_sub(1) else { return };
    let last = last_row.checked_mul(stride).filter(|_| rounds <= usize::MAX / STREAMS);
    assert!(
        last.is_some_and(|last| last <= len && width <= len - last),
        "a row ends past the slices"
    );
    Streams { rounds, stride }.for_each_round(
        #[inline(always)]
        |round, first, spacing| {
            let mut rows = [slices; STREAMS];
            for k in 0..STREAMS {
                // SAFETY: no row ends after the last, and slices that are `Copy` may be shared.
                rows[k] = unsafe { B::window(start, first + k * spacing, width) };
            }
            body(round, rows);
        },
    );
}
