//! A layer's weights, as a model stores them and as the matrix product reads them.
//!
//! The packed form is the same for every back end. It is a row of panels of [`PANEL`] outputs. A
//! panel starts with a line of offsets and a line of zero points, as `i32`; each further line has
//! four consecutive weights for each output. Weights and their zero points are stored plus 128,
//! and inputs are read as signed, since VNNI multiplies unsigned by signed bytes.

use core::{fmt, marker::PhantomData};

use gi_intrinsics::MAX_VECTOR_BYTES;

use crate::{
    Code, Error, QuantParams,
    encode::Encoder,
    error::{check_len, check_one_or_each},
};

pub(super) const PANEL: usize = 32;

/// Four bytes for each output of a panel.
pub(super) type Line = [u8; 4 * PANEL];

/// The lines of a panel before its weights.
pub(super) const HEADER: usize = 2;

/// The `i8` weights of a layer, with their zero points and its bias, ready to be packed.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    codes: &'a [i8],
    outputs: usize,
    inputs: usize,
    /// From one output's weights to the next one's, and from one input's to the next.
    strides: [usize; 2],
    zero_points: &'a [i8],
    bias: &'a [i32],
}

impl<'a> Weights<'a> {
    /// Codes of shape `[outputs, inputs]`, as LiteRT and PyTorch store them.
    ///
    /// # Errors
    /// [`Error::Length`] unless there are that many; [`Error::EmptyAxis`]; [`Error::ShapeOverflow`].
    pub fn output_major(codes: &'a [i8], outputs: usize, inputs: usize) -> Result<Self, Error> {
        check_len(outputs.checked_mul(inputs).ok_or(Error::ShapeOverflow)?, codes.len())?;
        if codes.is_empty() {
            return Err(Error::EmptyAxis);
        }
        Ok(Self { codes, outputs, inputs, strides: [inputs, 1], zero_points: &[0], bias: &[0] })
    }

    /// Codes of shape `[inputs, outputs]`, as ONNX's `MatMul` has them.
    ///
    /// # Errors
    /// As [`output_major`](Self::output_major).
    pub fn input_major(codes: &'a [i8], inputs: usize, outputs: usize) -> Result<Self, Error> {
        Ok(Self { strides: [1, outputs], ..Self::output_major(codes, outputs, inputs)? })
    }

    /// The same weights with a zero point for each output, or one for all, in place of 0.
    ///
    /// # Errors
    /// [`Error::Length`].
    pub fn with_zero_points(self, zero_points: &'a [i8]) -> Result<Self, Error> {
        check_one_or_each(self.outputs, zero_points.len()).map(|()| Self { zero_points, ..self })
    }

    /// The same weights with a bias for each output, as [`quantize_bias`](super::quantize_bias)
    /// gives it.
    ///
    /// # Errors
    /// [`Error::Length`].
    pub fn with_bias(self, bias: &'a [i32]) -> Result<Self, Error> {
        check_len(self.outputs, bias.len()).map(|()| Self { bias, ..self })
    }

    /// The storage that [`pack`](Self::pack) needs: little more than a byte for each weight.
    pub fn packed_bytes(self) -> usize {
        let lines = self.outputs.div_ceil(PANEL).saturating_mul(panel_lines(self.inputs));
        lines.saturating_mul(size_of::<Line>()).saturating_add(MAX_VECTOR_BYTES - 1)
    }

    /// Packs them for inputs with the zero point of `input`. `storage` may be borrowed or owned:
    /// a `&mut [u8]`, an array or a `Vec`.
    ///
    /// # Errors
    /// [`Error::Length`] if `storage` has fewer than [`packed_bytes`](Self::packed_bytes).
    /// [`Error::SumOverflow`] if some input would take an output, with its bias, outside `i32`;
    /// without a bias that takes over 33,025 inputs. The storage may then have been written to.
    pub fn pack<Q: Code, B: AsRef<[u8]> + AsMut<[u8]>>(
        self,
        input: QuantParams<Q>,
        mut storage: B,
    ) -> Result<Packed<Q, B>, Error> {
        let start = self.write(Encoder::new(input).zero.into(), storage.as_mut())?;
        Ok(Packed { storage, start, outputs: self.outputs, inputs: self.inputs, code: PhantomData })
    }

    /// Returns where the first line starts.
    fn write(self, input_zero: i64, storage: &mut [u8]) -> Result<usize, Error> {
        let expected = self.packed_bytes();
        check_len(expected, storage.len().min(expected))?;
        let start = storage.as_ptr().addr().wrapping_neg() % MAX_VECTOR_BYTES;
        let lines: &mut [Line] = storage[start..expected].as_chunks_mut().0;
        lines.fill([0; _]);
        for output in 0..self.outputs {
            let panel = &mut lines[output / PANEL * panel_lines(self.inputs)..];
            let at = 4 * (output % PANEL);
            let zero = i32::from(self.zero_points[output % self.zero_points.len()]);
            let (mut above, mut below) = (0i64, 0i64);
            for input in 0..self.inputs {
                let code = self.codes[output * self.strides[0] + input * self.strides[1]];
                panel[HEADER + input / 4][at + input % 4] = code as u8 ^ 0x80;
                above += i64::from((i32::from(code) - zero).max(0));
                below += i64::from((i32::from(code) - zero).min(0));
            }
            let offset =
                i64::from(self.bias[output % self.bias.len()]) - input_zero * (above + below);
            for extreme in [127 * above - 128 * below, 127 * below - 128 * above] {
                i32::try_from(offset + extreme).map_err(|_| Error::SumOverflow)?;
            }
            panel[0][at..at + 4].copy_from_slice(&(offset as i32).to_ne_bytes());
            panel[1][at..at + 4].copy_from_slice(&(zero + 128).to_ne_bytes());
        }
        Ok(start)
    }
}

#[inline(always)]
pub(super) fn panel_lines(inputs: usize) -> usize {
    HEADER + inputs.div_ceil(4)
}

/// [`Weights`] in the form that the matrix product reads, for inputs of type `Q`, in storage `B`.
/// Any back end can use them. The form is not meant for files, and may change.
#[derive(Clone)]
pub struct Packed<Q, B> {
    storage: B,
    /// Aligned when it was packed. Storage that moves only loses some speed.
    start: usize,
    outputs: usize,
    inputs: usize,
    code: PhantomData<Q>,
}

impl<Q, B: AsRef<[u8]>> Packed<Q, B> {
    /// The length of a row of results.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The length of a row of inputs.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub(super) fn lines(&self) -> &[Line] {
        self.storage.as_ref()[self.start..].as_chunks().0
    }
}

impl<Q, B> fmt::Debug for Packed<Q, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packed")
            .field("outputs", &self.outputs)
            .field("inputs", &self.inputs)
            .finish_non_exhaustive()
    }
}
