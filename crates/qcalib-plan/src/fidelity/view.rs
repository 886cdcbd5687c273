//! A tensor of floats that someone else holds.

use qcalib::Axis;

/// A shape, and values in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// The extent of each axis.
    pub shape: &'a [usize],
    /// As many as the shape holds.
    pub values: &'a [f32],
}

/// Where a tensor may have its channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Channels {
    /// As in [batch, tokens, channels].
    Last,
    /// As in [batch, channels, height, width].
    Second,
}

impl View<'_> {
    /// The extent of the last axis; 1 for a scalar.
    pub fn width(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// `None` if it has no such axis, or no values.
    pub(super) fn along(&self, channels: Channels) -> Option<Axis> {
        match channels {
            _ if self.values.is_empty() => None,
            Channels::Last => Axis::new(self.values.len() / self.width(), self.width(), 1).ok(),
            Channels::Second if self.shape.len() > 2 => Axis::of(self.shape, 1).ok(),
            Channels::Second => None,
        }
    }
}
