//! A tensor seen along one axis.

use crate::Error;

/// A row-major tensor seen as `[outer, extent, inner]`: one axis, with the axes before it and
/// those after it each flattened.
///
/// ```
/// let axis = qkernels::Axis::of(&[8, 512, 7, 7], 1)?;
/// assert_eq!((axis.outer(), axis.extent(), axis.inner()), (8, 512, 49));
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    outer: usize,
    extent: usize,
    inner: usize,
}

impl Axis {
    /// Axis number `axis` of a tensor of this `shape`.
    ///
    /// # Errors
    /// [`Error::NoSuchAxis`], or [`Error::ShapeOverflow`] as for [`new`](Self::new).
    #[inline]
    pub fn of(shape: &[usize], axis: usize) -> Result<Self, Error> {
        let &extent = shape.get(axis).ok_or(Error::NoSuchAxis { axis, rank: shape.len() })?;
        Self::new(product(&shape[..axis])?, extent, product(&shape[axis + 1..])?)
    }

    /// The middle axis of `[outer, extent, inner]`.
    ///
    /// # Errors
    /// [`Error::ShapeOverflow`] if the product of those that are not zero does not fit `usize`.
    #[inline]
    pub fn new(outer: usize, extent: usize, inner: usize) -> Result<Self, Error> {
        product(&[outer.max(1), extent.max(1), inner.max(1)])?;
        Ok(Self { outer, extent, inner })
    }

    /// The product of the extents before the axis.
    #[inline]
    pub fn outer(self) -> usize {
        self.outer
    }

    /// The length of the axis.
    #[inline]
    pub fn extent(self) -> usize {
        self.extent
    }

    /// The product of the extents after the axis.
    #[inline]
    pub fn inner(self) -> usize {
        self.inner
    }

    /// The number of elements in the tensor.
    #[inline]
    pub fn elements(self) -> usize {
        self.outer * self.extent * self.inner
    }
}

#[inline]
fn product(extents: &[usize]) -> Result<usize, Error> {
    extents
        .iter()
        .try_fold(1usize, |total, &extent| total.checked_mul(extent))
        .ok_or(Error::ShapeOverflow)
}
