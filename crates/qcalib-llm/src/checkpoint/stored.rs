//! All that a checkpoint holds, and what its names and shapes give away.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qcalib_io::{Array, Files, Kind, Limit};

use crate::error::{Result, bail};
use crate::record::Reasons;

pub(super) const SINGLE: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";
/// What quantizers call the floats that they store beside codes.
const SCALES: [&str; 3] = ["scale", "SCB", "absmax"];

/// The folder that holds `input`, and the path of the weights that transformers would load.
pub fn locate(input: &Path) -> (&Path, PathBuf) {
    if !input.is_dir() {
        let folder = input.parent().filter(|parent| !parent.as_os_str().is_empty());
        return (folder.unwrap_or(Path::new(".")), input.into());
    }
    let usual = [SINGLE, INDEX].into_iter().map(|name| input.join(name)).find(|path| path.exists());
    (input, usual.unwrap_or_else(|| input.into()))
}

/// The tensors of a model's files, without their values.
#[derive(Debug, Default)]
pub struct Checkpoint {
    /// By their names.
    pub tensors: BTreeMap<String, Array>,
    /// That of all the files.
    pub metadata: BTreeMap<String, String>,
    /// Arrays that safetensors has no type for.
    pub dropped: Reasons,
    pub(super) files: Vec<Arc<Path>>,
}

impl Checkpoint {
    /// # Errors
    /// If a file is damaged, or two have a tensor of the same name.
    pub fn read(files: &Files) -> Result<Self> {
        let mut checkpoint = Self { files: files.paths().into(), ..Self::default() };
        for path in files.paths() {
            let contents = files.contents(path)?;
            contents.ensure_values(path)?;
            checkpoint.metadata.extend(contents.metadata);
            let unreadable = contents.unreadable.into_iter();
            checkpoint.dropped.extend(unreadable.map(|(name, reason)| (name, reason.into())));
            for batch in contents.arrays {
                let place = batch.to_string();
                if let Some(twin) = checkpoint.tensors.insert(batch.name().to_owned(), batch) {
                    bail!("{place} is also in {}: give one checkpoint", twin.file().display());
                }
            }
            Limit::TENSORS.check(checkpoint.tensors.len())?;
        }
        Ok(checkpoint)
    }

    /// # Errors
    /// If a layer has a matrix of codes, and scales whose name is `selected`.
    pub fn ensure_float(&self, selected: &dyn Fn(&str) -> bool) -> Result<()> {
        let is_codes = |array: &&Array| {
            let most_bits = if array.element().kind() == Kind::Integer { 32 } else { 8 };
            let is_mask = array.element().kind() == Kind::Boolean;
            array.shape().len() >= 2 && array.element().bits() <= most_bits && !is_mask
        };
        // The scales of `w` are `w_scale` or `w.absmax`; those of `fc.qweight` may be `fc.scales`.
        let mut owners = HashSet::new();
        for codes in self.tensors.values().filter(is_codes) {
            let (layer, own) = codes.name().rsplit_once('.').unwrap_or_default();
            owners.insert(if own.contains("weight") { layer } else { codes.name() });
        }
        for (name, scales) in self.tensors.iter().filter(|(name, _)| selected(name)) {
            let mut splits =
                name.rmatch_indices(['.', '_']).take(3).map(|(at, _)| name.split_at(at));
            let names_scales = |rest: &str| SCALES.iter().any(|word| rest.contains(word));
            if splits.any(|(owner, rest)| names_scales(rest) && owners.contains(owner)) {
                bail!(
                    "{scales} holds the scales of a layer's codes: the checkpoint is already \
                     quantized, so start from its float version"
                );
            }
        }
        Ok(())
    }

    /// A weight of the shape [inputs, outputs], as its bias shows. GPT-2's are.
    pub fn transposed(&self) -> Option<&Array> {
        self.tensors.values().find(|weight| {
            let bias = weight.name().strip_suffix("weight").map(|layer| format!("{layer}bias"));
            let bias = bias.and_then(|name| self.tensors.get(&name)).map(Array::shape);
            matches!((weight.shape(), bias), ([rows, columns], Some([len])) if len == columns && len != rows)
        })
    }
}
