//! Rotary position embeddings (RoPE, Su et al. 2021), and the ways to stretch them.

use std::f64::consts::TAU;

use crate::error::{Result, ensure};

/// Four times that of any model, and checked before a table is made for it.
const WIDEST_HEAD: usize = 2048;

/// Which two values of a head turn together.
#[derive(Clone, Copy)]
pub(crate) enum Pairs {
    /// One from each half, as in transformers.
    Halves,
    /// Adjacent ones, as llama.cpp stores Llama.
    Neighbours,
}

#[derive(Clone)]
pub(crate) struct Rope {
    pub(crate) pairs: Pairs,
    /// For each pair, the angle from one position to the next.
    pub(crate) frequencies: Vec<f64>,
    /// What the turned values are multiplied by.
    pub(crate) gain: f64,
    base: f64,
}

/// The settings of YaRN (Peng et al. 2023).
pub(crate) struct Yarn {
    pub(crate) factor: f64,
    /// The context before it was stretched.
    pub(crate) context: f64,
    /// Pairs that turn more often than this in that context are left alone.
    pub(crate) fast_turns: f64,
    /// Those that turn less often are stretched in full.
    pub(crate) slow_turns: f64,
    /// Whether the ramp between them starts and ends at whole pairs.
    pub(crate) is_truncated: bool,
}

impl Yarn {
    pub(crate) fn new(factor: f64, context: f64) -> Self {
        Self { factor, context, fast_turns: 32.0, slow_turns: 1.0, is_truncated: true }
    }

    /// The paper's gain, with its slope multiplied by `weight`.
    pub(crate) fn gain(&self, weight: f64) -> f64 {
        1.0 + 0.1 * weight * libm::log(self.factor.max(1.0))
    }
}

impl Rope {
    pub(crate) fn new(pairs: Pairs, head_width: usize, base: f64) -> Result<Self> {
        let fits = head_width <= WIDEST_HEAD && head_width.is_multiple_of(2);
        ensure!(
            fits,
            "a head has {head_width} values, and must have an even number up to {WIDEST_HEAD}"
        );
        let frequency = |pair| libm::pow(base, -2.0 * pair as f64 / head_width as f64);
        Ok(Self {
            pairs,
            frequencies: (0..head_width / 2).map(frequency).collect(),
            gain: 1.0,
            base,
        })
    }

    /// Divides each frequency by `factor(pair, frequency)`.
    pub(crate) fn stretch(&mut self, factor: impl Fn(usize, f64) -> f64) {
        for (pair, frequency) in self.frequencies.iter_mut().enumerate() {
            *frequency /= factor(pair, *frequency);
        }
    }

    /// Stretches each pair by the `share(pair, frequency)` of `factor`, from 0 to 1.
    pub(crate) fn stretch_in_part(&mut self, factor: f64, share: impl Fn(usize, f64) -> f64) {
        self.stretch(|pair, frequency| {
            let share = share(pair, frequency).clamp(0.0, 1.0);
            1.0 / (1.0 - share + share / factor)
        });
    }

    /// Leaves the gain to the caller.
    pub(crate) fn stretch_by_yarn(&mut self, yarn: &Yarn) {
        let pairs = self.frequencies.len() as f64;
        let pair_with =
            |turns| pairs * libm::log(yarn.context / (turns * TAU)) / libm::log(self.base);
        let (mut first, mut last) = (pair_with(yarn.fast_turns), pair_with(yarn.slow_turns));
        if yarn.is_truncated {
            (first, last) = (first.floor(), last.ceil());
        }
        let (first, last) = (first.max(0.0), last.min(2.0 * pairs - 1.0));
        self.stretch_in_part(yarn.factor, |pair, _| {
            (pair as f64 - first) / (last - first).max(1e-3)
        });
    }

    /// For the first `positions`.
    pub(super) fn turns(&self, positions: usize) -> Turns {
        let turn =
            |angle: f64| [libm::cos(angle), libm::sin(angle)].map(|x| (x * self.gain) as f32);
        let at = |position| self.frequencies.iter().map(move |step| turn(step * position as f64));
        Turns {
            pairs: self.pairs,
            count: self.frequencies.len(),
            table: (0..positions).flat_map(at).collect(),
        }
    }
}

/// The cosine and sine of each pair at each position.
pub(super) struct Turns {
    pairs: Pairs,
    count: usize,
    table: Vec<[f32; 2]>,
}

impl Turns {
    /// Turns all the heads of one token.
    pub(super) fn apply(&self, position: usize, heads: &mut [f32]) {
        let turns = &self.table[position * self.count..][..self.count];
        let turn = |x: &mut f32, y: &mut f32, [cos, sin]: [f32; 2]| {
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        };
        for head in heads.chunks_exact_mut(2 * self.count) {
            match self.pairs {
                Pairs::Halves => {
                    let (low, high) = head.split_at_mut(self.count);
                    low.iter_mut().zip(high).zip(turns).for_each(|((x, y), by)| turn(x, y, *by));
                }
                Pairs::Neighbours => {
                    let pairs = head.as_chunks_mut().0.iter_mut();
                    pairs.zip(turns).for_each(|([x, y], by)| turn(x, y, *by));
                }
            }
        }
    }
}
