//! A layer's weights as a model stores them, and their packing.

use gi_intrinsics::MAX_VECTOR_BYTES;

use super::{
    layout::{CHANNELS, FORMS, InputForm, Layout, Line, PANEL, TAP_HEADER, TAPS, TapLine},
    packed::Packed,
};
use crate::{
    Code, Error, QuantParams,
    error::{check_len, check_one_or_each, check_rows},
};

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
    window: [usize; 2],
    groups: usize,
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
        Ok(Self {
            codes,
            outputs,
            inputs,
            strides: [inputs, 1],
            zero_points: &[0],
            bias: &[0],
            window: [1, 1],
            groups: 1,
        })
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

    /// The same weights for a [convolution](crate::conv) with windows of `size`, `[down, across]`.
    /// An output's inputs are then `[down, across, channels / groups]`. Channels and outputs are both
    /// cut into `groups` equal runs, and each run of outputs sees only its run of channels.
    ///
    /// # Errors
    /// [`Error::Window`] for an empty window; [`Error::PartialRow`] unless its taps divide the inputs;
    /// [`Error::Groups`] unless the groups divide the outputs.
    pub fn for_convolution(self, size: [usize; 2], groups: usize) -> Result<Self, Error> {
        let taps = size[0].checked_mul(size[1]).filter(|&taps| taps > 0);
        check_rows(self.inputs, taps.ok_or(Error::Window)?)?;
        if !self.outputs.is_multiple_of(groups) {
            return Err(Error::Groups(groups));
        }
        Ok(Self { window: size, groups, ..self })
    }

    /// The storage that [`pack`](Self::pack) needs: little more than a byte for each weight, once
    /// a group's outputs are rounded up to a multiple of 32, and their inputs to one of 16.
    pub fn packed_bytes(self) -> usize {
        self.layout().bytes().saturating_add(MAX_VECTOR_BYTES - 1)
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
        let layout =
            Layout { input_zero: input.zero_point() as u8, flip: Q::FLIP, ..self.layout() };
        let start = self.write(&layout, storage.as_mut())?;
        Ok(Packed::new(storage, start, layout))
    }

    /// All but what it says of the inputs.
    fn layout(self) -> Layout {
        let Self { outputs, inputs, groups, window, .. } = self;
        let has_zero_points = self.zero_points.iter().any(|&zero_point| zero_point != 0);
        Layout { outputs, inputs, groups, window, has_zero_points, input_zero: 0, flip: 0 }
    }

    /// Returns where the packed form starts.
    fn write(self, layout: &Layout, storage: &mut [u8]) -> Result<usize, Error> {
        let expected = self.packed_bytes();
        check_len(expected, storage.len().min(expected))?;
        let start = storage.as_ptr().addr().wrapping_neg() % MAX_VECTOR_BYTES;
        let (panels, rest) = storage[start..][..layout.bytes()].split_at_mut(layout.panels_bytes());
        let (zero_points, trailer) = rest.split_at_mut(rest.len() - Layout::BYTES);
        panels.fill(0);
        for output in 0..self.outputs {
            let offset = self.offset(output, (layout.input_zero ^ layout.flip) as i8)?;
            if layout.is_depthwise() {
                self.write_taps(layout, output, offset, panels.as_chunks_mut().0);
            } else {
                self.write_column(layout, output, offset, panels.as_chunks_mut().0);
            }
        }
        for (place, &zero_point) in zero_points.iter_mut().zip(self.zero_points.iter().cycle()) {
            *place = zero_point as u8;
        }
        layout.write(trailer);
        Ok(start)
    }

    #[inline]
    fn codes_of(self, output: usize) -> impl Iterator<Item = i8> {
        let codes = self.codes[output * self.strides[0]..].iter().step_by(self.strides[1]);
        codes.take(self.inputs).copied()
    }

    /// An output's sum where all inputs are at level 0.
    fn offset(self, output: usize, zero_level: i8) -> Result<i32, Error> {
        let zero_point = i64::from(self.zero_points[output % self.zero_points.len()]);
        let (mut above, mut below) = (0, 0);
        for code in self.codes_of(output) {
            above += (i64::from(code) - zero_point).max(0);
            below += (i64::from(code) - zero_point).min(0);
        }
        let bias = i64::from(self.bias[output % self.bias.len()]);
        let offset = bias - i64::from(zero_level) * (above + below);
        for extreme in [127 * above - 128 * below, 127 * below - 128 * above] {
            i32::try_from(offset + extreme).map_err(|_| Error::SumOverflow)?;
        }
        Ok(offset as i32)
    }

    fn write_column(self, layout: &Layout, output: usize, offset: i32, lines: &mut [Line]) {
        let (group, within) = (output / layout.group_outputs(), output % layout.group_outputs());
        let panel = group * layout.group_panels() + within / PANEL;
        let (panel, at) = (&mut lines[panel * layout.panel_lines()..], 4 * (within % PANEL));
        let (mut even, mut odd) = (0i32, 0i32);
        for (input, code) in self.codes_of(output).enumerate() {
            panel[input / 4][at + input % 4] = code as u8;
            let total = if input / 4 % 2 == 1 { &mut odd } else { &mut even };
            *total = total.wrapping_add(code.into());
        }
        for (form, excess) in [
            (InputForm::Signed, 0),
            (InputForm::Unsigned, even.wrapping_add(odd).wrapping_mul(128)),
            (InputForm::Alternating, odd),
        ] {
            let offset = offset.wrapping_sub(excess).to_le_bytes();
            panel[layout.panel_lines() - FORMS + form as usize][at..at + 4]
                .copy_from_slice(&offset);
        }
    }

    fn write_taps(self, layout: &Layout, output: usize, mut offset: i32, lines: &mut [TapLine]) {
        let (panel, at) =
            (&mut lines[output / CHANNELS * layout.panel_lines()..], output % CHANNELS);
        for (tap, code) in self.codes_of(output).enumerate() {
            panel[TAP_HEADER + tap][at] = code as u8;
            if tap % TAPS % 2 == 1 {
                offset = offset.wrapping_sub(code.into());
            }
        }
        panel.as_flattened_mut()[4 * at..][..4].copy_from_slice(&offset.to_le_bytes());
    }
}
