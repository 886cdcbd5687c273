//! The types of a GGUF file's tensors.

use qcalib::{Cpu, bf16, f16};
use qcalib_io::Element;
use qkernels::ggml::{self, Format};

use crate::error::{Result, bail};

/// How a type's values are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coding {
    /// `f32`, `f16` or `bf16`.
    Floats(Element),
    Blocks(Format),
    /// Blocks that are not read here.
    OtherBlocks,
    /// Plain numbers that are only copied.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Type {
    /// ggml's number for it.
    pub(super) id: u32,
    pub(super) name: &'static str,
    pub(super) coding: Coding,
    pub(super) block_len: usize,
    block_bytes: usize,
}

const fn plain(id: u32, name: &'static str, coding: Coding, bytes: usize) -> Type {
    Type { id, name, coding, block_len: 1, block_bytes: bytes }
}

const fn blocks(id: u32, name: &'static str, format: Format) -> Type {
    let (block_len, block_bytes) = (format.block_len(), format.block_bytes());
    Type { id, name, coding: Coding::Blocks(format), block_len, block_bytes }
}

const fn other(id: u32, name: &'static str, block_len: usize, block_bytes: usize) -> Type {
    Type { id, name, coding: Coding::OtherBlocks, block_len, block_bytes }
}

const ALL: [Type; 36] = [
    plain(0, "f32", Coding::Floats(Element::F32), 4),
    Type::F16,
    blocks(2, "q4_0", Format::Q4_0),
    blocks(3, "q4_1", Format::Q4_1),
    blocks(6, "q5_0", Format::Q5_0),
    blocks(7, "q5_1", Format::Q5_1),
    blocks(8, "q8_0", Format::Q8_0),
    other(9, "q8_1", 32, 36),
    blocks(10, "q2_k", Format::Q2_K),
    blocks(11, "q3_k", Format::Q3_K),
    blocks(12, "q4_k", Format::Q4_K),
    blocks(13, "q5_k", Format::Q5_K),
    blocks(14, "q6_k", Format::Q6_K),
    other(15, "q8_k", 256, 292),
    other(16, "iq2_xxs", 256, 66),
    other(17, "iq2_xs", 256, 74),
    other(18, "iq3_xxs", 256, 98),
    other(19, "iq1_s", 256, 50),
    blocks(20, "iq4_nl", Format::IQ4_NL),
    other(21, "iq3_s", 256, 110),
    other(22, "iq2_s", 256, 82),
    blocks(23, "iq4_xs", Format::IQ4_XS),
    plain(24, "i8", Coding::Other, 1),
    plain(25, "i16", Coding::Other, 2),
    plain(26, "i32", Coding::Other, 4),
    plain(27, "i64", Coding::Other, 8),
    plain(28, "f64", Coding::Other, 8),
    other(29, "iq1_m", 256, 56),
    plain(30, "bf16", Coding::Floats(Element::BF16), 2),
    other(34, "tq1_0", 256, 54),
    other(35, "tq2_0", 256, 66),
    blocks(39, "mxfp4", Format::Mxfp4),
    other(40, "nvfp4", 64, 36),
    other(41, "q1_0", 128, 18),
    other(42, "q2_0", 64, 18),
    other(43, "f8_e4m3", 1, 1),
];

impl Type {
    pub(super) const F16: Self = plain(1, "f16", Coding::Floats(Element::F16), 2);

    pub(super) fn with_id(id: u32) -> Option<Self> {
        ALL.into_iter().find(|known| known.id == id)
    }

    pub(super) fn of(format: Format) -> Self {
        let found = ALL.into_iter().find(|known| known.coding == Coding::Blocks(format));
        found.expect("the table has every format of the mixtures")
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.coding, Coding::Floats(_))
    }

    pub(super) fn is_quantized(self) -> bool {
        matches!(self.coding, Coding::Blocks(_) | Coding::OtherBlocks)
    }

    /// The size of `len` values, which are whole blocks. It saturates.
    pub(super) fn bytes_for(self, len: usize) -> u64 {
        ((len / self.block_len) as u64).saturating_mul(self.block_bytes as u64)
    }

    /// The values of whole blocks.
    pub(super) fn decode(self, cpu: Cpu, bytes: &[u8]) -> Result<Vec<f32>> {
        use bytemuck::pod_collect_to_vec as aligned;
        let mut values = vec![0.0; bytes.len() / self.block_bytes * self.block_len];
        match self.coding {
            Coding::Floats(Element::F32) => {
                bytemuck::cast_slice_mut(&mut values).copy_from_slice(bytes)
            }
            Coding::Floats(Element::F16) => {
                qkernels::widen(cpu, &aligned::<_, f16>(bytes), &mut values)?
            }
            Coding::Floats(Element::BF16) => {
                qkernels::widen(cpu, &aligned::<_, bf16>(bytes), &mut values)?
            }
            Coding::Blocks(format) => ggml::dequantize(cpu, bytes, format, &mut values)?,
            _ => {
                bail!("values of the type {} are not read", self.name)
            }
        }
        Ok(values)
    }
}
