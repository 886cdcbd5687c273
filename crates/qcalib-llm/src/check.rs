//! How close one model's predictions are to another's.

use std::ops::Range;

use qcalib::Cpu;
use qcalib_plan::{Stage, Supervisor};
use rten_simd::SimdUnaryOp;
use rten_vecmath::Exp;
use serde::Serialize;

use crate::calibration::Window;
use crate::decoder::{Batch, Decoder};
use crate::error::{Result, ensure};

/// The most tokens whose hidden states are held at once.
const TOKENS_AT_ONCE: usize = 1 << 14;
/// The tokens of the vocabulary that are scored at once.
const BAND: usize = 1024;

/// How a model predicts each next token, beside its reference.
///
/// As in `llama-perplexity`, only the second half of each window is scored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The mean Kullback–Leibler divergence from the reference's prediction, in nats.
    pub kld: f64,
    /// How often both find the same token the most likely.
    pub top1: f64,
    /// The model's.
    pub perplexity: f64,
    /// The reference's.
    pub reference_perplexity: f64,
    /// How many were scored.
    pub tokens: usize,
}

/// Runs both models on the windows. A quantized matrix of a GGUF file gets its input rounded to
/// 8 bits, as llama.cpp rounds it on a CPU.
///
/// # Errors
/// If the vocabularies differ in size, there is nothing to score, or a model gives NaN or infinity.
pub fn compare(
    reference: &Decoder,
    other: &Decoder,
    windows: &[Window],
    supervisor: &dyn Supervisor,
) -> Result<Check> {
    let (cpu, models) = (supervisor.cpu().parallel(), [reference, other]);
    let [wanted, found] = models.map(Decoder::vocabulary);
    ensure!(wanted == found, "{reference} knows {wanted} tokens, but {other} knows {found}");
    let windows = Vec::from_iter(windows.iter().filter(|window| window.len() > 1).cloned());
    let longest = windows.iter().map(Vec::len).max();
    ensure!(longest.is_some(), "the text is too short to score a single token");
    let steps = windows.len() * (reference.shape.blocks + other.shape.blocks);
    let _stage = Stage::start(supervisor, "checking", steps);

    let mut tokens = Vec::new();
    for windows in windows.chunks((TOKENS_AT_ONCE / longest.unwrap_or(1)).max(1)) {
        let next = windows.iter().flat_map(|window| scored(window.len()).map(|at| window[at + 1]));
        let mut own = Vec::from_iter(next.map(Token::new));
        let mut states = [Vec::new(), Vec::new()];
        for (model, states) in models.iter().zip(&mut states) {
            let rows = scored_rows(&model.run(cpu, windows, supervisor)?, model.shape.width);
            *states = model.head(cpu, 0..1)?.as_read(cpu, &rows).into_owned();
        }
        for first in (0..wanted).step_by(BAND) {
            let logits = |side: usize| -> Result<Vec<f32>> {
                Ok(models[side].head(cpu, first..first + BAND)?.multiply(&states[side]))
            };
            add_band(cpu, &mut own, first, [&logits(0)?, &logits(1)?]);
            supervisor.advance(0)?;
        }
        tokens.extend(own);
    }
    summarize(&tokens, models)
}

/// The positions of a window whose predictions count.
fn scored(length: usize) -> Range<usize> {
    (length / 2).min(length - 2)..length - 1
}

fn scored_rows(batches: &[Batch], width: usize) -> Vec<f32> {
    let mut rows = Vec::new();
    for batch in batches {
        for window in batch.windows() {
            let Range { start, end } = scored(window.len());
            rows.extend_from_slice(
                &batch.values[window.start * width..][start * width..end * width],
            );
        }
    }
    rows
}

fn add_band(cpu: Cpu, tokens: &mut [Token], first: usize, logits: [&[f32]; 2]) {
    let width = logits[0].len() / tokens.len();
    cpu.for_each_part(tokens, 64, |start, tokens| {
        for (row, token) in (start..).zip(tokens) {
            token.add(first, logits.map(|logits| &logits[row * width..][..width]));
        }
    });
}

fn summarize(tokens: &[Token], models: [&Decoder; 2]) -> Result<Check> {
    let mean =
        |of: &dyn Fn(&Token) -> f64| tokens.iter().map(of).sum::<f64>() / tokens.len() as f64;
    let surprises = [0, 1].map(|side| mean(&|token| token.predictions[side].surprise()));
    for (model, surprise) in models.iter().zip(surprises) {
        ensure!(surprise.is_finite(), "{model} gives NaN or infinity on this text");
    }
    let agrees = |token: &Token| token.predictions[0].best == token.predictions[1].best;
    Ok(Check {
        kld: mean(&Token::divergence).max(0.0),
        top1: mean(&|token| agrees(token).into()),
        perplexity: surprises[1].exp().min(f64::MAX),
        reference_perplexity: surprises[0].exp().min(f64::MAX),
        tokens: tokens.len(),
    })
}

/// One softmax, over the logits so far.
#[derive(Clone, Copy)]
struct Prediction {
    /// The greatest logit, and its token.
    peak: f32,
    best: usize,
    /// Of exp(logit − peak).
    sum: f64,
    /// The logit of the token that does come next.
    of_next: f32,
}

impl Prediction {
    fn log_sum(&self) -> f64 {
        f64::from(self.peak) + self.sum.ln()
    }

    fn surprise(&self) -> f64 {
        self.log_sum() - f64::from(self.of_next)
    }
}

/// What both models predict at one position.
struct Token {
    next: usize,
    /// The reference's first.
    predictions: [Prediction; 2],
    /// Of the reference's exp(logit − peak) times the difference of the two logits.
    differences: f64,
}

impl Token {
    fn new(next: u32) -> Self {
        let none = Prediction { peak: f32::MIN, best: 0, sum: 0.0, of_next: 0.0 };
        Self { next: next as usize, predictions: [none; 2], differences: 0.0 }
    }

    /// Takes in the logits of the tokens from `first` on.
    fn add(&mut self, first: usize, logits: [&[f32]; 2]) {
        for (side, (prediction, own)) in self.predictions.iter_mut().zip(logits).enumerate() {
            let earlier_peak = prediction.peak;
            for (token, &logit) in (first..).zip(own) {
                if logit > prediction.peak {
                    (prediction.peak, prediction.best) = (logit, token);
                }
            }
            if let Some(&logit) = own.get(self.next.wrapping_sub(first)) {
                prediction.of_next = logit;
            }
            let mut weights = Vec::from_iter(own.iter().map(|logit| logit - prediction.peak));
            Exp {}.map_mut(&mut weights);
            let decay = (f64::from(earlier_peak) - f64::from(prediction.peak)).exp();
            prediction.sum = prediction.sum * decay + total(&weights);
            if side == 0 {
                let terms = weights.iter_mut().zip(logits[0].iter().zip(logits[1]));
                terms.for_each(|(weight, (wanted, found))| *weight *= wanted - found);
                self.differences = self.differences * decay + total(&weights);
            }
        }
    }

    fn divergence(&self) -> f64 {
        let [wanted, found] = self.predictions;
        self.differences / wanted.sum - (wanted.log_sum() - found.log_sum())
    }
}

fn total(x: &[f32]) -> f64 {
    let mut sums = [0.0; 8];
    for piece in x.chunks(sums.len()) {
        sums.iter_mut().zip(piece).for_each(|(sum, &x)| *sum += f64::from(x));
    }
    sums.iter().sum()
}
