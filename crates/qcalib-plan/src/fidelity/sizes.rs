//! Sorts an output's channels into groups of like size, such as boxes and scores.

use super::part::{Members, ban_level};
use super::view::{Channels, View};
use crate::tuning;

#[derive(Clone, Copy, Default)]
struct Channel {
    index: usize,
    squares: f64,
    values: usize,
    non_zero: usize,
    /// Whether a value was seen outside 0 to 1.
    is_unbounded: bool,
}

impl Channel {
    fn size(&self) -> f64 {
        (self.squares / self.values.max(1) as f64).sqrt()
    }
}

/// The groups that are worth a figure of their own. There are none if all channels are alike.
pub(super) fn groups(samples: &[View], along: Channels) -> Vec<Members> {
    let Some(mut channels) = measure(samples, along) else { return Vec::new() };
    let among = channels.len();
    channels.sort_by(|a, b| b.size().total_cmp(&a.size()));
    let largest = channels[0].size();
    channels.retain(|channel| channel.size() > largest * tuning::LEAST_GROUP_SIZE);

    let mut groups = Vec::new();
    let mut rest = &channels[..];
    while !rest.is_empty() {
        let (group, smaller) = rest.split_at(first_group_len(rest, among));
        groups.push(group);
        rest = smaller;
    }
    if groups.len() < 2 {
        return Vec::new();
    }
    let activity = |group: &[Channel]| {
        group.iter().map(|channel| channel.non_zero).sum::<usize>() as f64 / group.len() as f64
    };
    // Channels that a ReLU all but shuts are small by chance, and are no quantity of their own.
    let least_activity = activity(groups[0]) * tuning::LEAST_GROUP_ACTIVITY;
    let counts = |group: &&[Channel]| {
        group.len() * tuning::SMALLEST_GROUP >= among && activity(group) >= least_activity
    };
    let members = |group: &[Channel]| {
        let mut channels = Vec::from_iter(group.iter().map(|channel| channel.index));
        channels.sort_unstable();
        Members { channels, among }
    };
    groups.into_iter().filter(counts).map(members).collect()
}

/// How many of these channels, the largest first, belong with the first.
fn first_group_len(channels: &[Channel], among: usize) -> usize {
    // Probabilities are on one scale, however small some of them are.
    if channels.iter().all(|channel| !channel.is_unbounded) {
        return channels.len();
    }
    let parts_at = |&at: &usize| {
        let size = channels[at].size();
        let is_narrow = among <= tuning::NARROW_OUTPUT;
        size * tuning::GROUP_GAP < channels[at - 1].size()
            || is_narrow && size * tuning::GROUP_SPAN < channels[0].size()
    };
    (1..channels.len()).find(parts_at).unwrap_or(channels.len())
}

/// `None` unless the axis has one extent in all samples, and enough values to tell sizes by.
fn measure(samples: &[View], along: Channels) -> Option<Vec<Channel>> {
    let extent = samples.first()?.along(along)?.extent();
    let mut channels =
        Vec::from_iter((0..extent).map(|index| Channel { index, ..Channel::default() }));
    let mut positions = 0;
    for sample in samples {
        let axis = sample.along(along).filter(|axis| axis.extent() == extent)?;
        let ban_level = ban_level(sample.values);
        positions += axis.outer() * axis.inner();
        for slab in sample.values.chunks(extent * axis.inner()) {
            for (channel, run) in channels.iter_mut().zip(slab.chunks(axis.inner())) {
                for &x in run.iter().filter(|x| x.is_finite() && **x > ban_level) {
                    channel.squares += f64::from(x) * f64::from(x);
                    channel.values += 1;
                    channel.non_zero += usize::from(x != 0.0);
                    channel.is_unbounded |= !(0.0..=1.0).contains(&x);
                }
            }
        }
    }
    (positions >= tuning::FEWEST_FOR_A_SIZE).then_some(channels)
}
