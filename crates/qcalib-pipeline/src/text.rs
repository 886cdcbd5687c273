//! Names and numbers as people read them.

use std::fmt::Display;

pub use qcalib_io::listed;

/// Spells out the characters that would move the cursor or reorder the text around them.
pub fn printable(text: &str) -> String {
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

/// Four significant digits, or three with an exponent.
pub fn number(value: impl Into<f64>) -> String {
    let value = value.into();
    match value.abs() {
        0.0 => "0".into(),
        size if size.is_nan() => "-".into(),
        size @ 0.01..100_000.0 => {
            let decimals = (3.0 - size.log10().floor()).max(0.0) as usize;
            format!("{value:.decimals$}")
        }
        _ => format!("{value:.2e}"),
    }
}

/// An SQNR; "exact" if it is infinite.
pub fn decibels(value: f64) -> String {
    if value == f64::INFINITY { "exact".into() } else { format!("{value:.1} dB") }
}

/// A share, which is "0" only if it is nothing.
pub fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        0.0 => "0".into(),
        percent if percent.is_nan() => "-".into(),
        ..0.001 => "<0.001%".into(),
        percent => format!("{percent:.3}%"),
    }
}

/// "1 tensor", "2 tensors".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    let ending = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Reads a size such as `512M` or `8GiB`.
pub fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|&u| u == unit.trim_end_matches(['I', 'B']));
    let bytes = power.and_then(|power| digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power)));
    bytes.ok_or("expected a whole number, with K, M, G or T for powers of 1024")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_short() {
        let shown = [-0.0, 0.012_345, -7.5, 1234.56, -65504.0, 1.5e-15, f32::MIN].map(number);
        assert_eq!(shown, ["0", "0.01235", "-7.500", "1235", "-65504", "1.50e-15", "-3.40e38"]);
    }
}
