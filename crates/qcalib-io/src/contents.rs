//! What a file's header lists.

use std::collections::BTreeMap;
use std::path::Path;

use crate::array::Array;
use crate::error::{Result, ensure};

/// What a file's header lists.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Contents {
    /// In the order in which they are stored.
    pub arrays: Vec<Array>,
    /// Members that are not arrays of numbers, each with the reason, such as "holds text".
    pub unreadable: Vec<(String, &'static str)>,
    /// That of a safetensors file.
    pub metadata: BTreeMap<String, String>,
    /// Whether this is a `.qcal` file, which has no arrays.
    pub holds_histograms: bool,
}

impl Contents {
    /// Fails if the file, which is at `path`, holds histograms.
    pub fn ensure_values(&self, path: &Path) -> Result<()> {
        ensure!(
            !self.holds_histograms,
            "{}: a .qcal file holds histograms, and this needs the values themselves",
            path.display()
        );
        Ok(())
    }
}

/// Checks that the data ends where its container does.
pub(crate) fn check_length(needed: u128, found: u64) -> Result<()> {
    let found = u128::from(found);
    ensure!(needed <= found, "truncated: the header describes {needed} bytes, but found {found}");
    ensure!(
        needed == found,
        "{} bytes follow the data that the header describes: was it saved into twice?",
        found - needed
    );
    Ok(())
}
