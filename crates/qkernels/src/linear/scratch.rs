//! The working memory of a product, and so the pieces that it is cut into.

use core::ops::Range;

use crate::target::BySystem;

/// The most rows in a strip.
pub(crate) const ROWS: usize = BySystem { hosted: 8, bare_metal: 8, microcontroller: 2 }.here();

/// The most columns in a strip.
pub(crate) const COLUMNS: usize =
    BySystem { hosted: 256, bare_metal: 64, microcontroller: 8 }.here();

/// The bytes of a row's inputs that are arranged at a time.
pub(crate) const DEPTH: usize =
    BySystem { hosted: 1024, bare_metal: 256, microcontroller: 32 }.here();

/// On a cache line of its own, where there is a cache.
#[cfg_attr(not(target_os = "none"), repr(align(64)))]
pub(crate) struct Aligned<T>(pub(crate) T);

/// The accumulators of a strip.
pub(crate) type Sums = [[i32; COLUMNS]; ROWS];

pub(crate) const NO_SUMS: Sums = [[0; _]; _];

/// A row of arranged inputs. It has a cache line more than needed, so that rows fall in different
/// sets of the cache. Plain tiles read the inputs where they are.
pub(super) const WORDS: usize =
    BySystem { hosted: DEPTH / 4 + 16, bare_metal: DEPTH / 4, microcontroller: 0 }.here();

/// A strip's inputs, in the order and form that its tiles want.
pub(super) type Arranged = [i32];

/// Calls `body` with room to arrange rows of `inputs`.
#[inline(always)]
pub(super) fn with_arranged(inputs: usize, body: impl FnOnce(&mut Arranged)) {
    // Clearing the room is a cost that shows, and Arm's tiles use only as much as they have inputs.
    const FEW: usize = DEPTH / 8;
    let (mut small, mut large);
    body(if cfg!(target_arch = "aarch64") && inputs <= FEW {
        small = Aligned([0; ROWS * FEW / 4]);
        &mut small.0
    } else {
        large = Aligned([0; ROWS * WORDS]);
        &mut large.0
    });
}

/// Where the rows of a product come from.
pub(crate) trait Source {
    /// The inputs that a group has in `rows`, from number `first` on: all of them, or a multiple of 16.
    fn rows(&mut self, rows: Range<usize>, group: usize, first: usize) -> Rows<'_>;
}

/// Some rows of inputs, or a stretch of each.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    /// From the first input on. What lies between and after the rows may be read, to no effect.
    pub(crate) bytes: &'a [u8],
    pub(crate) stride: usize,
    pub(crate) count: usize,
    pub(crate) len: usize,
    /// The XOR that makes them signed.
    pub(crate) flip: u8,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    pub(super) fn row(&self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.stride..][..self.len]
    }
}
