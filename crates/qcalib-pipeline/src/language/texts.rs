//! A job's text, and the check on the part of it that nothing is fitted to.

use std::path::PathBuf;

use qcalib_llm::{Check, Decoder, Text, Window};

use super::options::{Home, TextOptions, Windows};
#[cfg(feature = "text")]
use super::windows::read;
use crate::checked::CheckedOn;
use crate::error::{Error, Result, bail};
use crate::job::Job;
use crate::text::number;

/// Divergences in nats. SmolLM2-135M, which is more fragile than larger models, has 0.27 when it is
/// rounded to four bits with no care at all.
const POOR: f64 = 0.3;
const NOISE: f64 = 2.0;
/// With fewer, the figures may be off by a fifth.
const FEWEST_SCORED_TOKENS: usize = 200;
/// A float model whose perplexity is this share of its vocabulary is hardly better than a guess.
const GUESSING: f64 = 0.1;

/// How a written language model predicts text beside the float one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Checked {
    /// Which text that was.
    pub on: CheckedOn,
    /// The figures.
    pub figures: Check,
}

pub(crate) struct Texts {
    float: Decoder,
    /// `None` if there is only text to check on.
    pub(crate) calibration: Option<Text>,
    check: Vec<Window>,
    on: CheckedOn,
    /// All that were read.
    pub(crate) files: Vec<PathBuf>,
}

impl Texts {
    /// `None` if no text is given. Only otherwise must the `float` model be one that can be run.
    pub(crate) fn read(
        job: Job,
        options: &TextOptions,
        home: Home,
        float: impl FnOnce() -> qcalib_llm::Result<Decoder>,
    ) -> Result<Option<Self>> {
        if options.data.is_empty() && options.check.is_empty() {
            let flags = [
                ("--tokenizer", options.tokenizer.is_some()),
                ("--max-length", options.max_length.is_some()),
            ];
            let given = Vec::from_iter(
                flags.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag.to_string()),
            );
            return if given.is_empty() {
                Ok(None)
            } else {
                Err(Error::unused(&given, "a job without --data"))
            };
        }
        let float = float()?;
        let Windows { data, mut check, files } = read(job, options, &float, home)?;
        let calibration = (!data.is_empty()).then(|| Text::new(data)).transpose()?;
        let mut on = CheckedOn::Check;
        if let Some(text) = &calibration {
            if text.unused_tokens > 0 {
                job.note(format_args!(
                    "--data has {} more tokens than are used",
                    text.unused_tokens
                ));
            }
            let given = check.len();
            check = text.unseen(check);
            if check.len() < given {
                job.note(format_args!(
                    "{} of {given} windows of --check repeat, or are fitted to: they are left out",
                    given - check.len()
                ));
            }
            if check.is_empty() {
                (check, on) = (text.unseen(text.held_out.clone()), CheckedOn::Calibration);
            }
            if check.is_empty() {
                job.warn(
                    "the figures are from text that repeats what was fitted to: --check other text",
                );
                check = text.held_out.clone();
            }
        }
        Ok(Some(Self { float, calibration, check, on, files }))
    }

    pub(super) fn compare(&self, job: Job, other: &Decoder) -> Result<Check> {
        let figures = qcalib_llm::compare(&self.float, other, &self.check, &job)?;
        let Check { tokens, reference_perplexity, .. } = figures;
        if tokens < FEWEST_SCORED_TOKENS {
            job.warn(format_args!("the figures are from only {tokens} tokens: give more text"));
        }
        if reference_perplexity > GUESSING * self.float.vocabulary() as f64 {
            job.warn(format_args!(
                "{} hardly predicts this text, with a perplexity of {}: is the tokenizer its own?",
                self.float,
                number(reference_perplexity)
            ));
        }
        Ok(figures)
    }

    /// Fails if the `written` model gives noise.
    pub(crate) fn check(&self, job: Job, written: &Decoder) -> Result<Checked> {
        const ADVICE: &str = "give --weights more bits, or --data more text";
        let figures = self.compare(job, written)?;
        let shown =
            format!("the result diverges from {} by {} nats", self.float, number(figures.kld));
        if figures.kld > NOISE {
            bail!("{shown}, which is noise, so nothing was written: {ADVICE}");
        }
        if figures.kld > POOR {
            job.warn(format_args!("{shown}: {ADVICE}"));
        }
        Ok(Checked { on: self.on, figures })
    }
}

#[cfg(not(feature = "text"))]
fn read(_: Job, _: &TextOptions, _: &Decoder, _: Home) -> Result<Windows> {
    Err(Error::usage("text needs a build with the `text` feature"))
}
