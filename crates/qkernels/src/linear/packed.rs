//! Weights that are ready for the kernels.

use core::{fmt, marker::PhantomData};

use super::layout::Layout;
use crate::{Code, Error};

/// [`Weights`](super::Weights) in the form that the kernels read, for inputs of type `Q`, in
/// storage `B`. Any back end can use them.
///
/// A host can pack them for a device, which then reads them straight from flash:
///
/// ```
/// use qkernels::{Cpu, QuantParams, linear::{self, Packed, Weights}};
///
/// // In a build script, which writes `packed.as_bytes()` to a file:
/// let weights = Weights::output_major(&[1, 2, 3], 1, 3)?;
/// let packed = weights.pack(QuantParams::<i8>::from_scale(0.1, 0)?, vec![0; weights.packed_bytes()])?;
/// let file = packed.as_bytes();
///
/// // On the device, with `include_bytes!`:
/// let (packed, mut sum) = (Packed::<i8, _>::from_bytes(file)?, [0]);
/// linear::matmul_acc(Cpu::detect(), &[10, 20, 30], &packed, &mut sum)?;
/// assert_eq!(sum, [140]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[derive(Clone)]
pub struct Packed<Q, B> {
    storage: B,
    /// Aligned when it was packed. Storage that moves only loses some speed.
    start: usize,
    pub(crate) layout: Layout,
    code: PhantomData<Q>,
}

impl<'a, Q: Code> Packed<Q, &'a [u8]> {
    /// Borrows what [`as_bytes`](Self::as_bytes) gave, on this target or any other.
    ///
    /// # Errors
    /// [`Error::PackedForm`] if the bytes are cut short, for inputs of the other type, or from a
    /// release with another form. Damage to the weights themselves is not found.
    pub const fn from_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        match Layout::read(bytes) {
            Some(layout) if layout.flip == Q::FLIP => Ok(Self::new(bytes, 0, layout)),
            _ => Err(Error::PackedForm),
        }
    }
}

impl<Q, B: AsRef<[u8]>> Packed<Q, B> {
    pub(super) const fn new(storage: B, start: usize, layout: Layout) -> Self {
        Self { storage, start, layout, code: PhantomData }
    }

    /// The length of a row of results.
    pub fn outputs(&self) -> usize {
        self.layout.outputs
    }

    /// The length of a row of inputs; in a convolution, the weights of one output.
    pub fn inputs(&self) -> usize {
        self.layout.inputs
    }

    /// The packed form, for [`from_bytes`](Packed::from_bytes). It may change with any release, so
    /// make it in each build, and keep the plain weights in files.
    pub fn as_bytes(&self) -> &[u8] {
        &self.storage.as_ref()[self.start..][..self.layout.bytes()]
    }
}

impl<Q, B> fmt::Debug for Packed<Q, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed")
            .field("outputs", &self.layout.outputs)
            .field("inputs", &self.layout.inputs)
            .finish_non_exhaustive()
    }
}
