//! The second pass: really quantizes and restores every value, to see what the ranges cost.
//!
//! Sums are taken block by block and merged in the order of the files, so that no figure depends
//! on the number of threads.

use std::collections::HashMap;

use qcalib::{Estimate, Meter, Reading};

use super::result::{CalibratedTensor, Cost};
use crate::error::Result;
use crate::job::Job;
use crate::tensors::{Dump, Piece};

/// Fills in the statistics and cost of the tensors that wait for a second pass.
pub(crate) fn measure(job: Job, dump: &Dump, tensors: &mut [CalibratedTensor]) -> Result<()> {
    let meters = tensors.iter_mut().filter_map(|t| Some((t.name.clone(), t.meter.take()?)));
    let meters: HashMap<_, _> = meters.collect();
    if meters.is_empty() {
        return Ok(());
    }
    let readings = read(job, dump, &meters)?;
    for CalibratedTensor { name, statistics, cost, .. } in tensors {
        if let Some(reading) = readings.get(name.as_str()) {
            let Estimate { sqnr, cosine, clip_rate, .. } = reading.cost();
            *cost = Cost { sqnr, cosine, clip_rate, measured: true };
            statistics.min = reading.min().into();
            (statistics.mean, statistics.std) = (reading.mean(), reading.std());
        }
    }
    Ok(())
}

fn read<'a>(
    job: Job,
    dump: &Dump,
    meters: &'a HashMap<String, Meter>,
) -> Result<HashMap<&'a str, Reading>> {
    let _span = tracing::info_span!("measure").entered();
    let stage = job.stage("measuring", dump.values);
    let mut totals = HashMap::<_, Reading>::new();
    for batches in dump.groups() {
        let batches = batches?;
        let wanted = batches.iter().filter(|batch| meters.contains_key(batch.name()));
        let pieces = Piece::cut(wanted, |name| dump.catalog.axis_of(name))?;
        let parts = Piece::map_all(&pieces, |piece, window| {
            let (name, meter) = meters.get_key_value(piece.batch.name()).expect("it was wanted");
            let mut parts = Vec::new();
            piece.read(job.cpu, window, |block, x| {
                parts.push((
                    name.as_str(),
                    meter.read(job.cpu, x, block.axis, block.first_channel)?,
                ));
                stage.advance(x.len())
            })?;
            Ok(parts)
        })?;
        for (name, part) in parts.into_iter().flatten() {
            totals.entry(name).and_modify(|total| total.merge(&part)).or_insert(part);
        }
    }
    Ok(totals)
}
