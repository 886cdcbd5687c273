//! The models of a folder, and the part that each plays. Their inputs tell, whatever their names.

use std::path::{Path, PathBuf};

use qcalib_onnx::{Model, Port};

use crate::choice::names_ending_in;
use crate::error::{Context, Result, bail, ensure};
use crate::feeds::{fixed, is_cache, is_from_encoder};
use crate::running::read_model;
use crate::text::listed;

/// The ONNX files of one exported model.
#[derive(Clone, Debug)]
pub struct Export {
    pub(super) folder: PathBuf,
    pub(super) files: Vec<File>,
    /// The index of the file that the user's feeds go to.
    entry: usize,
}

#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) name: PathBuf,
    pub(super) model: Model,
    pub(super) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    /// An encoder, or a model that stands alone.
    Fed,
    /// A decoder that takes no cache, and so does the first step.
    First,
    /// A decoder for the steps after the first.
    Later,
    /// A decoder for all steps.
    Merged,
}

impl Role {
    fn of(model: &Model) -> Self {
        let takes = |name: &str| model.inputs().iter().any(|port| port.name == name);
        let gives = |start: &str| model.outputs().iter().any(|port| port.name.starts_with(start));
        let has_encoder = model.inputs().iter().any(is_from_encoder);
        match model.inputs().iter().any(is_cache) {
            _ if !takes("input_ids") || !gives("logits") => Self::Fed,
            false if has_encoder || gives("present") => Self::First,
            false => Self::Fed,
            true if has_encoder && !takes("use_cache_branch") => Self::Later,
            true => Self::Merged,
        }
    }
}

impl Export {
    /// Reads each ONNX file at the top of `folder`.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref().to_path_buf();
        let read = |name: PathBuf| {
            let model = read_model(folder.join(&name))?;
            Ok(File { name, role: Role::of(&model), model })
        };
        let names = names_ending_in(&folder, "onnx").at(|| folder.display())?;
        let mut files = names.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        // A decoder that takes one token leaves the prompt to another, if there is one.
        if position(&files, &[Role::First]).is_some() {
            for file in files.iter_mut().filter(|file| file.role == Role::Merged) {
                if file.model.inputs().iter().any(is_one_token) {
                    file.role = Role::Later;
                }
            }
        }
        let entry = entry(&files).at(|| folder.display())?;
        Ok(Self { folder, files, entry })
    }

    /// The model that takes the user's feeds: the encoder, or else the first decoder.
    pub fn entry(&self) -> &Model {
        &self.files[self.entry].model
    }

    pub(super) fn encoder(&self) -> Option<&Model> {
        (self.files[self.entry].role == Role::Fed).then(|| self.entry())
    }

    /// The first file with the first of `roles` that any has.
    pub(super) fn decoder(&self, roles: &[Role]) -> Option<&Model> {
        position(&self.files, roles).map(|at| &self.files[at].model)
    }
}

fn is_one_token(port: &Port) -> bool {
    port.name == "input_ids" && fixed(port, 1) == Some(1)
}

fn position(files: &[File], roles: &[Role]) -> Option<usize> {
    roles.iter().find_map(|&role| files.iter().position(|file| file.role == role))
}

fn entry(files: &[File]) -> Result<usize> {
    ensure!(!files.is_empty(), "there is no .onnx file in it");
    let names = || listed(files.iter().map(|file| file.name.display()));
    let fed = files.iter().filter(|file| file.role == Role::Fed).count();
    let needs_encoder = files.iter().any(|file| file.model.inputs().iter().any(is_from_encoder));
    let first = position(files, &[Role::First, Role::Merged]);
    match (position(files, &[Role::Fed]), first) {
        (Some(alone), _) if files.len() == 1 => Ok(alone),
        (Some(encoder), Some(_)) if fed == 1 && needs_encoder => Ok(encoder),
        (None, Some(decoder)) if !needs_encoder => Ok(decoder),
        _ => bail!(
            "it should hold one model, or decoders with at most one encoder, and has {}: \
             quantize each file by itself",
            names()
        ),
    }
}
