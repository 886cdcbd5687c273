//! The names of files and tensors: how they are spelled, ordered and listed.

use std::ffi::OsStr;
use std::fmt::Display;

/// A file's name as text. Bytes that are not UTF-8 are escaped, so that names stay apart.
pub(crate) fn spelled(name: &OsStr) -> String {
    let chunks = name.as_encoded_bytes().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

/// A sort key that puts `layer2` before `layer10`.
pub fn natural_key(name: &[u8]) -> impl Ord + use<> {
    let mut key = Vec::with_capacity(2 * name.len());
    for run in name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            key.push(b'0');
            key.extend((digits.len() as u32).to_be_bytes());
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    (key, name.to_vec())
}

/// The first few items, and how many follow.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(8).map(|item| item.to_string()).collect();
    match items.count() {
        0 if shown.is_empty() => "nothing".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["l10.a", "l2.b", "l02.b", "l2.a", "l", "k99999999999999999999999"];
        names.sort_by_key(|name| natural_key(name.as_bytes()));
        assert_eq!(names, ["k99999999999999999999999", "l", "l2.a", "l02.b", "l2.b", "l10.a"]);
    }
}
