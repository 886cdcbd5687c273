//! A collector's counts: a list while there are few, then a table.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use crate::bins::{self, Bin, Key, NON_FINITE, OCTAVE};

/// A list this long takes less memory than a typical table.
const LIST_LIMIT: usize = 1024;

/// The slots before this one are the counting kernel's own, and 0 between batches.
pub(super) const FIRST_BIN: usize = 2 * crate::tally::GROUP;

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
    /// The keys' counters, from [`FIRST_BIN`] on.
    pub(super) slots: Vec<u64>,
}

impl Table {
    fn new() -> Self {
        Self { base: 0, slots: vec![0; FIRST_BIN] }
    }

    fn bins(&self) -> &[u64] {
        &self.slots[FIRST_BIN..]
    }

    fn keys(&self) -> Range<usize> {
        self.base..self.base + self.bins().len()
    }

    #[inline]
    pub(super) fn add(&mut self, bin: Bin) {
        self.make_room(bin.key);
        self.slots[FIRST_BIN + usize::from(bin.key) - self.base] += bin.count;
    }

    #[inline]
    pub(super) fn make_room(&mut self, key: Key) {
        if !self.keys().contains(&key.into()) {
            self.cover_around(key.into());
        }
    }

    /// Covers `key` and some octaves more: as a batch goes on, ever rarer values turn up.
    #[cold]
    fn cover_around(&mut self, key: usize) {
        let (below, above) = if self.bins().is_empty() { (18, 3) } else { (3, 2) };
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
            let mut slots = Vec::with_capacity(FIRST_BIN + grown.len());
            slots.extend(&self.slots[..FIRST_BIN]);
            slots.resize(FIRST_BIN + held.start - grown.start, 0);
            slots.extend(self.bins());
            slots.resize(FIRST_BIN + grown.len(), 0);
            *self = Self { base: grown.start, slots };
        }
    }

    fn merge(&mut self, other: &Self) {
        if other.bins().is_empty() {
            return;
        }
        self.cover(other.keys());
        let shared = &mut self.slots[FIRST_BIN + other.base - self.base..];
        for (count, more) in shared.iter_mut().zip(other.bins()) {
            *count += more;
        }
    }
}
