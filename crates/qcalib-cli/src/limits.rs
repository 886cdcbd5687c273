//! The largest inputs that the command takes. Each is checked before memory is set aside for it.

use anyhow::{Result, ensure};

/// An upper bound on one property of the input.
pub(crate) struct Limit {
    most: u64,
    what: &'static str,
}

pub(crate) const SAFETENSORS_HEADER: Limit = Limit { most: 16 << 20, what: "bytes of header" };
pub(crate) const NPY_HEADER: Limit = Limit { most: 16 << 10, what: "bytes of header" };
/// The header's parser takes time exponential in this.
pub(crate) const NPY_NESTING: Limit = Limit { most: 6, what: "levels of brackets in the header" };
pub(crate) const INDEX: Limit = Limit { most: 64 << 20, what: "bytes of index" };
pub(crate) const QCAL: Limit = Limit { most: 1 << 30, what: "bytes of histograms" };
pub(crate) const INFLATED: Limit = Limit { most: 16 << 30, what: "bytes once inflated" };
pub(crate) const TENSORS: Limit = Limit { most: 250_000, what: "tensors" };
pub(crate) const NAME: Limit = Limit { most: 4096, what: "bytes in a tensor's name" };
pub(crate) const RANK: Limit = Limit { most: 64, what: "dimensions" };
pub(crate) const CHANNELS: Limit = Limit { most: 1 << 22, what: "channels" };

impl Limit {
    pub(crate) fn check(&self, found: impl TryInto<u64>) -> Result<()> {
        let Self { most, what } = *self;
        let found = found.try_into().unwrap_or(u64::MAX);
        ensure!(found <= most, "{found} {what}, over the limit of {most}");
        Ok(())
    }
}
