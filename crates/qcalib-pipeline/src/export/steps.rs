//! Steps of generation, as the feeds of a decoder. One step's cache can take hundreds of megabytes,
//! so only the tokens are kept, and each feed is computed when it is asked for.

use std::collections::BTreeMap;
use std::fmt;

use qcalib_onnx::quantize::digest;
use qcalib_onnx::{Model, Tensor};

use super::files::{File, Role};
use super::generation::{Generator, Text};
use crate::error::{Context, Result};
use crate::feeds::Feeds;
use crate::job::Job;

/// The most feeds that text is generated from. Each keeps its encoder's output in memory.
const MOST_TEXTS: usize = 32;
/// The most later steps that a decoder is given. It bounds the time.
const MOST_LATER_STEPS: usize = 48;

/// What was generated from the user's feeds.
pub(super) struct Texts<'a> {
    generator: &'a Generator<'a>,
    feeds: &'a Feeds,
    /// Each with the index of its feed.
    texts: Vec<(usize, Text)>,
}

/// One decoder's feeds.
pub(super) struct Steps<'a> {
    texts: &'a Texts<'a>,
    decoder: &'a Model,
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    text: usize,
    /// The position of the one token that it takes, or `None` for all tokens without a cache.
    position: Option<usize>,
}

impl<'a> Texts<'a> {
    pub(super) fn generate(job: Job, generator: &'a Generator, feeds: &'a Feeds) -> Result<Self> {
        // By their values, so that neither their order nor repeats show in the result.
        let mut distinct = BTreeMap::new();
        for index in 0..feeds.len() {
            job.check_cancelled()?;
            distinct.entry(digest(&feeds.get(index)?)).or_insert(index);
        }
        let chosen = Vec::from_iter(distinct.into_values().take(MOST_TEXTS));
        let stage = job.stage("generating", chosen.len() as u64);
        let mut texts = Vec::new();
        for index in chosen {
            let text = generator.generate(&feeds.get(index)?);
            texts.push((index, text.at(|| feeds.origin(index).display().to_string())?));
            stage.advance(1)?;
        }
        Ok(Self { generator, feeds, texts })
    }

    /// `None` for a file that is no decoder.
    pub(super) fn steps(&'a self, decoder: &'a File) -> Option<Steps<'a>> {
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for (text, (_, Text { tokens, prompt, .. })) in self.texts.iter().enumerate() {
            first.push(Step { text, position: None });
            later.extend((*prompt..tokens.len()).map(|at| Step { text, position: Some(at) }));
        }
        let later = spread(later, MOST_LATER_STEPS);
        let steps = match decoder.role {
            Role::Later => later,
            Role::Merged => [first, later].concat(),
            Role::First => first,
            Role::Fed => return None,
        };
        Some(Steps { texts: self, decoder: &decoder.model, steps })
    }
}

/// At most `most` of `all`, evenly spaced.
fn spread<T: Copy>(all: Vec<T>, most: usize) -> Vec<T> {
    match all.len() > most {
        true => (0..most).map(|at| all[at * all.len() / most]).collect(),
        false => all,
    }
}

impl qcalib_onnx::quantize::Feeds for Steps<'_> {
    fn count(&self) -> usize {
        self.steps.len()
    }

    fn inputs(&self, index: usize) -> qcalib_plan::Result<Vec<Tensor>> {
        let Step { text, position } = self.steps[index];
        let (_, text) = &self.texts.texts[text];
        let inputs = match position {
            None => text.first_step(self.decoder, text.tokens.len()),
            Some(position) => self.texts.generator.later_step(self.decoder, text, position),
        };
        inputs.map_err(qcalib_plan::Error::outside)
    }

    fn origin(&self, index: usize) -> String {
        let (feed, _) = self.texts.texts[self.steps[index].text];
        format!("the text generated from {}", self.texts.feeds.origin(feed).display())
    }

    fn family(&self, index: usize) -> usize {
        self.steps[index].text
    }
}

impl fmt::Display for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the text generated from {}", self.texts.feeds)
    }
}
