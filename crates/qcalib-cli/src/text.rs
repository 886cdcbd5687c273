//! Names and numbers as people read them.

use std::fmt::Display;

/// Spells out the characters that would move the cursor or reorder the text around them.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A sort key that puts `layer2` before `layer10`.
pub(crate) fn natural_key(name: &[u8]) -> (Vec<u8>, Vec<u8>) {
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

/// Four significant digits, or three with an exponent.
pub(crate) fn number(value: impl Into<f64>) -> String {
    let value = value.into();
    match value.abs() {
        0.0 => "0".into(),
        size @ 0.01..100_000.0 => {
            let decimals = (3.0 - size.log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$}")
        }
        _ => format!("{value:.2e}"),
    }
}

pub(crate) fn decibels(value: f64) -> String {
    if value == f64::INFINITY { "exact".into() } else { format!("{value:.1} dB") }
}

pub(crate) fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        0.0 => "0".into(),
        ..0.001 => "<0.001%".into(),
        percent => format!("{percent:.3}%"),
    }
}

/// "1 tensor", "2 tensors".
pub(crate) fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let ending = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// The first few items, and how many follow.
pub(crate) fn listed(items: impl IntoIterator<Item: Display>) -> String {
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

    #[test]
    fn numbers_stay_short() {
        let shown = [-0.0, 0.012_345, -7.5, 1234.56, -65504.0, 1.5e-15, f32::MIN].map(number);
        assert_eq!(shown, ["0", "0.01235", "-7.500", "1235", "-65504", "1.50e-15", "-3.40e38"]);
    }
}
