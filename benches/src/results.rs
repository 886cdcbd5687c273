//! Measured times, and the rules that say whether outputs agree and targets are met.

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

/// A speed that we aim for.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The peer to compare with, or `None` for the fastest whose output agrees.
    pub peer: Option<&'static str>,
    /// That peer's time divided by ours.
    pub ratio: f64,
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
    /// What the row is held to.
    pub targets: Vec<Target>,
}

/// How a row stands against a target.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// The ratio is reached.
    Met,
    /// The ratio is not reached, but we are within 15 % of the limit.
    AtLimit,
    /// Neither.
    Missed,
    /// The peer did not run, so nothing is known.
    NoPeer,
}

impl Row {
    /// The peer that `target` compares with.
    pub fn rival(&self, target: Target) -> Option<&PeerTime> {
        let counts = |peer: &&PeerTime| target.peer.map_or(peer.agrees, |name| peer.name == name);
        self.peers.iter().filter(counts).min_by(|a, b| a.ns.total_cmp(&b.ns))
    }

    /// The rival's time divided by ours.
    pub fn ratio(&self, target: Target) -> Option<f64> {
        self.rival(target).map(|peer| peer.ns / self.ours_ns)
    }

    /// Judges the row.
    pub fn verdict(&self, target: Target) -> Verdict {
        match self.ratio(target) {
            Some(ratio) if ratio >= target.ratio => Verdict::Met,
            _ if self.ours_ns <= 1.15 * self.limit_ns => Verdict::AtLimit,
            Some(_) => Verdict::Missed,
            None => Verdict::NoPeer,
        }
    }

    /// The target that is set against the fastest peer, if the row has one.
    pub fn main_target(&self) -> Option<Target> {
        self.targets.iter().copied().find(|target| target.peer.is_none())
    }
}

/// The peers that are NumPy, or a loop over single elements. The others are vector kernels.
const PLAIN_PEERS: [&str; 7] = [
    "NumPy",
    "fast-histogram",
    "plain f64 loop",
    "Rust select_nth",
    "ggml reference",
    "PyTorch",
    "ONNX Runtime quantizer",
];

/// The geometric mean of the ratios to the fastest peers, and the number of rows, over the rows
/// where that peer is a vector kernel or, without `vector_peers`, over the others.
pub fn geometric_mean(rows: &[Row], vector_peers: bool) -> Option<(f64, usize)> {
    let ratio = |row: &Row| {
        let rival = row.rival(row.main_target()?)?;
        (PLAIN_PEERS.contains(&rival.name.as_str()) != vector_peers).then(|| rival.ns / row.ours_ns)
    };
    let ratios: Vec<f64> = rows.iter().filter_map(ratio).collect();
    let log_sum: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| ((log_sum / ratios.len() as f64).exp(), ratios.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWICE: Target = Target { peer: None, ratio: 2.0 };

    fn row(ours_ns: f64, peers: &[(&str, f64, bool)]) -> Row {
        let peers =
            peers.iter().map(|&(name, ns, agrees)| PeerTime { name: name.into(), ns, agrees });
        Row {
            job: "job".into(),
            elements: 1,
            ours_ns,
            limit_ns: 10.0,
            peers: peers.collect(),
            targets: vec![TWICE],
        }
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
        let row = row(20.0, &[("slow", 90.0, true), ("wrong", 5.0, false), ("fast", 30.0, true)]);
        assert_eq!(row.ratio(TWICE), Some(1.5));
        assert_eq!(row.verdict(TWICE), Verdict::Missed);
        assert_eq!(row.verdict(Target { peer: Some("slow"), ratio: 4.5 }), Verdict::Met);
    }

    #[test]
    fn only_the_limit_saves_a_row_that_is_short_or_has_no_peer() {
        assert_eq!(row(11.4, &[("peer", 12.0, true)]).verdict(TWICE), Verdict::AtLimit);
        assert_eq!(row(11.6, &[("peer", 12.0, true)]).verdict(TWICE), Verdict::Missed);
        assert_eq!(row(11.6, &[]).verdict(TWICE), Verdict::NoPeer);
    }

    #[test]
    fn the_mean_counts_losses_and_skips_named_and_plain_peers() {
        let mut search = row(1.0, &[("literal", 1000.0, true)]);
        search.targets = vec![Target { peer: Some("literal"), ratio: 800.0 }];
        let rows = [
            row(20.0, &[("a", 160.0, true)]),
            row(20.0, &[("a", 10.0, true)]),
            search,
            row(1.0, &[("NumPy", 1.0, true), ("a", 9.0, true)]),
        ];
        assert_eq!(geometric_mean(&rows, false), Some((1.0, 1)));
        let (mean, count) = geometric_mean(&rows, true).unwrap();
        assert!((mean - 2.0).abs() < 1e-12);
        assert_eq!(count, 2);
    }
}
