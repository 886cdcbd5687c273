//! One part of an output, which is scored on its own.

use std::fmt;

use super::view::{Channels, View};
use crate::tuning;

/// Some channels of an output, perhaps less an offset. Banned entries are never in it.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) along: Channels,
    /// `None` for all channels.
    pub(super) members: Option<Members>,
    pub(super) offset: Offset,
}

/// Channels of like size.
#[derive(Clone, Debug)]
pub(super) struct Members {
    /// In order.
    pub(super) channels: Vec<usize>,
    /// The extent of their axis.
    pub(super) among: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Offset {
    Kept,
    /// The mean of the channels at each position is taken off.
    OfEachRow,
    /// An output of single values has no rows to centre, so this mean of all is taken off.
    Constant(f32),
}

/// A part's values in the float output and in the other.
#[derive(Default)]
pub(super) struct Pair {
    pub(super) wanted: Vec<f32>,
    pub(super) got: Vec<f32>,
}

/// The value at or under which an entry is banned, as masked logits are: far below zero, and far
/// beyond all other entries.
pub(super) fn ban_level(values: &[f32]) -> f32 {
    if !values.iter().any(|&x| x <= tuning::HIGHEST_BAN) {
        return f32::NEG_INFINITY;
    }
    let ordinary = values.iter().filter(|&&x| x > tuning::HIGHEST_BAN && x.is_finite());
    match ordinary.map(|x| x.abs()).reduce(f32::max) {
        Some(reach) => tuning::HIGHEST_BAN.min(-tuning::BAN_GAP * reach),
        None => f32::NEG_INFINITY,
    }
}

impl Part {
    /// The part's values in two tensors of one shape; `None` if that shape has no such part.
    pub(super) fn extract(&self, wanted: View, got: &[f32], ban_level: f32) -> Option<Pair> {
        let axis = wanted.along(self.along)?;
        let all;
        let channels = match &self.members {
            Some(members) if members.among != axis.extent() => return None,
            Some(members) => &members.channels,
            None => {
                all = Vec::from_iter(0..axis.extent());
                &all
            }
        };
        let capacity = axis.outer() * axis.inner() * channels.len();
        let mut pair =
            Pair { wanted: Vec::with_capacity(capacity), got: Vec::with_capacity(capacity) };
        for outer in 0..axis.outer() {
            for inner in 0..axis.inner() {
                let start = pair.wanted.len();
                for channel in channels {
                    let at = (outer * axis.extent() + channel) * axis.inner() + inner;
                    let (wanted, got) = (wanted.values[at], got[at]);
                    let stays_banned = wanted <= ban_level && got <= wanted / 2.0;
                    if wanted.is_finite() && got.is_finite() && !stays_banned {
                        pair.wanted.push(wanted);
                        pair.got.push(got);
                    }
                }
                self.offset.remove(&mut pair.wanted[start..]);
                self.offset.remove(&mut pair.got[start..]);
            }
        }
        Some(pair)
    }
}

impl Offset {
    fn remove(self, row: &mut [f32]) {
        let offset = match self {
            Self::Kept => return,
            Self::OfEachRow => mean(row),
            Self::Constant(offset) => offset,
        };
        row.iter_mut().for_each(|x| *x -= offset);
    }
}

pub(super) fn mean(values: &[f32]) -> f32 {
    (values.iter().map(|&x| f64::from(x)).sum::<f64>() / values.len() as f64) as f32
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.members.as_ref().map(|members| &members.channels[..]), self.offset) {
            (None, Offset::Kept) => f.write_str("without its banned entries")?,
            (None, _) => {}
            (Some([channel]), _) => write!(f, "channel {channel}")?,
            (Some(all @ [first, .., last]), _) if last - first + 1 == all.len() => {
                write!(f, "channels {first} to {last}")?;
            }
            (Some(channels), _) => write!(f, "{} channels of like size", channels.len())?,
        }
        let comma = if self.members.is_some() { ", " } else { "" };
        match (self.offset, self.along) {
            (Offset::Kept, _) => Ok(()),
            (Offset::OfEachRow, Channels::Last) => write!(f, "{comma}less each row's mean"),
            (Offset::OfEachRow, Channels::Second) => write!(f, "{comma}less the mean along axis 1"),
            (Offset::Constant(_), _) => write!(f, "{comma}less its mean"),
        }
    }
}
