//! Decides what becomes of each tensor, and refuses what a loader would get wrong.

use qcalib_io::{Array, Limit};

use super::config::{Config, Modules};
use super::family::Family;
use super::ignore;
use super::layers::{self, Layer, Role, Source};
use super::request::Request;
use super::stored::Checkpoint;
use super::weights::Format;
use crate::error::{Result, bail, ensure};
use crate::record::Reasons;

const FUSED: &str = "holds all the experts of its block, and transformers takes no codes for it";
const REGARDLESS: &str = "--force goes on regardless, and --layout plain writes bare codes";

pub(super) struct Choice<'a> {
    pub(super) sources: Vec<Source<'a>>,
    /// Why some matrices stay in float.
    pub(super) skipped: Reasons,
    /// The refusal that `--force` passed over.
    pub(super) doubt: Option<String>,
}

struct Chooser<'a> {
    request: Request<'a>,
    format: Format,
    family: Family,
}

impl<'a> Choice<'a> {
    pub(super) fn new(
        checkpoint: &'a Checkpoint,
        config: &Config,
        request: Request,
        format: Format,
    ) -> Result<Self> {
        if let Some(weight) = checkpoint.transposed() {
            bail!(
                "{weight} is stored as [inputs, outputs], as GPT-2's Conv1D layers are, and \
                 compressed-tensors has only linear layers: export the model to ONNX and quantize \
                 that. --layout plain --axis 1 writes bare codes"
            );
        }
        let chooser = Chooser { request, format, family: Family::of(config) };
        let mut choice = Self { sources: Vec::new(), skipped: Reasons::new(), doubt: None };
        for (name, array) in &checkpoint.tensors {
            let Some(role) = layers::role(array) else {
                choice.sources.push(Source::Copied(array));
                continue;
            };
            if role == Role::Experts {
                Limit::TENSORS.check(choice.sources.len() + array.shape()[0])?;
            }
            match chooser.layers(array, role) {
                Ok(layers) => choice.sources.extend(layers.into_iter().map(Source::Quantized)),
                Err(reason) => {
                    choice.doubt = choice.doubt.or_else(|| chooser.doubt(array, role, &reason));
                    choice.skipped.insert(name.clone(), reason);
                    choice.sources.push(Source::Copied(array));
                }
            }
        }

        let input = request.input.display();
        if choice.doubt.is_none() && choice.layers().next().is_some() {
            choice.doubt = chooser.family.doubt;
        }
        if let (Some(doubt), false) = (&choice.doubt, request.force) {
            bail!("{input}: {doubt}. {REGARDLESS}");
        }
        if choice.layers().next().is_none() {
            let example =
                choice.skipped.last_key_value().map(|(name, why)| format!(": {name} {why}"));
            bail!("{input}: no linear layer to quantize{}", example.unwrap_or_default());
        }
        if request.head {
            let has_head =
                choice.layers().any(|layer| layers::role(layer.array) == Some(Role::Head));
            let is_own = has_head && !config.ties_head();
            ensure!(is_own, "{input}: --head finds no head that is not also the embedding table");
        }
        Ok(choice)
    }

    fn layers(&self) -> impl Iterator<Item = &Layer<'a>> {
        self.sources.iter().filter_map(Source::layer)
    }

    pub(super) fn modules(&self) -> Modules {
        let quantized = Vec::from_iter(self.layers().map(|layer| &*layer.name));
        ignore::modules(&quantized, &Vec::from_iter(self.skipped.keys().map(|name| &**name)))
    }
}

impl Chooser<'_> {
    /// The layers that a tensor holds, or why it stays in float.
    fn layers<'a>(
        &self,
        array: &'a Array,
        role: Role,
    ) -> std::result::Result<Vec<Layer<'a>>, String> {
        let layers = match role {
            Role::Other(reason) => return Err(reason.into()),
            Role::Head if !self.request.head => {
                return Err("is the head, which takes --head".into());
            }
            _ if !(self.request.selected)(array.name()) => {
                return Err("is not selected".into());
            }
            _ if self.family.needs_float(array.name()) => {
                return Err("is a layer that transformers loads only in float".into());
            }
            Role::Experts => self.family.experts.and_then(|form| form.cut(array)).ok_or(FUSED)?,
            Role::Head | Role::Linear => vec![Layer::whole(array)],
        };
        match self.format.block().filter(|&block| !layers[0].inputs.is_multiple_of(block)) {
            Some(block) => Err(format!("has rows that are not whole blocks of {block}")),
            None => Ok(layers),
        }
    }

    /// What speaks against leaving this tensor in float for that reason.
    fn doubt(&self, array: &Array, role: Role, reason: &str) -> Option<String> {
        let name = array.name();
        let must_be_cut = self.family.experts.is_some_and(|form| form.must_be_cut);
        let consequence = if role == Role::Experts && must_be_cut {
            "transformers would not load it in float"
        } else if role == Role::Experts && (self.request.selected)(name) {
            "most of the model would stay in float"
        } else if self.format.is_packed() && self.family.rearranges(name) {
            "transformers would not load it in float beside int8 or int4 weights, only beside fp8"
        } else {
            return None;
        };
        Some(format!("{name} {reason}: {consequence}"))
    }
}
