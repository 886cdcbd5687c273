//! Greedy generation with the float models, by the names that Optimum gives their inputs.

use qcalib_onnx::quantize::session_of_outputs;
use qcalib_onnx::{Element, Model, RunOptions, Session, Tensor};

use super::files::{Export, Role};
use super::tokens::SpecialTokens;
use crate::error::{Context, Error, Result, bail, ensure};
use crate::feeds::{Inputs, complete};
use crate::running::model_name;

/// The most tokens that follow an encoder's input: a long sentence.
const MOST_DECODED: usize = 32;
/// The most that follow a prompt, since greedy decoding soon repeats itself.
const MOST_CONTINUED: usize = 8;

/// What was generated from one feed.
pub(super) struct Text {
    /// What the decoders take from the encoder.
    context: Inputs,
    /// The prompt, and then what was generated. The last may not have been fed yet.
    pub(super) tokens: Vec<i64>,
    /// How many of them the first step took.
    pub(super) prompt: usize,
}

pub(super) struct Generator<'a> {
    encoder: Option<Loaded<'a>>,
    first: Loaded<'a>,
    /// `None` if `first` serves these steps too.
    later: Option<Loaded<'a>>,
    has_cache: bool,
    special: SpecialTokens,
}

struct Loaded<'a> {
    model: &'a Model,
    session: Session,
}

impl<'a> Loaded<'a> {
    fn new(model: &'a Model, run: &RunOptions) -> Result<Self> {
        Ok(Self { model, session: session_of_outputs(model, run).at(|| model_name(model))? })
    }

    /// The outputs, by name.
    fn run(&self, inputs: &[Tensor]) -> Result<Inputs> {
        let outputs = self.session.run(inputs).at(|| model_name(self.model))?;
        Ok(self.model.outputs().iter().map(|port| port.name.clone()).zip(outputs).collect())
    }
}

impl<'a> Generator<'a> {
    /// `None` for an export without decoders.
    pub(super) fn new(export: &'a Export, run: &RunOptions) -> Result<Option<Self>> {
        let Some(first) = export.decoder(&[Role::First, Role::Merged]) else { return Ok(None) };
        let later = export.decoder(&[Role::Later, Role::Merged]);
        let load = |model| Loaded::new(model, run);
        Ok(Some(Self {
            encoder: export.encoder().map(load).transpose()?,
            first: load(first)?,
            later: later.filter(|&later| !std::ptr::eq(later, first)).map(load).transpose()?,
            has_cache: later.is_some(),
            special: SpecialTokens::read(&export.folder)?,
        }))
    }

    /// From the inputs of one run of the export's entry.
    pub(super) fn generate(&self, inputs: &[Tensor]) -> Result<Text> {
        let (mut text, most) = match &self.encoder {
            Some(encoder) => (self.encoded(encoder, inputs)?, MOST_DECODED),
            None => (prompted(self.first.model, inputs)?, MOST_CONTINUED),
        };
        let mut cache = Inputs::new();
        let mut cached = 0;
        for _ in 0..most {
            let decoder = self.later.as_ref().filter(|_| cached > 0).unwrap_or(&self.first);
            let step = text.step(decoder.model, &cache, cached..text.tokens.len())?;
            let outputs = decoder.run(&step)?;
            // Forced positions count from a lone start token, so they do not apply after a prompt.
            let forced =
                self.special.forced.get(&text.tokens.len()).filter(|_| self.encoder.is_some());
            let token = forced.copied().map_or_else(|| likeliest(&outputs), Ok)?;
            if self.has_cache {
                (cache, cached) = (updated(cache, outputs), text.tokens.len());
            }
            // Each text keeps one later step, also if it ends at once.
            let is_over = forced.is_none() && self.special.stops.contains(&token);
            if is_over && text.tokens.len() > text.prompt {
                break;
            }
            text.tokens.push(token);
        }
        Ok(text)
    }

    /// The inputs with which `decoder` would take the token at `position`, after all before it.
    pub(super) fn later_step(
        &self,
        decoder: &Model,
        text: &Text,
        position: usize,
    ) -> Result<Vec<Tensor>> {
        let before = self.first.run(&text.first_step(self.first.model, position)?)?;
        text.step(decoder, &updated(Inputs::new(), before), position..position + 1)
    }

    fn encoded(&self, encoder: &Loaded, inputs: &[Tensor]) -> Result<Text> {
        let Some(start) = self.special.start else {
            bail!("the decoder's first token is unknown: config.json has no decoder_start_token_id")
        };
        let mut outputs = encoder.run(inputs)?.into_iter();
        let (_, states) =
            outputs.next().ok_or_else(|| Error::input("the encoder has no output"))?;
        ensure_one_sample(&states)?;
        let mut context = vec![("encoder_hidden_states".into(), states)];
        let mask = named(encoder.model, inputs, "attention_mask");
        context.extend(mask.map(|mask| ("encoder_attention_mask".into(), mask.clone())));
        Ok(Text { context, tokens: vec![start], prompt: 1 })
    }
}

impl Text {
    /// The inputs with which `decoder` takes the first `length` tokens at once.
    pub(super) fn first_step(&self, decoder: &Model, length: usize) -> Result<Vec<Tensor>> {
        self.step(decoder, &Inputs::new(), 0..length)
    }

    fn step(
        &self,
        decoder: &Model,
        cache: &Inputs,
        new: std::ops::Range<usize>,
    ) -> Result<Vec<Tensor>> {
        let row = |element: Element, values: Vec<i64>| {
            Tensor::from_integers(element, &[1, values.len()], values).map_err(Error::input)
        };
        let mut given = Inputs::new();
        for port in decoder.inputs() {
            let known = self.context.iter().chain(cache).find(|(name, _)| *name == port.name);
            let tensor = match (&*port.name, known) {
                (_, Some((_, tensor))) => tensor.clone(),
                ("input_ids", _) => row(port.element, self.tokens[new.clone()].into())?,
                ("attention_mask" | "decoder_attention_mask", _) => {
                    row(port.element, vec![1; new.end])?
                }
                _ => continue,
            };
            given.push((port.name.clone(), tensor));
        }
        complete(decoder.inputs(), &given).at(|| model_name(decoder))
    }
}

fn named<'t>(model: &Model, inputs: &'t [Tensor], name: &str) -> Option<&'t Tensor> {
    inputs.get(model.inputs().iter().position(|port| port.name == name)?)
}

fn ensure_one_sample(tensor: &Tensor) -> Result<()> {
    ensure!(tensor.shape().first() == Some(&1), "text is generated from one sample at a time");
    Ok(())
}

/// The tokens of a causal model's feed, without its padding.
fn prompted(decoder: &Model, inputs: &[Tensor]) -> Result<Text> {
    let ids = named(decoder, inputs, "input_ids").expect("every decoder takes them");
    ensure_one_sample(ids)?;
    let mut tokens = ids.to_integers().unwrap_or_default().into_owned();
    let mask = named(decoder, inputs, "attention_mask").and_then(Tensor::to_integers);
    if let Some(mask) = mask.filter(|mask| mask.len() == tokens.len()) {
        tokens =
            tokens.iter().zip(&*mask).filter(|(_, real)| **real != 0).map(|(id, _)| *id).collect();
    }
    ensure!(!tokens.is_empty(), "there are no tokens to go on from");
    Ok(Text { context: Inputs::new(), prompt: tokens.len(), tokens })
}

/// The token with the highest score at the last position.
fn likeliest(outputs: &Inputs) -> Result<i64> {
    let best = || {
        let (_, logits) = outputs.iter().find(|(name, _)| name.starts_with("logits"))?;
        let vocabulary = *logits.shape().last().filter(|&&length| length > 0)?;
        let scores = logits.as_floats()?.rchunks(vocabulary).next()?;
        (0..).zip(scores).max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(token, _)| token)
    };
    best().ok_or_else(|| Error::input("the decoder's logits hold no scores"))
}

/// The cache for the next step. The encoder's keys and values come from the first step: a merged
/// decoder gives only placeholders for them after that.
fn updated(mut cache: Inputs, outputs: Inputs) -> Inputs {
    for (output, tensor) in outputs {
        let Some(rest) = output.strip_prefix("present") else { continue };
        let name = format!("past_key_values{rest}");
        match cache.iter_mut().find(|(known, _)| *known == name) {
            Some(_) if name.contains(".encoder.") => {}
            Some((_, old)) => *old = tensor,
            None => cache.push((name, tensor)),
        }
    }
    cache
}
