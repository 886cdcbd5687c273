//! Measured times, and the rules that say whether outputs agree and which rows count.

use crate::vector_code::is_vector_code;

/// How far a peer's output may be from ours.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The difference allowed to every value.
    pub absolute: f32,
    /// The further difference allowed, as a share of our value.
    pub relative: f32,
}

impl Tolerance {
    /// For extremes and their indices.
    pub const EXACT: Self = Self { absolute: 0.0, relative: 0.0 };
    /// For 8-bit codes.
    pub const WITHIN_ONE: Self = Self { absolute: 1.0, relative: 0.0 };
    /// For statistics. It is wide, so that peers that sum in `f32` stay in the race.
    pub const ONE_PERCENT: Self = Self { absolute: 1e-6, relative: 0.01 };

    /// Whether `theirs` has the length of `ours`, and every value is close enough.
    pub fn accepts(self, ours: &[f32], theirs: &[f32]) -> bool {
        let close = |(a, b): (&f32, &f32)| (a - b).abs() <= self.absolute + self.relative * a.abs();
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(close)
    }
}

/// A peer's result.
#[derive(Clone, Debug)]
pub struct PeerTime {
    /// The peer's name.
    pub name: String,
    /// Nanoseconds per call.
    pub ns: f64,
    /// Whether its output agrees with ours.
    pub agrees: bool,
}

/// The results of one job at one size.
#[derive(Clone, Debug)]
pub struct Row {
    /// The job's name.
    pub job: String,
    /// The number of elements in each input.
    pub elements: usize,
    /// Our nanoseconds per call.
    pub ours_ns: f64,
    /// Nanoseconds for a plain read or copy of the inputs.
    pub limit_ns: f64,
    /// Every peer that ran.
    pub peers: Vec<PeerTime>,
}

impl Row {
    /// The fastest peer whose output agrees with ours.
    pub fn rival(&self) -> Option<&PeerTime> {
        self.peers.iter().filter(|peer| peer.agrees).min_by(|a, b| a.ns.total_cmp(&b.ns))
    }

    /// The rival's time divided by ours.
    pub fn ratio(&self) -> Option<f64> {
        self.rival().map(|peer| peer.ns / self.ours_ns)
    }

    /// Whether the rival is vector code in this row.
    pub fn has_vector_rival(&self) -> bool {
        self.rival().is_some_and(|peer| is_vector_code(&peer.name, &self.job))
    }

    /// Whether we are within 15 % of the limit, where little is left to gain.
    pub fn is_at_limit(&self) -> bool {
        self.ours_ns <= 1.15 * self.limit_ns
    }

    /// Whether we lose by more than 5 %, and not at the limit.
    pub fn falls_short(&self) -> bool {
        self.ratio().is_some_and(|ratio| ratio < 0.95) && !self.is_at_limit()
    }
}

/// How we stand over some rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    /// The rows that have a rival.
    pub rows: usize,
    /// The median of their ratios. A mean would be carried by the few that are huge.
    pub median: f64,
    /// The rows with a ratio under 1.
    pub losses: usize,
    /// Those of them that [fall short](Row::falls_short).
    pub shortfalls: usize,
}

impl Standing {
    /// `None` if no row has a rival.
    pub fn of<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Option<Self> {
        let mut ratios: Vec<f64> = rows.clone().filter_map(Row::ratio).collect();
        ratios.sort_by(f64::total_cmp);
        let last = ratios.len().checked_sub(1)?;
        Some(Self {
            rows: ratios.len(),
            median: ratios[last / 2].midpoint(ratios[last.div_ceil(2)]),
            losses: ratios.iter().filter(|&&ratio| ratio < 1.0).count(),
            shortfalls: rows.filter(|row| row.falls_short()).count(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(ours_ns: f64, peers: &[(&str, f64, bool)]) -> Row {
        let peers =
            peers.iter().map(|&(name, ns, agrees)| PeerTime { name: name.into(), ns, agrees });
        Row { job: "quantize".into(), elements: 1, ours_ns, limit_ns: 10.0, peers: peers.collect() }
    }

    #[test]
    fn outputs_of_another_length_or_with_a_nan_disagree() {
        assert!(Tolerance::WITHIN_ONE.accepts(&[3.0, -4.0], &[4.0, -5.0]));
        assert!(!Tolerance::WITHIN_ONE.accepts(&[3.0, -4.0], &[3.0, -6.0]));
        assert!(!Tolerance::WITHIN_ONE.accepts(&[3.0, -4.0], &[3.0]));
        assert!(!Tolerance::ONE_PERCENT.accepts(&[3.0], &[f32::NAN]));
    }

    #[test]
    fn the_rival_is_the_fastest_peer_that_agrees() {
        let peers = [("slow", 90.0, true), ("wrong", 5.0, false), ("fast", 30.0, true)];
        assert_eq!(row(20.0, &peers).ratio(), Some(1.5));
        assert_eq!(row(20.0, &peers[1..2]).ratio(), None);
    }

    #[test]
    fn a_slow_vector_peer_does_not_stand_in_for_a_faster_plain_one() {
        let peers = [("rten", 90.0, true), ("LiteRT reference", 30.0, true)];
        assert!(row(20.0, &peers[..1]).has_vector_rival());
        assert!(!row(20.0, &peers).has_vector_rival());
    }

    #[test]
    fn the_median_ignores_huge_ratios_and_losses_are_counted() {
        let against = |ours_ns, peer_ns| row(ours_ns, &[("rten", peer_ns, true)]);
        let at_limit = against(11.4, 5.7);
        let rows = [against(20.0, 3280.0), at_limit, against(11.6, 8.7), against(20.0, 25.0)];
        let standing = Standing::of(rows.iter()).unwrap();
        assert_eq!(standing, Standing { rows: 4, median: 1.0, losses: 2, shortfalls: 1 });
        assert_eq!(Standing::of(rows[1..].iter()).unwrap().median, 0.75);
        assert_eq!(Standing::of([row(1.0, &[])].iter()), None);
    }
}
