//! Writes `.qcal` bytes.

use alloc::vec::Vec;

use unsigned_varint::encode as varint;

use super::{MAGIC, VERSION, check_name, check_tensors};
use crate::{Collector, Error, bins::Bin, bounds::Bounds};

/// The bytes of a file that holds `tensors`, in the order of their names.
///
/// # Errors
/// [`Error::DuplicateName`], and [`Error::Limit`] for too many tensors or too long a name.
pub fn encode<'a>(
    tensors: impl IntoIterator<Item = (&'a str, &'a Collector)>,
) -> Result<Vec<u8>, Error> {
    let mut tensors: Vec<_> = tensors.into_iter().collect();
    check_tensors(tensors.len() as u64)?;
    tensors.sort_by_key(|&(name, _)| name);
    if let Some(pair) = tensors.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(Error::DuplicateName { name: pair[0].0.into() });
    }

    let mut out = [MAGIC, VERSION.to_le_bytes()].concat();
    write_number(tensors.len() as u64, &mut out);
    for (name, seen) in tensors {
        check_name(name.len() as u64)?;
        write_number(name.len() as u64, &mut out);
        out.extend(name.as_bytes());
        write_collector(seen, &mut out);
    }
    out.extend(crc32fast::hash(&out).to_le_bytes());
    Ok(out)
}

fn write_collector(seen: &Collector, out: &mut Vec<u8>) {
    write_number(seen.zeros(), out);
    write_number(seen.non_finite(), out);
    let Bounds { extremes, unmasked_min } = seen.bounds();
    out.extend([extremes.min, extremes.max, unmasked_min].map(f32::to_le_bytes).as_flattened());
    let (negative, positive): (Vec<Bin>, _) = seen.bins().iter().partition(|bin| bin.is_negative());
    write_side(&positive, out);
    write_side(&negative, out);
}

/// Runs of neighbouring bins, each after its distance from the run before.
fn write_side(bins: &[Bin], out: &mut Vec<u8>) {
    let runs = bins.chunk_by(|a, b| a.index() + 1 == b.index());
    write_number(runs.clone().count() as u64, out);
    let mut next = 0;
    for run in runs {
        write_number(run[0].index() - next, out);
        write_number(run.len() as u64, out);
        run.iter().for_each(|bin| write_number(bin.count, out));
        next = run[0].index() + run.len() as u64;
    }
}

fn write_number(number: u64, out: &mut Vec<u8>) {
    out.extend(varint::u64(number, &mut varint::u64_buffer()));
}
