//! JSON objects with a member for each tensor, which are given up as soon as they pass the limit.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use crate::error;
use crate::limits::Limit;

/// The member of a safetensors header that is not a tensor.
pub(crate) const METADATA: &str = "__metadata__";

/// Skips the byte order mark that some editors add.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> error::Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    error::ensure!(!bytes.iter().take(4).any(|&byte| byte == 0), "not UTF-8 text");
    serde_json::from_slice(bytes).map_err(error::Error::invalid)
}

pub(crate) struct ByTensor<T>(pub(crate) Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByTensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(PhantomData))
    }
}

struct Members<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Members<T> {
    type Value = ByTensor<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a member for each tensor")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA {
                map.next_value::<IgnoredAny>()?;
            } else {
                members.push((name, map.next_value()?));
                Limit::TENSORS.check(members.len()).map_err(A::Error::custom)?;
            }
        }
        Ok(ByTensor(members))
    }
}
