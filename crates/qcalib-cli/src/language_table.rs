//! The tables for checkpoints and GGUF files.

use std::collections::BTreeMap;

use qcalib_pipeline::text::{counted, decibels, number};
use qcalib_pipeline::{
    Check, Checked, CheckedOn, CompressedCheckpoint, Error, LanguageComparison, QuantizedGguf, Sink,
};

use crate::table::{lines, sizes, write};

pub(crate) fn checkpoint(checkpoint: &CompressedCheckpoint, sink: &mut Sink) -> Result<(), Error> {
    let CompressedCheckpoint { tensors, weights, block, .. } = checkpoint;
    let rows = tensors
        .iter()
        .map(|tensor| [tensor.name.clone(), format!("{:?}", tensor.shape), decibels(tensor.sqnr)]);
    let scales = block.map_or("per output".into(), |block| format!("in blocks of {block}"));
    let sizes = sizes(checkpoint.bytes_before, checkpoint.bytes_after);
    let count = counted(tensors.len(), "tensor");
    let mut footer = vec![format!("{count}: {}, {scales}; {sizes}", weights.name())];
    footer.extend(checkpoint.checked.map(checked));
    write(sink, ["tensor", "shape", "SQNR"], rows, &footer)
}

pub(crate) fn gguf(quantized: &QuantizedGguf, sink: &mut Sink) -> Result<(), Error> {
    let QuantizedGguf { tensors, weights, .. } = quantized;
    let rows = tensors.iter().map(|tensor| {
        [
            tensor.name.clone(),
            format!("{:?}", tensor.shape),
            tensor.weights.into(),
            decibels(tensor.sqnr),
        ]
    });
    let mut counts = BTreeMap::new();
    tensors.iter().for_each(|tensor| *counts.entry(tensor.weights).or_insert(0) += 1);
    let types =
        Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} {name}"))).join(", ");
    let sizes = sizes(quantized.bytes_before, quantized.bytes_after);
    let count = counted(tensors.len(), "tensor");
    let mut footer = vec![format!("{count} as {}: {types}; {sizes}", weights.name())];
    footer.extend(quantized.checked.map(checked));
    write(sink, ["tensor", "shape", "type", "SQNR"], rows, &footer)
}

pub(crate) fn comparison(comparison: &LanguageComparison, sink: &mut Sink) -> Result<(), Error> {
    let LanguageComparison { bytes_before, bytes_after, figures, .. } = *comparison;
    lines(sink, &[predictions(figures, "--data"), sizes(bytes_before, bytes_after)])
}

fn checked(checked: Checked) -> String {
    let text = if checked.on == CheckedOn::Check { "--check" } else { "--data that were held out" };
    predictions(checked.figures, text)
}

fn predictions(figures: Check, text: &str) -> String {
    format!(
        "KLD {}, top-1 {:.1}%, perplexity {} to {}, on {} of {text}",
        number(figures.kld),
        100.0 * figures.top1,
        number(figures.reference_perplexity),
        number(figures.perplexity),
        counted(figures.tokens, "token"),
    )
}
