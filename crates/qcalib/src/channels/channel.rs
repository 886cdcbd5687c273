//! One channel's counts. They are as exact as a collector's, in an eighth of the memory or less.

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};

use gi_intrinsics::Cpu;
use qkernels::{Grid, Range};

use super::keys::{self, MOST_KEYS, ZERO};
use crate::{
    Distribution, Method,
    bins::{self, Bin, Key, NON_FINITE, OCTAVE},
    blocks::BLOCK,
    bounds::{Bounds, Extremes},
    method::fitted,
};

#[derive(Clone, Debug, Default)]
pub(super) struct Channel {
    bounds: Bounds,
    /// A key for each value, until there are `pages`.
    keys: Vec<Key>,
    pages: Option<Box<Pages>>,
}

impl Channel {
    /// Prepares for `more` values.
    pub(super) fn reserve(&mut self, more: usize) {
        if self.pages.is_some() || self.keys.len() + more > MOST_KEYS {
            self.pages();
        } else if self.keys.capacity() - self.keys.len() < more {
            // Growing by a quarter, not double, matters with tens of thousands of channels.
            self.keys.reserve_exact(more.max(self.keys.len() / 4));
        }
    }

    /// Takes in values that were [reserved](Self::reserve).
    pub(super) fn record(&mut self, cpu: Cpu, x: &[f32]) {
        let Some(pages) = &mut self.pages else {
            let start = self.keys.len();
            self.keys.resize(start + x.len(), 0);
            return self.bounds.merge(keys::of_values(cpu, x, &mut self.keys[start..]));
        };
        let mut keys = [0; BLOCK];
        for block in x.chunks(BLOCK) {
            let keys = &mut keys[..block.len()];
            self.bounds.merge(keys::of_values(cpu, block, keys));
            pages.add_keys(keys);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.bounds.merge(other.bounds);
        self.reserve(other.keys.len());
        match (&mut self.pages, &other.pages) {
            (None, None) => self.keys.extend(&other.keys),
            (Some(pages), None) => pages.add_keys(&other.keys),
            (_, Some(more)) => more.bins().into_iter().for_each(|bin| self.pages().add(bin)),
        }
    }

    /// The extremes of the values above `cutoff`, if there are any.
    pub(super) fn extremes(&self, cutoff: Option<f32>) -> Option<Extremes> {
        let all = self.bounds.extremes;
        if cutoff.is_some_and(|cutoff| all.min <= cutoff) {
            return self.distribution(cutoff).map(|values| values.extremes());
        }
        (all.min <= all.max).then_some(all)
    }

    /// The range of the values above `cutoff`, if there are any.
    pub(super) fn range(
        &self,
        cpu: Cpu,
        cutoff: Option<f32>,
        method: Method,
        grid: Grid,
    ) -> Option<Range> {
        if method == Method::MIN_MAX {
            return self.extremes(cutoff).map(|ends| fitted(ends, grid));
        }
        // Sorting is most of a search, and few values can sway it by their place.
        let ends = self.bounds.extremes;
        if self.pages.is_none()
            && cutoff.is_none_or(|cutoff| ends.min > cutoff)
            && let Some(gaps) = method.gaps(ends, self.keys.len(), grid)
        {
            let (bins, omitted) = keys::thinned(cpu, &self.keys, gaps);
            let kept = Distribution::from_bins(&bins, 0, ends)?;
            return Some(method.choose(cpu, &kept, omitted, grid));
        }
        Some(method.choose(cpu, &self.distribution(cutoff)?, Default::default(), grid))
    }

    /// The finite values above `cutoff`, if there are any.
    pub(super) fn distribution(&self, cutoff: Option<f32>) -> Option<Distribution> {
        let mut bins =
            self.pages.as_ref().map_or_else(|| keys::tally(&self.keys), |pages| pages.bins());
        let zeros = bins.pop_if(|bin| bin.key == ZERO).map_or(0, |bin| bin.count);
        bins.pop_if(|bin| bin.key == NON_FINITE);
        Distribution::from_bins(&bins, zeros, self.bounds.extremes)?
            .above(cutoff, self.bounds.unmasked_min)
    }

    fn pages(&mut self) -> &mut Pages {
        self.pages.get_or_insert_with(|| {
            let mut pages = Box::new(Pages::new());
            pages.add_keys(&core::mem::take(&mut self.keys));
            pages
        })
    }
}

/// The low byte of each count, in a page for each occupied octave, and the rest of the few large
/// counts in a map.
#[derive(Clone, Debug)]
struct Pages {
    /// Each octave's place in `low_bytes`; past the end if it has none.
    places: [u16; 256],
    low_bytes: Vec<[u8; OCTAVE]>,
    carried: BTreeMap<Key, u64>,
}

impl Pages {
    fn new() -> Self {
        Self { places: [u16::MAX; 256], low_bytes: Vec::new(), carried: BTreeMap::new() }
    }

    fn add_keys(&mut self, keys: &[Key]) {
        for &key in keys {
            let [octave, offset] = key.to_be_bytes().map(usize::from);
            match self.low_bytes.get_mut(usize::from(self.places[octave])) {
                Some(page) if page[offset] < u8::MAX => page[offset] += 1,
                _ => self.add(Bin { key, count: 1 }),
            }
        }
    }

    #[cold]
    fn add(&mut self, bin: Bin) {
        let [octave, offset] = bin.key.to_be_bytes().map(usize::from);
        if self.places[octave] == u16::MAX {
            self.places[octave] = self.low_bytes.len() as u16;
            if self.low_bytes.len() == self.low_bytes.capacity() {
                self.low_bytes.reserve_exact(if self.low_bytes.is_empty() { 12 } else { 4 });
            }
            self.low_bytes.push([0; OCTAVE]);
        }
        let low_byte = &mut self.low_bytes[usize::from(self.places[octave])][offset];
        let sum = u64::from(*low_byte) + bin.count;
        *low_byte = sum as u8;
        if sum > u8::MAX.into() {
            *self.carried.entry(bin.key).or_default() += sum - u64::from(*low_byte);
        }
    }

    /// The occupied bins, in order.
    fn bins(&self) -> Vec<Bin> {
        let mut bins = Vec::with_capacity(self.low_bytes.len() * OCTAVE);
        for (octave, &place) in self.places.iter().enumerate() {
            let Some(page) = self.low_bytes.get(usize::from(place)) else { continue };
            let first = (octave * OCTAVE) as Key;
            let mut counts = page.map(u64::from);
            for (&key, carried) in self.carried.range(first..=first | 0xff) {
                counts[usize::from(key - first)] += carried;
            }
            bins::append_occupied(first.into(), &counts, &mut bins);
        }
        bins
    }
}
