//! Cuts batches into blocks that keep their channels apart, and into pieces for the threads.

use qcalib::{Axis, Cpu};
use qcalib_io::{Array, Window};

use crate::error::{Context, Result};
use crate::threads::try_map;

/// The most values in memory at once for one thread and one batch.
pub(crate) const BLOCK_VALUES: usize = 1 << 20;
/// A run of pieces for one thread ends at whichever of these it reaches first.
const RUN_VALUES: usize = 3 * BLOCK_VALUES / 2;
const RUN_PIECES: usize = 32;

/// Consecutive values of a batch: whole runs of all channels, some channels, or a part of one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    start: usize,
    pub(crate) first_channel: usize,
    pub(crate) axis: Axis,
}

/// Consecutive blocks that one thread reads in one go.
pub(crate) struct Piece<'a> {
    pub(crate) batch: &'a Array,
    blocks: Vec<Block>,
}

impl<'a> Piece<'a> {
    /// Cuts batches that hold values. One for whose name there is no axis is one channel.
    pub(crate) fn cut(
        batches: impl IntoIterator<Item = &'a Array>,
        axis_of: impl Fn(&str) -> Option<isize>,
    ) -> Result<Vec<Self>> {
        let mut pieces = Vec::new();
        for batch in batches {
            let whole = match axis_of(batch.name()).and_then(|axis| batch.axis(axis)) {
                Some(axis) => Axis::of(batch.shape(), axis)?,
                None => Axis::new(1, 1, batch.len())?,
            };
            let blocks = blocks(whole, BLOCK_VALUES)?;
            let together = if batch.is_seekable() { 1 } else { blocks.len() };
            pieces.extend(blocks.chunks(together).map(|run| Self { batch, blocks: run.into() }));
        }
        Ok(pieces)
    }

    /// Maps the pieces on all threads, and keeps their order. Neighbours go to one thread, so that
    /// they can share a window.
    pub(crate) fn map_all<T: Send>(
        pieces: &[Self],
        map: impl Fn(&Self, &mut Window) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (mut runs, mut start, mut values) = (Vec::new(), 0, 0);
        for (end, piece) in (1..).zip(pieces) {
            values += piece.len();
            if values >= RUN_VALUES || end - start == RUN_PIECES || end == pieces.len() {
                runs.push(&pieces[start..end]);
                (start, values) = (end, 0);
            }
        }
        let runs = try_map(runs, |run| {
            let mut window = Window::default();
            run.iter().map(|piece| map(piece, &mut window)).collect::<Result<Vec<_>>>()
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.axis.elements()).sum()
    }

    /// Visits each block's values. Errors, the visitor's too, name the file and the tensor.
    pub(crate) fn read(
        &self,
        cpu: Cpu,
        window: &mut Window,
        mut visit: impl FnMut(Block, &[f32]) -> Result<()>,
    ) -> Result<()> {
        self.batch.read(window, self.blocks[0].start, |reader| {
            self.blocks.iter().try_for_each(|&block| {
                let values = reader.floats(cpu, block.axis.elements())?;
                visit(block, values).at(|| self.batch)
            })
        })
    }
}

fn blocks(whole: Axis, most: usize) -> Result<Vec<Block>> {
    let (outer, extent, inner) = (whole.outer(), whole.extent(), whole.inner());
    let runs = |len: usize, step: usize| {
        let step = step.max(1);
        (0..len).step_by(step).map(move |first| (first, step.min(len - first)))
    };
    let mut blocks = Vec::new();
    for (slab, slabs) in runs(outer, most / (extent * inner)) {
        for (first_channel, channels) in runs(extent, most / inner) {
            for (offset, len) in runs(inner, most) {
                let start = (slab * extent + first_channel) * inner + offset;
                blocks.push(Block { start, first_channel, axis: Axis::new(slabs, channels, len)? });
            }
        }
    }
    Ok(blocks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_every_value_in_order_under_its_own_channel() {
        let (outer, extent, inner) = (3, 5, 7);
        for most in 1..=outer * extent * inner + 1 {
            let mut position = 0;
            for block in blocks(Axis::new(outer, extent, inner).unwrap(), most).unwrap() {
                assert_eq!(block.start, position);
                assert!(block.axis.elements() <= most);
                for i in 0..block.axis.elements() {
                    let within = i / block.axis.inner() % block.axis.extent();
                    assert_eq!(block.first_channel + within, position / inner % extent);
                    position += 1;
                }
            }
            assert_eq!(position, outer * extent * inner);
        }
    }
}
