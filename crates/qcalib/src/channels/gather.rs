//! Hands each channel its values, whatever the axis.

use alloc::vec;

use gi_intrinsics::Cpu;
use qkernels::{Axis, Float};

use super::channel::Channel;
use crate::blocks::{self, BLOCK};

/// Channels with short runs are gathered this many at a time, so as to use whole cache lines.
pub(super) const TILE: usize = 16;

/// A run this long is worth a call of its own.
const LONG_RUN: usize = 64;

/// Records `channels`, which start at index `first` of the axis of `x`, a tensor that is not empty.
pub(super) fn record<F: Float>(
    cpu: Cpu,
    x: &[F],
    axis: Axis,
    first: usize,
    channels: &mut [Channel],
) {
    let (inner, row_len) = (axis.inner(), axis.extent() * axis.inner());
    if inner >= LONG_RUN || axis.outer() == 1 {
        for (index, channel) in (first..).zip(channels) {
            channel.reserve(axis.outer() * inner);
            for row in x.chunks(row_len) {
                let run = &row[index * inner..][..inner];
                blocks::for_each_block(cpu, run, &mut |block| channel.record(cpu, block));
            }
        }
        return;
    }

    let mut gathered = vec![[0.0; BLOCK]; TILE];
    for (start, tile) in (first..).step_by(TILE).zip(channels.chunks_mut(TILE)) {
        tile.iter_mut().for_each(|channel| channel.reserve(axis.outer() * inner));
        for rows in x.chunks(row_len.saturating_mul(BLOCK / inner)) {
            let mut len = 0;
            for row in rows.chunks(row_len) {
                let runs = &row[start * inner..][..tile.len() * inner];
                for offset in 0..inner {
                    for (values, &x) in
                        gathered.iter_mut().zip(runs[offset..].iter().step_by(inner))
                    {
                        values[len] = x.into();
                    }
                    len += 1;
                }
            }
            for (channel, values) in tile.iter_mut().zip(&gathered) {
                channel.record(cpu, &values[..len]);
            }
        }
    }
}
