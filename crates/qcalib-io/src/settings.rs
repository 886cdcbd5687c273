//! The JSON files that transformers keeps beside a model, such as `config.json`.

use std::path::Path;

use serde_json::{Map, Value};

use crate::error::{Context, Result};
use crate::json;
use crate::limits::Limit;
use crate::open::read_whole;

/// Python writes these numbers, which JSON lacks.
const NON_FINITE: [&[u8]; 3] = [b"-Infinity", b"Infinity", b"NaN"];

/// The members of a settings file. `Infinity` and `NaN`, as Python writes them, become null.
pub fn read_settings(path: &Path) -> Result<Map<String, Value>> {
    let read = || json::parse(&with_nulls(&read_whole(path, Limit::CONFIG)?));
    read().at(|| path.display())
}

fn with_nulls(mut rest: &[u8]) -> Vec<u8> {
    let mut json = Vec::with_capacity(rest.len());
    let mut is_in_string = false;
    while let [first, ..] = *rest {
        if !is_in_string && let Some(word) = NON_FINITE.iter().find(|word| rest.starts_with(word)) {
            json.extend(b"null");
            rest = &rest[word.len()..];
            continue;
        }
        is_in_string ^= first == b'"';
        let len = if first == b'\\' { rest.len().min(2) } else { 1 };
        json.extend(&rest[..len]);
        rest = &rest[len..];
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_become_null() {
        let json = with_nulls(br#"{"a": [-Infinity, NaN], "NaN \" NaN \\": Infinity}"#);
        assert_eq!(json, br#"{"a": [null, null], "NaN \" NaN \\": null}"#);
    }
}
