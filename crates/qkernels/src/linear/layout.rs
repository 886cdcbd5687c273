//! The packed form of a layer's weights. It is the same for every back end and target, so that a
//! host can pack them for a device.
//!
//! Each group of outputs is a row of panels of [`PANEL`] outputs. A panel's lines have four
//! consecutive weights for each output, and zeros fill the last [`STEP`]. It ends with a line of
//! little-endian `i32` offsets for each [`InputForm`]. The weights' zero points follow the panels,
//! unless all are 0. Last comes a line that ends in the [`Layout`] itself.
//!
//! A depthwise layer has panels of [`CHANNELS`] outputs: their offsets, then a line for each tap,
//! with zeros to fill the last pass of [`TAPS`].

use gi_intrinsics::{Cpu, MAX_VECTOR_BYTES, MatrixUnit};

pub(crate) const PANEL: usize = 32;

/// Four bytes for each output of a panel.
pub(crate) type Line = [u8; 4 * PANEL];

/// The lines that Arm's tiles take at a time: 16 inputs.
pub(crate) const STEP: usize = 4;

/// How a tile sees the inputs' levels. Each form has offsets that make up for it.
#[derive(Clone, Copy)]
pub(crate) enum InputForm {
    Signed,
    /// Plus 128, since VNNI multiplies unsigned by signed bytes.
    Unsigned,
    /// With those of odd lines inverted, and their products subtracted. That adds each of their
    /// weights once, but unlike a sum, the difference of two products always fits 16 bits.
    Alternating,
}

/// The XOR between signed and unsigned inputs.
pub(crate) const UNSIGNED: u8 = 0x80;

/// The lines of a panel after its weights.
pub(crate) const FORMS: usize = 3;

pub(crate) const CHANNELS: usize = MAX_VECTOR_BYTES;

/// The taps of a depthwise layer that are taken at a time. The inputs of the odd ones are inverted,
/// as in [`InputForm::Alternating`].
pub(crate) const TAPS: usize = 9;

/// One weight for each channel of a depthwise panel.
pub(crate) type TapLine = [u8; CHANNELS];

/// The lines of a depthwise panel that its offsets fill.
pub(crate) const TAP_HEADER: usize = size_of::<i32>();

/// Changes with the packed form.
const MAGIC: [u8; 4] = *b"qkw1";

/// What the kernels need to know of packed weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) outputs: usize,
    /// Of one output.
    pub(crate) inputs: usize,
    pub(crate) groups: usize,
    /// The height and width of a convolution's window.
    pub(crate) window: [usize; 2],
    pub(crate) has_zero_points: bool,
    /// The byte of the inputs' zero point.
    pub(crate) input_zero: u8,
    /// The XOR that makes the inputs signed.
    pub(crate) flip: u8,
}

impl Layout {
    /// A whole line, so that a tile can take lines that start at its own first column.
    pub(crate) const BYTES: usize = size_of::<Line>();
    /// The end of that line: five `u64` extents, four single bytes and the magic.
    const USED: usize = 48;

    #[inline]
    pub(crate) const fn taps(&self) -> usize {
        self.window[0].saturating_mul(self.window[1])
    }

    /// Whether each output has one channel to itself, and weights with a zero point of 0.
    #[inline]
    pub(crate) const fn is_depthwise(&self) -> bool {
        self.groups > 1
            && self.groups == self.outputs
            && self.inputs == self.taps()
            && !self.has_zero_points
    }

    /// The CPU's matrix unit, if this many rows gain from it.
    #[inline]
    pub(crate) fn matrix_unit(&self, cpu: Cpu, rows: usize) -> Option<MatrixUnit> {
        let suits = rows > MatrixUnit::ROWS / 4
            && self.inputs >= MatrixUnit::DEPTH
            && !self.has_zero_points
            && !self.is_depthwise();
        if suits { cpu.matrix_unit() } else { None }
    }

    #[inline]
    pub(crate) const fn group_outputs(&self) -> usize {
        self.outputs / self.groups
    }

    /// In lines of either kind.
    #[inline]
    pub(crate) const fn panel_lines(&self) -> usize {
        if self.is_depthwise() {
            self.inputs.div_ceil(TAPS).saturating_mul(TAPS).saturating_add(TAP_HEADER)
        } else {
            FORMS + self.inputs.div_ceil(4 * STEP) * STEP
        }
    }

    #[inline]
    pub(crate) const fn group_panels(&self) -> usize {
        self.group_outputs().div_ceil(PANEL)
    }

    pub(crate) const fn panels_bytes(&self) -> usize {
        let (panels, line) = if self.is_depthwise() {
            (self.outputs.div_ceil(CHANNELS), size_of::<TapLine>())
        } else {
            (self.groups * self.group_panels(), size_of::<Line>())
        };
        panels.saturating_mul(self.panel_lines()).saturating_mul(line)
    }

    /// The size of the whole packed form.
    pub(crate) const fn bytes(&self) -> usize {
        let zero_points = if self.has_zero_points { self.outputs } else { 0 };
        self.panels_bytes().saturating_add(zero_points).saturating_add(Self::BYTES)
    }

    pub(crate) fn write(&self, bytes: &mut [u8]) {
        bytes.fill(0);
        let (extents, rest) = bytes[Self::BYTES - Self::USED..].split_at_mut(40);
        let values = [self.outputs, self.inputs, self.groups, self.window[0], self.window[1]];
        for (place, value) in extents.as_chunks_mut().0.iter_mut().zip(values) {
            *place = (value as u64).to_le_bytes();
        }
        rest[..4].copy_from_slice(&[self.has_zero_points.into(), self.input_zero, self.flip, 0]);
        rest[4..].copy_from_slice(&MAGIC);
    }

    /// The layout at the end of `packed`, if it is valid and describes that many bytes.
    pub(crate) const fn read(packed: &[u8]) -> Option<Self> {
        let Some(bytes) = packed.last_chunk::<{ Self::USED }>() else { return None };
        let words = bytes.as_chunks::<8>().0;
        let (mut extents, mut index) = ([0; 5], 0);
        while index < extents.len() {
            let extent = u64::from_le_bytes(words[index]);
            if extent == 0 || extent > packed.len() as u64 {
                return None;
            }
            extents[index] = extent as usize;
            index += 1;
        }
        let [outputs, inputs, groups, height, width] = extents;
        let [has_zero_points, input_zero, flip, _, magic @ ..] = words[5];
        let has_zero_points = has_zero_points != 0;
        let window = [height, width];
        let layout = Self { outputs, inputs, groups, window, has_zero_points, input_zero, flip };
        let is_valid = u32::from_le_bytes(magic) == u32::from_le_bytes(MAGIC)
            && outputs % groups == 0
            && inputs % layout.taps() == 0
            && layout.bytes() == packed.len();
        if is_valid { Some(layout) } else { None }
    }
}
