//! Feeds from text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Tokenizer, Tokens};
use qcalib_onnx::{Port, Tensor};

use super::beside::{Fed, file_or_folder};
use super::implied::{is_cache, is_implied};
use super::kinds::taken_by;
use super::options::FeedOptions;
use super::runs::{Groups, Inputs, Runs, declared, fixed, rank};
use crate::error::{Context, Error, Result, bail};
use crate::job::Job;
use crate::text::{counted, listed};

/// A language model may allow a hundred thousand positions, whose logits no memory holds.
const USUAL_WINDOW: usize = 512;

pub(super) struct TextRuns {
    files: Vec<File>,
    settings_files: Vec<PathBuf>,
    /// Each with the index of its file.
    samples: Vec<(usize, Tokens)>,
    groups: Groups,
    ports: Vec<(Port, Role)>,
    has_batch: bool,
    /// The number of tokens, if the model fixes it.
    length: Option<usize>,
    padding: u32,
    pads_left: bool,
}

struct File {
    path: PathBuf,
    /// Whether it is cut into windows, and not into lines or records.
    is_running: bool,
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
        model: Fed,
        open: &mut Vec<&Port>,
        is_named: bool,
    ) -> Result<Self> {
        let first = files[0].display().to_string();
        let (ids, ports) = take_ports(open, is_named, model).at(|| &first)?;
        let path = tokenizer_file(job, options, model).at(|| &first)?;
        let tokenizer = Tokenizer::read_for(&path, model.file.unwrap_or(&path))?;
        let settings_files = [&[path], tokenizer.settings_files()].concat();

        // Text that is paired with other inputs, as a caption is, keeps its lines.
        let is_fed = |port: &Port| ports.iter().any(|(own, _)| own.name == port.name);
        let is_alone = model.ports.iter().all(|port| is_fed(port) || is_implied(port));
        let is_causal = model.ports.iter().any(is_cache) || tokenizer.is_for_causal_model();
        let files = Vec::from_iter(files.into_iter().map(|path| File {
            is_running: is_causal && is_alone && Tokenizer::is_plain_text(&path),
            path,
        }));

        let has_batch = rank(ids) != Some(1);
        let length = fixed(ids, usize::from(has_batch));
        let stated = [length, options.max_length.map(Into::into)].into_iter().flatten().min();
        let most = stated.unwrap_or(tokenizer.max_length());
        let window = stated.unwrap_or(most.min(USUAL_WINDOW));
        let mut samples = Vec::new();
        for (index, File { path, is_running }) in files.iter().enumerate() {
            let encoded = match is_running {
                true => tokenizer.encode_running_text(path, window)?,
                false => tokenizer.encode_file(path, most)?,
            };
            samples.extend(encoded.into_iter().map(|tokens| (index, tokens)));
            job.check_cancelled()?;
        }
        let (windows, records): (Vec<_>, Vec<_>) =
            samples.iter().partition(|(file, _)| files[*file].is_running);
        if !windows.is_empty() {
            job.note(format_args!(
                "read running text, as {} of up to {window} tokens: a .jsonl file keeps samples apart",
                counted(windows.len(), "window")
            ));
        }
        let full = records.iter().filter(|(_, tokens)| tokens.ids.len() == most).count();
        if full > 0 && stated.is_none() {
            let full = counted(full, "sample");
            job.note(format_args!("cut {full} at {most} tokens: --max-length sets another number"));
        }

        let size = if has_batch { fixed(ids, 0) } else { Some(1) };
        let groups = Groups::new(job, samples.len(), size, options.batch_size).at(|| first)?;
        let (padding, pads_left) = (tokenizer.padding_id(), tokenizer.pads_left());
        Ok(Self {
            files,
            settings_files,
            samples,
            groups,
            ports,
            has_batch,
            length,
            padding,
            pads_left,
        })
    }

    /// One sample's values for an input, padded to `length`.
    fn row(&self, tokens: &Tokens, role: Role, length: usize) -> Vec<i64> {
        let (mut row, padding) = match role {
            Role::Ids => {
                (Vec::from_iter(tokens.ids.iter().map(|&id| id.into())), self.padding.into())
            }
            Role::Mask => (vec![1; tokens.ids.len()], 0),
            Role::Types => (Vec::from_iter(tokens.types.iter().map(|&kind| kind.into())), 0),
        };
        row.resize(length, padding);
        if self.pads_left {
            row.rotate_left(tokens.ids.len());
        }
        row
    }
}

/// The input for the ids, and all that the text feeds.
fn take_ports<'a>(
    open: &mut Vec<&'a Port>,
    is_named: bool,
    model: Fed,
) -> Result<(&'a Port, Vec<(Port, Role)>)> {
    let mut ports = Vec::from_iter(open.iter().filter_map(|&port| Some((port, Role::of(port)?))));
    let takers = Vec::from_iter(ports.iter().filter(|(_, role)| *role == Role::Ids).map(|p| p.0));
    let ids = match takers[..] {
        _ if is_named => open.first().copied().filter(|port| port.element.is_integer()),
        [only] => Some(only),
        _ => takers.into_iter().find(|port| port.name.starts_with("input_ids")),
    };
    let Some(ids) = ids else {
        let found = listed(open.iter().map(|port| format!("{} ({})", port.name, declared(port))));
        if open.iter().any(|port| port.element.is_integer()) {
            bail!("say with --input NAME=FILE which input takes token ids: {found}");
        }
        bail!(
            "this is read as text, but no input takes token ids: {found}: {}",
            taken_by(model.ports)
        )
    };
    ports.retain(|(port, role)| *role != Role::Ids && port.name != ids.name);
    keep_own(&mut ports, ids, model.ports)?;
    ports.push((ids, Role::Ids));
    open.retain(|other| ports.iter().all(|(port, _)| port.name != other.name));
    Ok((ids, ports.into_iter().map(|(port, role)| (port.clone(), role)).collect()))
}

/// In a model of several texts, keeps the mask and the types that go with `ids`.
fn keep_own(ports: &mut Vec<(&Port, Role)>, ids: &Port, all: &[Port]) -> Result<()> {
    let is_other = |port: &&Port| Role::of(port) == Some(Role::Ids) && port.name != ids.name;
    let others = Vec::from_iter(all.iter().filter(is_other).map(tower));
    let own = tower(ids);
    ports.retain(|(port, _)| tower(port) == own || !others.contains(&tower(port)));
    for role in [Role::Mask, Role::Types] {
        let rivals = Vec::from_iter(ports.iter().filter(|(_, other)| *other == role));
        if rivals.len() > 1 && !others.is_empty() {
            let names = listed(rivals.iter().map(|(port, _)| &port.name));
            bail!(
                "nothing says which of {names} goes with {}: give the inputs as arrays",
                ids.name
            );
        }
    }
    Ok(())
}

/// What a name says beyond its role: `query` for both `query_input_ids` and `query_attention_mask`.
fn tower(port: &Port) -> String {
    const ROLES: [&str; 9] =
        ["input", "attention", "attn", "mask", "token", "type", "segment", "ids", "id"];
    let rest = ROLES.iter().fold(port.name.to_lowercase(), |name, word| name.replace(word, ""));
    rest.replace(|letter: char| !letter.is_alphanumeric(), "")
}

fn tokenizer_file(job: Job, options: &FeedOptions, model: Fed) -> Result<PathBuf> {
    let given = options.tokenizer.as_ref().map(|path| file_or_folder(path, &Tokenizer::FILES));
    let Some(path) = given.or_else(|| model.find(job, &Tokenizer::FILES, "--tokenizer")) else {
        bail!(
            "text needs the model's tokenizer, and none lies beside the model or one folder up: \
             pass `--tokenizer tokenizer.json`. If yours is of another kind: {}",
            Tokenizer::HOW_TO_CONVERT
        )
    };
    Ok(path)
}

impl Runs for TextRuns {
    fn makes_mask(&self, input: &str) -> bool {
        self.ports.iter().any(|(port, role)| port.name == input && *role == Role::Mask)
    }

    fn len(&self) -> usize {
        self.groups.len()
    }

    fn get(&self, index: usize) -> Result<Inputs> {
        let samples = &self.samples[self.groups.samples(index)];
        let longest = samples.iter().map(|(_, tokens)| tokens.ids.len()).max();
        let length = self.length.or(longest).unwrap_or(0);
        let shape = &[samples.len(), length][usize::from(!self.has_batch)..];
        let input = |(port, role): &(Port, Role)| {
            let rows = samples.iter().flat_map(|(_, tokens)| self.row(tokens, *role, length));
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
        let File { path, is_running } = &self.files[*file];
        let place = if *is_running { ", window " } else { ":" };
        PathBuf::from(format!("{}{place}{}", path.display(), tokens.line)).into()
    }

    fn settings_files(&self) -> &[PathBuf] {
        &self.settings_files
    }
}
