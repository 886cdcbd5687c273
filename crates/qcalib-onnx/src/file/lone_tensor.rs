//! A file of one `TensorProto`, as the `input_0.pb` of a model's test data is.

use prost::Message;

use crate::element::Element;
use crate::error::{Error, Result, ensure};
use crate::proto::TensorProto;

/// A tensor as it is stored, for `qcalib-io`.
#[derive(Debug)]
pub struct StoredTensor(TensorProto);

impl StoredTensor {
    /// Decodes a whole file.
    pub fn decode(file: Vec<u8>) -> Result<Self> {
        let proto = TensorProto::decode(prost::bytes::Bytes::from(file));
        let proto = proto.map_err(|error| Error::Invalid(error.to_string()))?;
        ensure!(proto.data_type() != 0, "it has no type");
        Ok(Self(proto))
    }

    /// Empty if it has none.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The type of its values.
    pub fn element(&self) -> Element {
        self.0.element()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.0.shape()
    }

    /// The values, little-endian, whichever field holds them.
    pub fn bytes(&self) -> Result<impl AsRef<[u8]> + Send + Sync + use<>> {
        self.0.bytes()
    }

    /// The part of the file that holds the values, unless they are a list of another type.
    pub fn raw_bytes(&self) -> Option<&[u8]> {
        Some(self.0.raw_data()).filter(|bytes| !bytes.is_empty())
    }
}
