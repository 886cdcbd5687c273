//! Reads `.qcal` bytes, trusting none of them.

use alloc::{string::String, vec::Vec};

use super::{MAGIC, VERSION, check_name, check_tensors};
use crate::{
    Collector, Error,
    bins::{self, Bin, Key, NON_FINITE},
    bounds::{Bounds, Extremes, GREATEST_MASK},
};

const CUT_SHORT: Error = Error::Damaged { cause: "it ends too soon" };

/// The tensors of a file, in the order of their names. Time and memory are proportional to the
/// length of `bytes`, whatever they claim.
///
/// # Errors
/// [`Error::NotQcal`], [`Error::NewerVersion`], [`Error::Damaged`] and [`Error::Limit`].
pub fn decode(bytes: &[u8]) -> Result<Vec<(String, Collector)>, Error> {
    let mut reader = Reader(bytes.strip_prefix(&MAGIC).ok_or(Error::NotQcal)?);
    // A later version may have another checksum, so this comes first.
    let version = u32::from_le_bytes(reader.array()?);
    if version > VERSION {
        return Err(Error::NewerVersion { version });
    }
    require(version == VERSION, "its version is 0")?;
    let (body, checksum) = reader.0.split_last_chunk().ok_or(CUT_SHORT)?;
    let computed = crc32fast::hash(&bytes[..bytes.len() - checksum.len()]);
    require(
        computed.to_le_bytes() == *checksum,
        "its checksum is wrong, so it was cut or altered",
    )?;

    let mut reader = Reader(body);
    let count = reader.number()?;
    check_tensors(count)?;
    let mut tensors: Vec<(String, Collector)> = Vec::new();
    for _ in 0..count {
        let name = reader.name()?;
        let in_order = tensors.last().is_none_or(|(before, _)| before.as_str() < name);
        require(in_order, "its names repeat or are out of order")?;
        tensors.push((name.into(), reader.collector()?));
    }
    require(reader.0.is_empty(), "there are bytes after its last tensor")?;
    Ok(tensors)
}

fn require(holds: bool, cause: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Damaged { cause }) }
}

/// The bytes that are left.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn array(&mut self) -> Result<[u8; 4], Error> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn number(&mut self) -> Result<u64, Error> {
        const MALFORMED: &str = "a number is malformed or cut short";
        let (number, rest) =
            unsigned_varint::decode::u64(self.0).or(Err(Error::Damaged { cause: MALFORMED }))?;
        // The decoder drops the bits of a tenth byte that lie past the 64th.
        require(self.0.len() - rest.len() < 10 || self.0[9] == 1, MALFORMED)?;
        self.0 = rest;
        Ok(number)
    }

    fn name(&mut self) -> Result<&'a str, Error> {
        let len = self.number()?;
        check_name(len)?;
        let name = self.0.split_off(..len as usize).ok_or(CUT_SHORT)?;
        str::from_utf8(name).or(Err(Error::Damaged { cause: "a name is not UTF-8" }))
    }

    fn collector(&mut self) -> Result<Collector, Error> {
        let (zeros, non_finite) = (self.number()?, self.number()?);
        let [min, max, unmasked_min] =
            [self.array()?, self.array()?, self.array()?].map(f32::from_le_bytes);
        let bounds = Bounds { extremes: Extremes { min, max }, unmasked_min };
        let (positive, negative) = (self.side(0)?, self.side(1)?);

        let zero = (zeros > 0).then_some(Place::Zero);
        let below_zero = negative.iter().rev().map(Place::Bin);
        let places = below_zero.chain(zero).chain(positive.iter().map(Place::Bin));
        require(agree(bounds, places), "a tensor's extremes contradict its counts")?;
        Collector::from_parts(zeros, non_finite, bounds, [positive, negative].concat())
            .ok_or(Error::Damaged { cause: "a tensor's counts overflow" })
    }

    fn side(&mut self, sign: Key) -> Result<Vec<Bin>, Error> {
        let mut bins = Vec::new();
        let mut next = 0_u64;
        for _ in 0..self.number()? {
            let (gap, len) = (self.number()?, self.number()?);
            require(len > 0 && (gap > 0 || bins.is_empty()), "a run of bins is empty or split")?;
            let start = next.saturating_add(gap);
            next = start.saturating_add(len);
            require(next <= u64::from(NON_FINITE / 2), "a bin lies past the finite numbers")?;
            for index in start..next {
                let count = self.number()?;
                require(count > 0, "a bin is empty")?;
                bins.push(Bin { key: (index as Key) << 1 | sign, count });
            }
        }
        Ok(bins)
    }
}

/// Where some of a tensor's values are.
#[derive(Clone, Copy)]
enum Place<'a> {
    Zero,
    Bin(&'a Bin),
}

impl Place<'_> {
    fn holds(self, x: f32) -> bool {
        match self {
            Self::Zero => x.to_bits() == 0,
            Self::Bin(bin) => x != 0.0 && bins::key_of(x) == bin.key,
        }
    }

    fn is_above_masks(&self) -> bool {
        !matches!(self, Self::Bin(bin) if bin.is_negative() && -bin.edges().0 <= GREATEST_MASK)
    }
}

/// Whether values in the ascending `places` can have these `bounds`.
fn agree<'a>(
    bounds: Bounds,
    mut places: impl DoubleEndedIterator<Item = Place<'a>> + Clone,
) -> bool {
    let Bounds { extremes: Extremes { min, max }, unmasked_min } = bounds;
    let lies_at = |x: f32, place: Option<Place>, without_values: f32| {
        place.map_or(x == without_values, |place| place.holds(x) && min <= x && x <= max)
    };
    lies_at(min, places.clone().next(), f32::INFINITY)
        && lies_at(unmasked_min, places.clone().find(Place::is_above_masks), f32::INFINITY)
        && lies_at(max, places.next_back(), f32::NEG_INFINITY)
        && (min <= GREATEST_MASK || min == unmasked_min)
}
