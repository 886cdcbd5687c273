//! Finds the parts of an output, and compares them.

use std::sync::Arc;

use qcalib::Cpu;

use super::agreement::{Agreement, PartSums};
use super::part::{Offset, Part, ban_level, mean};
use super::sizes;
use super::view::{Channels, View};
use crate::tuning;
use crate::watch::squares;

/// The parts of one output that are scored apart. The default has none, and gives plain SQNR.
#[derive(Clone, Debug, Default)]
pub struct Lens {
    parts: Vec<(Part, Arc<str>)>,
}

impl Lens {
    /// From the float model's output in some runs.
    pub fn of(samples: &[View]) -> Self {
        let samples = Vec::from_iter(samples.iter().copied().filter(|x| !x.values.is_empty()));
        let whole = |along, offset| Part { along, members: None, offset };
        let mut parts = Vec::new();
        if samples.iter().any(|sample| ban_level(sample.values).is_finite()) {
            parts.push(whole(Channels::Last, Offset::Kept));
        }
        let has_rows = samples.iter().any(|sample| sample.width() > 1);
        let has_maps = samples.iter().any(|sample| sample.shape.len() >= 4 && sample.shape[1] > 1);
        parts.extend(has_rows.then(|| whole(Channels::Last, Offset::OfEachRow)));
        parts.extend(has_maps.then(|| whole(Channels::Second, Offset::OfEachRow)));
        if !has_rows && !has_maps {
            parts.extend(common_offset(&samples).map(|offset| whole(Channels::Last, offset)));
        }
        for along in [Channels::Last, Channels::Second] {
            for members in sizes::groups(&samples, along) {
                let group = |offset| Part { along, members: Some(members.clone()), offset };
                parts.extend([group(Offset::Kept), group(Offset::OfEachRow)]);
            }
        }
        parts.retain(|part| part.offset == Offset::Kept || varies(part, &samples));
        let named = |part: Part| {
            let name = part.to_string().into();
            (part, name)
        };
        Self { parts: parts.into_iter().map(named).collect() }
    }

    /// How close `got` is to the float model's output in one run.
    pub fn compare(&self, cpu: Cpu, wanted: View, got: View) -> Agreement {
        if wanted.shape != got.shape {
            return Agreement::reshaped();
        }
        let ban_level = ban_level(wanted.values);
        let sums = |(part, name): &(Part, Arc<str>)| {
            let pair = part.extract(wanted, got.values, ban_level).unwrap_or_default();
            PartSums::of(cpu, name.clone(), &pair.wanted, &pair.got)
        };
        let parts = self.parts.iter().map(sums).collect();
        Agreement::of(cpu, wanted.values, got.values).with_parts(parts)
    }
}

/// The mean of an output of single values, if enough were seen to know it. A probability has none:
/// its distance from 0 is what it says.
fn common_offset(samples: &[View]) -> Option<Offset> {
    let all = samples.iter().flat_map(|sample| sample.values);
    let values = Vec::from_iter(all.copied().filter(|x| x.is_finite()));
    let is_probability = values.iter().all(|x| (0.0..=1.0).contains(x));
    let is_known = values.len() >= tuning::FEWEST_FOR_A_SIZE && !is_probability;
    is_known.then(|| Offset::Constant(mean(&values)))
}

/// Whether more than the rounding of floats is left of a part once its offset is gone.
fn varies(part: &Part, samples: &[View]) -> bool {
    let power = |part: &Part, sample: &View| {
        let pair = part.extract(*sample, sample.values, ban_level(sample.values));
        pair.map_or(0.0, |pair| squares(&pair.wanted))
    };
    let with_offset = Part { offset: Offset::Kept, ..part.clone() };
    samples.iter().any(|x| power(part, x) > power(&with_offset, x) * tuning::LEAST_VARIATION)
}
