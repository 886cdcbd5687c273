//! Calibration with a range for each index of an axis.

mod channel;
mod gather;
mod keys;

use alloc::{vec, vec::Vec};

use gi_intrinsics::Cpu;
use qkernels::{Axis, Float, Grid, Range};

use self::channel::Channel;
use crate::{
    Collector, Distribution, Error, Estimate, Filter, Method, bounds::Extremes,
    distribution::ErrorSums, method::fitted,
};

/// The values that one thread records at a time.
const VALUE_GRAIN: usize = 1 << 17;
/// The channels that one thread searches at a time.
const CHANNEL_GRAIN: usize = 16;
/// A channel is dead if it is smaller than this fraction of the median channel.
const DEAD: f32 = 1.0 / 65536.0;

/// A [`Collector`] for each channel of a tensor, at a fraction of the memory.
///
/// Each channel gets the very range that a collector of its own would give, except that masks are
/// found on the whole tensor. A channel takes two bytes a value up to 4096 values and about 6 KiB
/// from there on, rising to some tens of KiB at millions of values.
///
/// ```
/// use qcalib::{Axis, ChannelCollector, Cpu, Filter, Grid, Method};
///
/// let cpu = Cpu::detect();
/// let weights = [0.1_f32, -0.2, 0.3, 4.0, -8.0, 6.0];
/// let mut seen = ChannelCollector::new(2)?;
/// seen.observe(cpu, &weights, Axis::of(&[2, 3], 0)?)?;
///
/// let rows = seen.distribution(Filter::default().keep_masks(true))?;
/// let ranges = rows.ranges(cpu, Method::MIN_MAX, Grid::I8_SYMMETRIC)?;
/// assert_eq!((ranges[0].high(), ranges[1].high()), (0.3, 8.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ChannelCollector {
    whole: Collector,
    channels: Vec<Channel>,
}

impl ChannelCollector {
    /// The most channels that a tensor may have.
    pub const MAX_CHANNELS: usize = 1 << 24;

    /// A collector for `channels` channels that has seen nothing.
    ///
    /// # Errors
    /// [`Error::Empty`] for no channels, and [`Error::Limit`] past [`Self::MAX_CHANNELS`].
    pub fn new(channels: usize) -> Result<Self, Error> {
        Error::check_limit("channels", channels as u64, Self::MAX_CHANNELS)?;
        if channels == 0 {
            return Err(Error::Empty);
        }
        Ok(Self { whole: Collector::new(), channels: vec![Channel::default(); channels] })
    }

    /// Takes in a batch. Batches may differ in every extent but that of the axis.
    ///
    /// # Errors
    /// [`Error::Channels`] if that extent differs, [`Error::Length`] if `x` does not fit `axis`,
    /// and [`Error::Overflow`] past 2⁶⁴ − 1 values.
    pub fn observe<F: Float>(&mut self, cpu: Cpu, x: &[F], axis: Axis) -> Result<(), Error> {
        self.check_channels(axis.extent())?;
        self.observe_channels(cpu, x, axis, 0)
    }

    /// Takes in a batch of only some channels, numbered from `first`, so that a large tensor can
    /// be read in pieces.
    ///
    /// # Errors
    /// As [`observe`](Self::observe), with [`Error::Channels`] if they reach past the last one.
    pub fn observe_channels<F: Float>(
        &mut self,
        cpu: Cpu,
        x: &[F],
        axis: Axis,
        first: usize,
    ) -> Result<(), Error> {
        let (expected, found) = (self.channels(), first.saturating_add(axis.extent()));
        let channels = self.channels.get_mut(first..found);
        let channels = channels.ok_or(Error::Channels { expected, found })?;
        Error::check_length(axis.elements(), x.len())?;
        self.whole.observe(cpu, x)?;
        if !x.is_empty() {
            let grain =
                VALUE_GRAIN.div_ceil(x.len() / axis.extent()).next_multiple_of(gather::TILE);
            cpu.for_each_part(channels, grain, |start, part| {
                gather::record(cpu, x, axis, start, part);
            });
        }
        Ok(())
    }

    /// Takes in all that `other` has seen.
    ///
    /// # Errors
    /// [`Error::Channels`] if their numbers of channels differ, and [`Error::Overflow`] past
    /// 2⁶⁴ − 1 values.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.check_channels(other.channels())?;
        self.whole.merge(&other.whole)?;
        for (channel, more) in self.channels.iter_mut().zip(&other.channels) {
            channel.merge(more);
        }
        Ok(())
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// All channels together.
    pub fn whole(&self) -> &Collector {
        &self.whole
    }

    /// The values that pass `filter`.
    ///
    /// # Errors
    /// Those of [`Collector::distribution`] on the whole tensor.
    pub fn distribution(&self, filter: Filter) -> Result<ChannelDistribution<'_>, Error> {
        Ok(ChannelDistribution {
            whole: self.whole.distribution(filter)?,
            channels: &self.channels,
        })
    }

    fn check_channels(&self, found: usize) -> Result<(), Error> {
        let expected = self.channels();
        if found == expected { Ok(()) } else { Err(Error::Channels { expected, found }) }
    }
}

/// The values of each channel that passed a [`Filter`]. A channel may have none.
#[derive(Clone, Debug)]
pub struct ChannelDistribution<'a> {
    whole: Distribution,
    channels: &'a [Channel],
}

impl ChannelDistribution<'_> {
    /// All channels together. Its mask cut-off holds for each of them.
    pub fn whole(&self) -> &Distribution {
        &self.whole
    }

    /// Each channel's range, as [`Distribution::range`] chooses it; [0, 0] for one without values.
    ///
    /// # Errors
    /// [`Error::GridTooFine`] from [`Method::KL`].
    pub fn ranges(&self, cpu: Cpu, method: Method, grid: Grid) -> Result<Vec<Range>, Error> {
        #[cfg(feature = "tracing")]
        let _span = tracing::debug_span!("ranges", method = method.name()).entered();
        method.check(grid)?;
        let cutoff = self.whole.mask_cutoff();
        let mut ranges = vec![fitted(Extremes { min: 0.0, max: 0.0 }, grid); self.channels.len()];
        cpu.for_each_part(&mut ranges, CHANNEL_GRAIN, |start, part| {
            for (range, channel) in part.iter_mut().zip(&self.channels[start..]) {
                *range = channel.range(cpu, cutoff, method, grid).unwrap_or(*range);
            }
        });
        Ok(ranges)
    }

    /// What quantizing each channel with its range would cost the whole tensor. A value counts as
    /// clipped by the range of its own channel.
    ///
    /// # Errors
    /// [`Error::Length`] unless there is one range for each channel.
    pub fn estimate(&self, cpu: Cpu, ranges: &[Range], grid: Grid) -> Result<Estimate, Error> {
        Error::check_length(self.channels.len(), ranges.len())?;
        let of_channel = |index: usize| {
            let values = self.channels[index].distribution(self.whole.mask_cutoff())?;
            Some(ErrorSums::of(&values, ranges[index], grid))
        };
        let of_part = |part: core::ops::Range<usize>| {
            part.filter_map(of_channel).fold(ErrorSums::default(), ErrorSums::plus)
        };
        Ok(cpu.fold_ranges(ranges.len(), CHANNEL_GRAIN, of_part, ErrorSums::plus).estimate())
    }

    /// The channels whose largest magnitude is zero, or under 2⁻¹⁶ of the median channel's.
    pub fn dead(&self) -> Vec<usize> {
        let cutoff = self.whole.mask_cutoff();
        let magnitude =
            |channel: &Channel| channel.extremes(cutoff).map_or(0.0, Extremes::magnitude);
        let magnitudes: Vec<f32> = self.channels.iter().map(magnitude).collect();
        let middle = magnitudes.len() / 2;
        let median = *magnitudes.clone().select_nth_unstable_by(middle, f32::total_cmp).1;
        let is_dead =
            |&index: &usize| magnitudes[index] == 0.0 || magnitudes[index] < DEAD * median;
        (0..magnitudes.len()).filter(is_dead).collect()
    }
}
