//! Products of whole blocks of bytes, on hardware that stands beside the vector registers.

use crate::{Backend, Cpu, isa::Amx};

/// Proof that this process may use Intel's AMX, which multiplies bytes eight times as fast as VNNI.
#[derive(Clone, Copy, Debug)]
pub struct MatrixUnit(Amx);

/// 64 consecutive inputs of each of 32 rows.
pub type InputBlock = [[u8; MatrixUnit::DEPTH]; MatrixUnit::ROWS];

/// Four bytes for each of 32 columns.
type Line = [u8; 4 * MatrixUnit::COLUMNS];

/// The weights of 32 columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Panel<'a> {
    /// Each has four consecutive `i8` weights of each column, so 16 go with an [`InputBlock`].
    pub lines: &'a [Line],
    /// A little-endian `i32` for each column, from which its sums start anew.
    pub offsets: Option<&'a Line>,
}

impl Cpu {
    /// The matrix unit, with the `avx512` back end on Linux, where the CPU has one and VNNI.
    ///
    /// There, the first call asks the kernel for the unit's registers, by `arch_prctl`. From then on
    /// `sigaltstack` refuses a stack without room for their 8 KB.
    #[inline]
    pub fn matrix_unit(self) -> Option<MatrixUnit> {
        if self.backend() == Backend::Avx512 { Amx::request().map(MatrixUnit) } else { None }
    }
}

impl MatrixUnit {
    /// The rows of an [`InputBlock`].
    pub const ROWS: usize = 32;
    /// The inputs of a row of an [`InputBlock`].
    pub const DEPTH: usize = 64;
    /// The columns of a [`Panel`].
    pub const COLUMNS: usize = 32;

    /// Adds the products of `x` and each panel to the next 32 columns of `sums`. Sums wrap.
    ///
    /// # Panics
    /// If `sums` has too few rows or columns, or a panel too few lines.
    #[inline]
    pub fn multiply<const WIDTH: usize>(
        self,
        x: &[InputBlock],
        panels: &[Panel],
        sums: &mut [[i32; WIDTH]],
    ) {
        let (sums, lines) = (sums[..Self::ROWS].as_flattened_mut(), x.len() * Self::DEPTH / 4);
        assert!(panels.len() <= WIDTH / Self::COLUMNS, "more panels than columns of sums");
        assert!(panels.iter().all(|panel| panel.lines.len() >= lines), "a panel is too short");
        // SAFETY: the lengths were checked just above.
        unsafe { self.0.multiply(x, panels, sums, WIDTH) }
    }
}
