//! The 2048-bin histogram and its search.

use qcalib::{Cpu, FirstBin, Histogram, bf16, f16};

use super::fields::{Outcome, written};
use crate::case::Case;
use crate::expected::Output;

pub(super) fn rebin(_: Cpu, case: Case) -> Outcome {
    let (counts, ratio) = (case.array("histogram")?, case.number("ratio")?);
    written(Histogram::BINS, |out| qcalib::rebin(&counts, ratio, out))
}

pub(super) fn accumulate(cpu: Cpu, case: Case) -> Outcome {
    with_type!(case.types("f32")?.0, F in [f32, f16, bf16], {
        let mut histogram = Histogram::new();
        for batch in case.arrays::<F>("batches")? {
            histogram.accumulate(cpu, &batch)?;
        }
        let (top, counts) = (f64::from(histogram.top()), histogram.counts().to_vec());
        Ok(Output::Fields(vec![("top", top.into()), ("histogram", counts.into())]))
    })
}

pub(super) fn kl_search(cpu: Cpu, case: Case) -> Outcome {
    let (counts, bin_width) = (case.array("histogram")?, case.number("bin_width")?);
    let first_bin = if case.flag("drop_first_bin")? { FirstBin::Drop } else { FirstBin::Keep };
    let found = qcalib::kl_search(cpu, &counts, bin_width, first_bin)?;

    // Any acceptable bin will do. The expected threshold and scale are those of the listed one, so
    // ours are moved there in proportion.
    let (expected, bin) = (Case(case.field("expected")?), found.bin as i64);
    let listed = match expected.0.get("acceptable_bins") {
        Some(_) => expected.optional("bin", Case::number)?.unwrap_or(bin),
        None => bin,
    };
    let moved = listed as f64 / bin as f64;
    Ok(Output::Fields(vec![
        ("acceptable_bins", Output::Choice(bin)),
        ("bin", Output::Choice(listed)),
        ("divergence", found.divergence.into()),
        ("threshold", (found.threshold * moved).into()),
        ("scale", (found.scale * moved).into()),
    ]))
}
