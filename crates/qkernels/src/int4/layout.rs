//! Where each code, scale and zero point is stored, and the order in which blocks are visited.

use crate::{Axis, Error, error::check_len};

/// The most blocks that are worked on together, and the most elements in a run.
pub(super) const GROUP: usize = 128;

/// How a tensor `[outer, extent, inner]` with `n` blocks along its extent is stored. A byte holds
/// two codes, the first in its low half. Padding is zero bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// ONNX's blocked `DequantizeLinear` with `INT4` tensors. The codes keep the tensor's shape and
    /// order; scales and zero points are `[outer, n, inner]`.
    DequantizeLinear,
    /// ONNX Runtime's `MatMulNBits`, which moves the blocked axis last and adds 8 to codes and zero
    /// points. The codes are `[outer · inner, n, block_len / 2]` bytes, scales are
    /// `[outer · inner, n]`, and each row of zero points starts a new byte.
    ///
    /// So axis 0 of `[K, N]` and axis 1 of `[N, K]` give the same bytes.
    MatMulNBits,
}

/// A tensor cut into blocks along one axis, and its layout. The last block may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocks {
    pub(super) layout: Layout,
    pub(super) axis: Axis,
    pub(super) len: usize,
    /// The blocks along the axis.
    pub(super) along: usize,
}

impl Blocks {
    /// Blocks of `block_len` elements along `axis`.
    ///
    /// # Errors
    /// [`Error::BlockLen`] if that is 0 or, for `MatMulNBits`, no power of two from 16 up.
    /// [`Error::ShapeOverflow`] if the padded tensor has too many elements.
    pub fn new(layout: Layout, axis: Axis, block_len: usize) -> Result<Self, Error> {
        let fits = block_len >= 16 && block_len.is_power_of_two();
        if block_len == 0 || layout == Layout::MatMulNBits && !fits {
            return Err(Error::BlockLen(block_len));
        }
        let along = axis.extent().div_ceil(block_len);
        if layout == Layout::MatMulNBits {
            let padded = along.checked_mul(block_len).ok_or(Error::ShapeOverflow)?;
            Axis::new(axis.outer(), padded, axis.inner())?;
        }
        Ok(Self { layout, axis, len: block_len, along })
    }

    /// The number of blocks, and so of scales.
    pub fn count(self) -> usize {
        self.along * self.lines()
    }

    /// The bytes that the codes take.
    pub fn code_bytes(self) -> usize {
        (self.stored_extent() * self.lines()).div_ceil(2)
    }

    /// The bytes that the zero points take.
    pub fn zero_point_bytes(self) -> usize {
        (self.stored_zero_points() * self.lines()).div_ceil(2)
    }

    fn lines(self) -> usize {
        self.axis.outer() * self.axis.inner()
    }

    fn stored_extent(self) -> usize {
        match self.layout {
            Layout::DequantizeLinear => self.axis.extent(),
            Layout::MatMulNBits => self.along * self.len,
        }
    }

    fn stored_zero_points(self) -> usize {
        self.along.next_multiple_of(if self.layout == Layout::MatMulNBits { 2 } else { 1 })
    }

    /// The XOR between a code's low four bits and what is stored.
    pub(super) fn flip(self) -> u8 {
        if self.layout == Layout::MatMulNBits { 8 } else { 0 }
    }

    pub(super) fn check(
        self,
        elements: usize,
        codes: usize,
        scales: usize,
        zero_points: Option<usize>,
    ) -> Result<(), Error> {
        check_len(self.axis.elements(), elements)?;
        check_len(self.code_bytes(), codes)?;
        check_len(self.count(), scales)?;
        zero_points.map_or(Ok(()), |bytes| check_len(self.zero_point_bytes(), bytes))
    }

    /// The places of the elements that follow `[outer, index, inner]` in the tensor's order, in an
    /// array that has `extent` entries along the axis.
    fn places(self, extent: usize, [outer, index, inner]: [usize; 3]) -> Places {
        let width = self.axis.inner();
        if self.layout == Layout::MatMulNBits && width > 1 {
            Places { first: (outer * width + inner) * extent + index, step: extent }
        } else {
            Places { first: (outer * extent + index) * width + inner, step: 1 }
        }
    }

    pub(super) fn code_places(self, element: [usize; 3]) -> Places {
        self.places(self.stored_extent(), element)
    }

    /// Calls `body` on groups that together hold every block.
    pub(super) fn for_each_group(self, body: &mut dyn FnMut(Group)) {
        let (extent, width) = (self.axis.extent(), self.axis.inner());
        let per_group = if width == 1 { GROUP } else { 1 };
        for outer in 0..if self.count() == 0 { 0 } else { self.axis.outer() } {
            for block in (0..self.along).step_by(per_group) {
                let index = block * self.len;
                let rows = (extent - index).min(self.len.saturating_mul(per_group));
                for inner in (0..width).step_by(GROUP) {
                    body(Group {
                        corner: [outer, index, inner],
                        start: (outer * extent + index) * width + inner,
                        rows,
                        blocks: if width == 1 { self.along - block } else { width - inner }
                            .min(GROUP),
                        scales: self.places(self.along, [outer, block, inner]),
                        zero_points: self.places(self.stored_zero_points(), [outer, block, inner]),
                    });
                }
            }
        }
    }
}

/// Evenly spaced places in an array of scales, or of 4-bit values.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub(super) first: usize,
    pub(super) step: usize,
}

impl Places {
    #[inline]
    pub(super) fn of(self, index: usize) -> usize {
        self.first + index * self.step
    }
}

/// Up to [`GROUP`] blocks: one after another where the axis is the last, and else side by side.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// The indices of its first element.
    pub(super) corner: [usize; 3],
    /// That element's place in the tensor.
    pub(super) start: usize,
    /// How far it reaches along the axis.
    pub(super) rows: usize,
    pub(super) blocks: usize,
    pub(super) scales: Places,
    pub(super) zero_points: Places,
}

impl Group {
    /// The indices of the first element of row `row`.
    #[inline]
    pub(super) fn row(self, row: usize) -> [usize; 3] {
        [self.corner[0], self.corner[1] + row, self.corner[2]]
    }
}

/// A factor and a zero point for each of up to [`GROUP`] blocks or elements.
#[repr(align(64))]
pub(super) struct Lines {
    pub(super) factors: [f32; GROUP],
    pub(super) zeros: [f32; GROUP],
}

impl Lines {
    pub(super) const EMPTY: Self = Self { factors: [0.0; _], zeros: [0.0; _] };

    /// Those of `count` elements from `start` on, in consecutive `blocks` of `len`.
    #[inline]
    pub(super) fn spread(&mut self, blocks: &Self, len: usize, start: usize, count: usize) {
        let (mut block, mut at, mut left) = (start / len, 0, len - start % len);
        while at < count {
            let end = at + left.min(count - at);
            self.factors[at..end].fill(blocks.factors[block]);
            self.zeros[at..end].fill(blocks.zeros[block]);
            (block, at, left) = (block + 1, end, len);
        }
    }
}
