//! A collector's counts: a list while there are few, then a table.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use crate::bins::{self, Bin, Key, NON_FINITE, OCTAVE};

/// A list this long takes less memory than a typical table.
const LIST_LIMIT: usize = 1024;

/// Counters before the bins. Zeros are spread over them, as one counter would make each increment
/// wait for the one before.
pub(super) const ZERO_SLOTS: usize = 64;

#[derive(Clone, Debug)]
pub(super) enum Counts {
    /// In any order, and a key may repeat.
    List(Vec<Bin>),
    Table(Table),
}

impl Default for Counts {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Counts {
    pub(super) fn can_list(&self, more: usize) -> bool {
        matches!(self, Self::List(list) if more == 0 || list.len() + more <= LIST_LIMIT)
    }

    pub(super) fn add(&mut self, bin: Bin) {
        match self {
            Self::List(list) => list.push(bin),
            Self::Table(table) => table.add(bin),
        }
    }

    /// The table, which replaces the list for good.
    pub(super) fn table(&mut self) -> &mut Table {
        if let Self::List(list) = self {
            let mut table = Table::new();
            list.iter().for_each(|&bin| table.add(bin));
            *self = Self::Table(table);
        }
        match self {
            Self::Table(table) => table,
            Self::List(_) => unreachable!("the list was just replaced"),
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::List(list), Self::List(more)) => {
                list.extend(more);
                bins::coalesce(list);
            }
            (Self::Table(table), Self::List(more)) => more.iter().for_each(|&bin| table.add(bin)),
            (counts, Self::Table(more)) => counts.table().merge(more),
        }
    }

    pub(super) fn bins(&self) -> Vec<Bin> {
        match self {
            Self::List(list) => {
                let mut list = list.clone();
                bins::coalesce(&mut list);
                list
            }
            Self::Table(table) => {
                let mut list = Vec::new();
                bins::append_occupied(table.base, table.bins(), &mut list);
                list
            }
        }
    }
}

/// A counter for every key of some whole octaves. It never covers the non-finite keys.
#[derive(Clone, Debug)]
pub(super) struct Table {
    /// The first key.
    pub(super) base: usize,
    /// [`ZERO_SLOTS`] counters, and then those of the keys.
    slots: Vec<u64>,
}

impl Table {
    fn new() -> Self {
        Self { base: 0, slots: vec![0; ZERO_SLOTS] }
    }

    fn bins(&self) -> &[u64] {
        &self.slots[ZERO_SLOTS..]
    }

    fn keys(&self) -> Range<usize> {
        self.base..self.base + self.bins().len()
    }

    /// Counts values by their slots: a zero's is below [`ZERO_SLOTS`], and any other's lies past
    /// those by its key less the base, modulo 2¹⁶. Returns how many were not finite.
    pub(super) fn increment(&mut self, slots: &[u32]) -> u64 {
        let counters = &mut self.slots[..];
        let (groups, rest) = slots.as_chunks::<16>();
        for (index, group) in groups.iter().enumerate() {
            for (offset, &slot) in group.iter().enumerate() {
                match counters.get_mut(slot as usize) {
                    Some(counter) => *counter += 1,
                    None => return self.increment_growing(&slots[index * 16 + offset..]),
                }
            }
        }
        if rest.is_empty() { 0 } else { self.increment_growing(rest) }
    }

    #[cold]
    fn increment_growing(&mut self, slots: &[u32]) -> u64 {
        let (base, mut non_finite) = (self.base, 0);
        for &slot in slots {
            match (slot as usize).checked_sub(ZERO_SLOTS).map(|above| (base + above) as Key) {
                None => self.slots[slot as usize] += 1,
                Some(NON_FINITE..) => non_finite += 1,
                Some(key) => self.add(Bin { key, count: 1 }),
            }
        }
        non_finite
    }

    /// The zeros counted since the last call.
    pub(super) fn take_zeros(&mut self) -> u64 {
        self.slots[..ZERO_SLOTS].iter_mut().map(core::mem::take).sum()
    }

    #[inline]
    fn add(&mut self, bin: Bin) {
        let key = usize::from(bin.key);
        if !self.keys().contains(&key) {
            self.cover_around(key);
        }
        self.slots[ZERO_SLOTS + key - self.base] += bin.count;
    }

    /// Covers `key` and some octaves more: as a batch goes on, ever rarer values turn up.
    #[cold]
    fn cover_around(&mut self, key: usize) {
        let (below, above) = if self.bins().is_empty() { (16, 5) } else { (3, 2) };
        let octave = key / OCTAVE;
        let end = ((octave + above) * OCTAVE).min(NON_FINITE.into());
        self.cover(octave.saturating_sub(below) * OCTAVE..end);
    }

    fn cover(&mut self, wanted: Range<usize>) {
        if self.bins().is_empty() {
            self.base = wanted.start;
        }
        let held = self.keys();
        let grown = held.start.min(wanted.start)..held.end.max(wanted.end);
        if grown != held {
            let mut slots = Vec::with_capacity(ZERO_SLOTS + grown.len());
            slots.extend(&self.slots[..ZERO_SLOTS]);
            slots.resize(ZERO_SLOTS + held.start - grown.start, 0);
            slots.extend(self.bins());
            slots.resize(ZERO_SLOTS + grown.len(), 0);
            *self = Self { base: grown.start, slots };
        }
    }

    fn merge(&mut self, other: &Self) {
        if other.bins().is_empty() {
            return;
        }
        self.cover(other.keys());
        let shared = &mut self.slots[ZERO_SLOTS + other.base - self.base..];
        for (count, more) in shared.iter_mut().zip(other.bins()) {
            *count += more;
        }
    }
}
