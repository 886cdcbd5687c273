//! The product on a matrix unit, which takes the rows of four strips at a time.

use core::ops::Range;

use bytemuck::must_cast_slice_mut;
use gi_intrinsics::{Cpu, InputBlock, Kernel, MatrixUnit, Panel, Simd};

use super::{
    layer::{Area, Sink, pieces},
    layout::{FORMS, InputForm, Layout, PANEL, UNSIGNED},
    scratch::{Aligned, COLUMNS, DEPTH, NO_SUMS, ROWS, Rows, Source},
    strip::{Columns, Strip},
};

const STRIPS: usize = MatrixUnit::ROWS / ROWS;

/// The blocks of inputs that are arranged at a time.
const BLOCKS: usize = DEPTH / MatrixUnit::DEPTH;

/// As [`multiply`](super::product::multiply), for a layout that [suits](Layout::matrix_unit) `unit`.
// Apart, so that only these calls take its stack.
#[inline(never)]
pub(crate) fn multiply(
    (cpu, unit): (Cpu, MatrixUnit),
    source: &mut dyn Source,
    (layout, packed): (&Layout, &[u8]),
    area: Area,
    sink: &mut dyn Sink,
) {
    let Aligned(room) = &mut Aligned([0i32; BLOCKS * size_of::<InputBlock>() / 4]);
    let Aligned(sums) = &mut Aligned([NO_SUMS; STRIPS]);
    let whole = layout.inputs - layout.inputs % MatrixUnit::DEPTH;
    let mut start = area.columns.start;
    while start < area.columns.end {
        let (group, columns) = Columns::of_strip(layout, packed, start..area.columns.end);
        sink.start(start..start + columns.count);
        for rows in pieces(area.rows.clone(), MatrixUnit::ROWS) {
            for inputs in pieces(0..whole, DEPTH) {
                let blocks = as_blocks(room, inputs.len());
                for (index, strip) in pieces(rows.clone(), ROWS).enumerate() {
                    let x = &source.rows(strip, group, inputs.start);
                    cpu.run(Arrange { x, first_row: index * ROWS, blocks });
                }
                let panels = &panels(&columns, inputs)[..columns.count.div_ceil(PANEL)];
                unit.multiply(blocks, panels, sums.as_flattened_mut());
            }
            for (strip, sums) in pieces(rows, ROWS).zip(&mut *sums) {
                // Vectors take the inputs that fill no block. VNNI has the same form of offsets.
                if whole < layout.inputs {
                    let x = &source.rows(strip.clone(), group, whole);
                    cpu.run(Strip { x, first: whole, columns: &columns, arranged: room, sums });
                }
                sink.take(strip.len(), sums);
            }
        }
        start += columns.count;
    }
}

/// The start of `room`, as the blocks of this many inputs.
fn as_blocks(room: &mut [i32], inputs: usize) -> &mut [InputBlock] {
    let rows = must_cast_slice_mut::<i32, u8>(room).as_chunks_mut().0;
    &mut rows.as_chunks_mut().0[..inputs / MatrixUnit::DEPTH]
}

/// The weights that meet `inputs`. Panels past the last column are empty.
fn panels<'a>(columns: &Columns<'a>, inputs: Range<usize>) -> [Panel<'a>; COLUMNS / PANEL] {
    let mut panels = [Panel::default(); _];
    let packed = columns.panels.chunks_exact(columns.panel_lines);
    for (panel, lines) in panels.iter_mut().zip(packed).take(columns.count.div_ceil(PANEL)) {
        let offsets = &lines[lines.len() - FORMS + InputForm::Unsigned as usize];
        panel.offsets = (inputs.start == 0).then_some(offsets);
        panel.lines = &lines[inputs.start / 4..inputs.end / 4];
    }
    panels
}

/// Copies a strip's inputs to their rows of `blocks`, as unsigned ones. Rows past the last keep
/// what they held, and nobody reads their sums.
struct Arrange<'a> {
    x: &'a Rows<'a>,
    first_row: usize,
    blocks: &'a mut [InputBlock],
}

impl Kernel for Arrange<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { x, first_row, blocks } = self;
        let flip = simd.splat(x.flip ^ UNSIGNED);
        for row in 0..x.count {
            // The bound always holds; stating it removes the check from the stores.
            let place = (first_row + row).min(MatrixUnit::ROWS - 1);
            let inputs = x.row(row).as_chunks::<{ MatrixUnit::DEPTH }>().0;
            for (block, inputs) in blocks.iter_mut().zip(inputs) {
                // The next rows arrive while these are multiplied.
                simd.prefetch(inputs, MatrixUnit::ROWS * x.stride);
                for at in (0..MatrixUnit::DEPTH).step_by(simd.lanes::<u8>()) {
                    (simd.load(inputs, at) ^ flip).store(&mut block[place], at);
                }
            }
        }
    }
}
