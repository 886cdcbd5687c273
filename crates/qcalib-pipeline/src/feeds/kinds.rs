//! The kinds of files that feed a model, and those that a model's inputs allow.

use qcalib_onnx::{Element, Port};

use super::implied::is_implied;
use super::runs::{fixed, rank};

pub(super) const ARRAY_FILES: &str = ".npy, .npz or .safetensors";
pub(super) const PHOTO_FILES: &str = "JPEG, PNG, WebP, BMP or TIFF";
pub(super) const SOUND_FILES: &str = "WAV or FLAC";
pub(super) const TEXT_FILES: &str = ".txt, .jsonl, .json, .csv or .tsv";

/// Whether the input has the type and the axes of a photo.
pub(super) fn takes_photos(port: &Port) -> bool {
    let rank = rank(port).unwrap_or(4);
    let is_pixels = port.element.is_float() || port.element == Element::U8;
    let has_channels = || {
        matches!(
            [rank - 3, rank - 1].map(|axis| fixed(port, axis)),
            [None | Some(1 | 3), _] | [_, Some(1 | 3)]
        )
    };
    is_pixels && matches!(rank, 3 | 4) && has_channels() && !is_implied(port)
}

/// No shape tells sound from other numbers.
pub(super) fn is_named_for_sound(port: &Port) -> bool {
    const WORDS: [&str; 6] = ["input_values", "input_features", "audio", "wav", "mel", "speech"];
    port.element.is_float() && WORDS.iter().any(|word| port.name.to_lowercase().contains(word))
}

pub(super) fn takes_text(port: &Port) -> bool {
    port.element.is_integer() && matches!(rank(port), None | Some(1 | 2)) && !is_implied(port)
}

/// The end of a message about a file of another kind.
pub(super) fn taken_by(ports: &[Port]) -> String {
    let kinds = [
        ports.iter().any(is_named_for_sound).then(|| format!("sound ({SOUND_FILES})")),
        ports
            .iter()
            .any(|port| takes_photos(port) && !is_named_for_sound(port))
            .then(|| format!("photos ({PHOTO_FILES})")),
        ports.iter().any(takes_text).then(|| format!("text ({TEXT_FILES})")),
        Some(format!("arrays ({ARRAY_FILES})")),
    ];
    format!("this model takes {}", Vec::from_iter(kinds.into_iter().flatten()).join(", or "))
}
