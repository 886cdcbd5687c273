//! Feeds from text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Tokenizer, Tokens};
use qcalib_onnx::{Port, Tensor};

use super::implied::is_implied;
use super::options::FeedOptions;
use super::runs::{Groups, Inputs, Runs, declared, fixed, rank};
use crate::error::{Context, Error, Result, bail};
use crate::job::Job;
use crate::text::{counted, listed};

pub(super) struct TextRuns {
    files: Vec<PathBuf>,
    /// Each with the index of its file.
    samples: Vec<(usize, Tokens)>,
    groups: Groups,
    ports: Vec<(Port, Role)>,
    has_batch: bool,
    /// The number of tokens, if the model fixes it.
    length: Option<usize>,
    padding: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Ids,
    Mask,
    Types,
}

impl Role {
    fn of(port: &Port) -> Option<Self> {
        let has = |word| port.name.to_lowercase().contains(word);
        match () {
            _ if !matches!(rank(port), None | Some(1 | 2)) || is_implied(port) => None,
            _ if has("decoder") || has("pixel") => None,
            _ if has("mask") => Some(Self::Mask),
            _ if !port.element.is_integer() => None,
            _ if has("type") || has("segment") => Some(Self::Types),
            _ => Some(Self::Ids),
        }
    }
}

impl TextRuns {
    /// Takes the inputs that the text feeds out of `open`. The ids go to the first that can take
    /// them if `is_named`.
    pub(super) fn new(
        job: Job,
        files: Vec<PathBuf>,
        options: &FeedOptions,
        open: &mut Vec<&Port>,
        is_named: bool,
    ) -> Result<Self> {
        let first = files[0].display();
        let Some(tokenizer) = &options.tokenizer else {
            bail!("{first}: text needs the model's tokenizer: pass `--tokenizer tokenizer.json`")
        };
        let mut ports =
            Vec::from_iter(open.iter().filter_map(|&port| Some((port, Role::of(port)?))));
        let takers =
            Vec::from_iter(ports.iter().filter(|(_, role)| *role == Role::Ids).map(|p| p.0));
        let ids = match takers[..] {
            _ if is_named => open.first().copied().filter(|port| port.element.is_integer()),
            [only] => Some(only),
            _ => takers.into_iter().find(|port| port.name.starts_with("input_ids")),
        };
        let Some(ids) = ids else {
            let found =
                listed(open.iter().map(|port| format!("{} ({})", port.name, declared(port))));
            bail!("{first}: say with --input NAME=FILE which input takes token ids: {found}")
        };
        ports.retain(|(port, role)| *role != Role::Ids && port.name != ids.name);
        ports.push((ids, Role::Ids));
        open.retain(|other| ports.iter().all(|(port, _)| port.name != other.name));

        let tokenizer = Tokenizer::read(tokenizer)?;
        let has_batch = rank(ids) != Some(1);
        let length = fixed(ids, usize::from(has_batch));
        let stated = [length, options.max_length.map(Into::into)].into_iter().flatten().min();
        let most = stated.unwrap_or(tokenizer.max_length());
        let mut samples = Vec::new();
        for (index, path) in files.iter().enumerate() {
            samples.extend(tokenizer.encode_file(path, most)?.into_iter().map(|ids| (index, ids)));
            job.check_cancelled()?;
        }
        let full = samples.iter().filter(|(_, tokens)| tokens.ids.len() == most).count();
        if full > 0 && stated.is_none() {
            let full = counted(full, "sample");
            job.note(format_args!("cut {full} at {most} tokens: --max-length sets another number"));
        }
        let size = if has_batch { fixed(ids, 0) } else { Some(1) };
        let groups = Groups::new(job, samples.len(), size, options.batch_size).at(|| first)?;
        let ports = ports.into_iter().map(|(port, role)| (port.clone(), role)).collect();
        let padding = tokenizer.padding_id();
        Ok(Self { files, samples, groups, ports, has_batch, length, padding })
    }
}

impl Runs for TextRuns {
    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get(&self, index: usize) -> Result<Inputs> {
        let samples = &self.samples[self.groups.samples(index)];
        let longest = samples.iter().map(|(_, tokens)| tokens.ids.len()).max();
        let length = self.length.or(longest).unwrap_or(0);
        let shape = &[samples.len(), length][usize::from(!self.has_batch)..];
        let input = |(port, role): &(Port, Role)| {
            let value = |tokens: &Tokens, at: usize| match role {
                Role::Ids => i64::from(*tokens.ids.get(at).unwrap_or(&self.padding)),
                Role::Mask => i64::from(at < tokens.ids.len()),
                Role::Types => i64::from(*tokens.types.get(at).unwrap_or(&0)),
            };
            let rows =
                samples.iter().flat_map(|(_, row)| (0..length).map(move |at| value(row, at)));
            let tensor = match port.element.is_float() {
                true => Tensor::from_floats(shape, rows.map(|value| value as f32).collect()),
                false => Tensor::from_integers(port.element, shape, rows.collect()),
            };
            let place = || format!("{}: the input {}", self.origin(index).display(), port.name);
            Ok((port.name.clone(), tensor.map_err(Error::input).at(place)?))
        };
        self.ports.iter().map(input).collect()
    }

    fn origin(&self, index: usize) -> Arc<Path> {
        let (file, tokens) = &self.samples[self.groups.samples(index).start];
        PathBuf::from(format!("{}:{}", self.files[*file].display(), tokens.line)).into()
    }
}
