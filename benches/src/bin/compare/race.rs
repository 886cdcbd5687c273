//! Interleaved timing, so that a change in the machine's speed meets every contender alike.

use std::time::{Duration, Instant};

use anyhow::Result;
use benches::call::{BoxedCall, Contender, Timed};
use benches::results::{PeerTime, Row};

const ROUNDS: u32 = 24;
/// A contender that needs more time than this sits out some rounds, evenly spread.
const SHARE: Duration = Duration::from_millis(600);
/// It still takes part in every sixth round if a call is shorter than this.
const AFFORDABLE_NS: f64 = 6e8;

/// Each contender's best nanoseconds per call.
pub(crate) fn race(contenders: &mut [&mut dyn Contender]) -> Result<Vec<f64>> {
    let mut best = vec![f64::NAN; contenders.len()];
    let mut spent = vec![Duration::ZERO; contenders.len()];
    for round in 0..ROUNDS {
        for (index, contender) in contenders.iter_mut().enumerate() {
            let is_due = round % 6 == 0 && best[index] < AFFORDABLE_NS;
            if is_due || spent[index] <= SHARE * round / ROUNDS {
                let start = Instant::now();
                best[index] = contender.turn()?;
                spent[index] += start.elapsed();
            }
        }
    }
    Ok(best)
}

/// The best times of calls in this process.
pub(crate) fn race_calls<const N: usize>(calls: [BoxedCall<'_>; N]) -> Result<[f64; N]> {
    let mut timed = calls.map(Timed::new);
    let times = race(&mut timed.each_mut().map(|call| call as &mut dyn Contender))?;
    Ok(std::array::from_fn(|index| times[index]))
}

/// A peer whose output has been checked.
pub(crate) struct Rival<'a> {
    pub(crate) name: String,
    pub(crate) agrees: bool,
    pub(crate) contender: Box<dyn Contender + 'a>,
}

/// Everything that takes part in one row.
pub(crate) struct Field<'a> {
    pub(crate) ours: Timed<'a>,
    pub(crate) limits: Vec<BoxedCall<'a>>,
    pub(crate) rivals: Vec<Rival<'a>>,
}

impl Field<'_> {
    pub(crate) fn race(mut self, job: &str, elements: usize) -> Result<Row> {
        let mut limits: Vec<Timed> = self.limits.into_iter().map(Timed::new).collect();
        let mut contenders: Vec<&mut dyn Contender> = vec![&mut self.ours];
        // The limits read our buffers. Last in a round, they would warm the cache for us alone.
        contenders.extend(limits.iter_mut().map(|limit| limit as &mut dyn Contender));
        contenders.extend(
            self.rivals.iter_mut().map(|rival| &mut *rival.contender as &mut dyn Contender),
        );
        let times = race(&mut contenders)?;
        let (limit_times, rival_times) = times[1..].split_at(limits.len());
        let peers = self.rivals.into_iter().zip(rival_times);
        Ok(Row {
            job: job.to_owned(),
            elements,
            ours_ns: times[0],
            limit_ns: limit_times.iter().copied().fold(f64::INFINITY, f64::min),
            peers: peers
                .map(|(Rival { name, agrees, .. }, &ns)| PeerTime { name, ns, agrees })
                .collect(),
        })
    }
}
