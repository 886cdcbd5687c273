//! The largest inputs that are taken. Each is checked before memory is set aside for it.

use crate::error::{Error, Result};

/// An upper bound on one property of the input.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    most: u64,
    what: &'static str,
}

impl Limit {
    /// The tensors of one file, or of one job.
    pub const TENSORS: Self = Self::new(250_000, "tensors");

    pub(crate) const SAFETENSORS_HEADER: Self = Self::new(64 << 20, "bytes of header");
    pub(crate) const NPY_HEADER: Self = Self::new(16 << 10, "bytes of header");
    pub(crate) const NPY_NESTING: Self = Self::new(32, "levels of brackets in the header");
    pub(crate) const INDEX: Self = Self::new(64 << 20, "bytes of index");
    pub(crate) const QCAL: Self = Self::new(1 << 30, "bytes of histograms");
    pub(crate) const INFLATED: Self = Self::new(16 << 30, "bytes once inflated");
    pub(crate) const NAME: Self = Self::new(4096, "bytes in a tensor's name");
    pub(crate) const RANK: Self = Self::new(64, "dimensions");
    #[cfg(feature = "onnx")]
    pub(crate) const PROTOBUF: Self = Self::new(1 << 30, "bytes in a .pb file");
    pub(crate) const CONFIG: Self = Self::new(16 << 20, "bytes of settings");
    #[cfg(feature = "photos")]
    pub(crate) const PHOTO: Self = Self::new(1 << 30, "bytes in a photo");
    #[cfg(feature = "photos")]
    pub(crate) const PIXELS: Self = Self::new(1 << 28, "pixels");
    #[cfg(feature = "sound")]
    pub(crate) const SAMPLES: Self = Self::new(1 << 28, "values in a clip");
    #[cfg(feature = "text")]
    pub(crate) const TEXT: Self = Self::new(256 << 20, "bytes of text");

    /// At most `most` of `what`, a plural.
    pub const fn new(most: u64, what: &'static str) -> Self {
        Self { most, what }
    }

    /// Fails with [`Error::Limit`] if `found` is more.
    pub fn check(self, found: impl TryInto<u64>) -> Result<()> {
        let (Self { most, what }, found) = (self, found.try_into().unwrap_or(u64::MAX));
        if found > most {
            return Err(Error::Limit(format!("{found} {what}, over the limit of {most}")));
        }
        Ok(())
    }
}
