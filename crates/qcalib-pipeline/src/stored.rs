//! All that a checkpoint holds, and what its names and shapes give away.

use std::collections::{BTreeMap, HashSet};

use qcalib_io::{Array, Files, Kind, Limit};

use crate::error::{Result, bail};
use crate::job::Skipped;
use crate::selection::Selection;

/// What quantizers call the floats that they store beside codes.
const SCALES: [&str; 3] = ["scale", "SCB", "absmax"];

#[derive(Default)]
pub(crate) struct Checkpoint {
    pub(crate) tensors: BTreeMap<String, Array>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// Arrays that safetensors has no type for.
    pub(crate) dropped: Skipped,
}

impl Checkpoint {
    pub(crate) fn read(files: &Files) -> Result<Self> {
        let mut checkpoint = Self::default();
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

    /// Fails if a layer has a matrix of codes, and scales that `selection` takes.
    pub(crate) fn ensure_float(&self, selection: &Selection) -> Result<()> {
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
        for (name, scales) in self.tensors.iter().filter(|(name, _)| selection.takes(name)) {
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
    pub(crate) fn transposed(&self) -> Option<&Array> {
        self.tensors.values().find(|weight| {
            let bias = weight.name().strip_suffix("weight").map(|layer| format!("{layer}bias"));
            let bias = bias.and_then(|name| self.tensors.get(&name)).map(Array::shape);
            matches!((weight.shape(), bias), ([rows, columns], Some([len])) if len == columns && len != rows)
        })
    }
}
