//! A file's keys and values. They are kept as they are stored, so that they survive whole.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Read;

use qcalib_io::Limit;

use super::bytes::{Bytes, put_string};
use crate::error::{Context, Error, Result, bail, ensure};

const KEYS: Limit = Limit::new(100_000, "keys");
/// A key's length, a type and a byte.
const LEAST_ENTRY_BYTES: u64 = 13;

// GGUF's numbers for the types of values.
const U8: u32 = 0;
const I8: u32 = 1;
const U16: u32 = 2;
const I16: u32 = 3;
const U32: u32 = 4;
const I32: u32 = 5;
const F32: u32 = 6;
const BOOL: u32 = 7;
const STRING: u32 = 8;
const ARRAY: u32 = 9;
const U64: u32 = 10;
const I64: u32 = 11;
const F64: u32 = 12;

/// In the file's order.
#[derive(Clone)]
pub(super) struct Metadata(Vec<Entry>);

#[derive(Clone)]
struct Entry {
    key: String,
    /// The type of the value, or of an array's elements.
    kind: u32,
    /// That of an array.
    len: Option<u64>,
    bytes: Vec<u8>,
}

/// That of a number, or of a string's length.
fn size_of_kind(kind: u32) -> Result<u64> {
    Ok(match kind {
        U8 | I8 | BOOL => 1,
        U16 | I16 => 2,
        U32 | I32 | F32 => 4,
        U64 | I64 | F64 | STRING => 8,
        ARRAY => bail!("it is an array of arrays, which llama.cpp does not load either"),
        _ => bail!("it is damaged: no value has the type {kind}"),
    })
}

impl Entry {
    fn read(key: String, source: &mut Bytes<impl Read>) -> Result<Self> {
        let (kind, len) = match source.u32()? {
            ARRAY => (source.u32()?, Some(source.u64()?)),
            kind => (kind, None),
        };
        let (size, mut bytes) = (size_of_kind(kind)?, Vec::new());
        let count = source.expect(len.unwrap_or(1), size, "values")?;
        if kind == STRING {
            for _ in 0..count {
                let len = source.u64()?;
                bytes.extend(len.to_le_bytes());
                source.append(len, &mut bytes)?;
            }
        } else {
            source.append(count as u64 * size, &mut bytes)?;
        }
        Ok(Self { key, kind, len, bytes })
    }

    /// `None` if it holds strings.
    fn numbers(&self) -> Option<Vec<f64>> {
        fn all<T: bytemuck::Pod>(bytes: &[u8], widen: fn(T) -> f64) -> Vec<f64> {
            bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(widen).collect()
        }
        let bytes = &self.bytes;
        Some(match self.kind {
            U8 | BOOL => all::<u8>(bytes, f64::from),
            I8 => all::<i8>(bytes, f64::from),
            U16 => all::<u16>(bytes, f64::from),
            I16 => all::<i16>(bytes, f64::from),
            U32 => all::<u32>(bytes, f64::from),
            I32 => all::<i32>(bytes, f64::from),
            F32 => all::<f32>(bytes, f64::from),
            U64 => all::<u64>(bytes, |x| x as f64),
            I64 => all::<i64>(bytes, |x| x as f64),
            F64 => all::<f64>(bytes, f64::from),
            _ => return None,
        })
    }

    /// `None` if it holds numbers.
    fn strings(&self) -> Option<Vec<Cow<'_, str>>> {
        let (mut rest, mut strings) =
            (Some(&self.bytes[..]).filter(|_| self.kind == STRING)?, Vec::new());
        while let Some((len, after)) = rest.split_first_chunk() {
            let text;
            (text, rest) = after.split_at_checked(u64::from_le_bytes(*len) as usize)?;
            strings.push(String::from_utf8_lossy(text));
        }
        Some(strings)
    }
}

impl Metadata {
    pub(super) fn read(source: &mut Bytes<impl Read>, count: u64) -> Result<Self> {
        KEYS.check(source.expect(count, LEAST_ENTRY_BYTES, "keys")?)?;
        let (mut entries, mut keys) = (Vec::new(), HashSet::new());
        for _ in 0..count {
            let key = source.name()?;
            ensure!(keys.insert(key.clone()), "it is damaged: the key {key} is there twice");
            entries.push(Entry::read(key.clone(), source).at(|| format!("key {key}"))?);
        }
        Ok(Self(entries))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        for Entry { key, kind, len, bytes } in &self.0 {
            put_string(out, key);
            out.extend(len.map(|_| ARRAY.to_le_bytes()).into_iter().flatten());
            out.extend(kind.to_le_bytes());
            out.extend(len.map(u64::to_le_bytes).into_iter().flatten());
            out.extend(bytes);
        }
    }

    pub(super) fn remove(&mut self, key: &str) {
        self.0.retain(|entry| entry.key != key);
    }

    pub(super) fn set(&mut self, key: &str, value: u32) {
        self.remove(key);
        self.0.push(Entry {
            key: key.into(),
            kind: U32,
            len: None,
            bytes: value.to_le_bytes().into(),
        });
    }

    /// `None` if the key is not there, and an error if it is not `what` `convert` takes.
    fn get<'a, T>(
        &'a self,
        key: &str,
        what: &str,
        convert: impl Fn(&'a Entry) -> Option<T>,
    ) -> Result<Option<T>> {
        let misfit = || Error::Input(format!("key {key} is not {what}"));
        let entry = self.0.iter().find(|entry| entry.key == key);
        entry.map(|entry| convert(entry).ok_or_else(misfit)).transpose()
    }

    pub(super) fn numbers(&self, key: &str) -> Result<Option<Vec<f64>>> {
        self.get(key, "a list of numbers", Entry::numbers)
    }

    pub(super) fn strings(&self, key: &str) -> Result<Option<Vec<Cow<'_, str>>>> {
        self.get(key, "a list of strings", Entry::strings)
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<Cow<'_, str>>> {
        self.get(key, "a string", |entry| entry.strings()?.pop().filter(|_| entry.len.is_none()))
    }

    /// A list that has the same number for every block counts as that number.
    pub(super) fn number(&self, key: &str) -> Result<Option<f64>> {
        self.get(key, "one finite number", |entry| {
            let mut numbers = entry.numbers()?;
            let last = numbers.pop().filter(|last| last.is_finite())?;
            numbers.iter().all(|&other| other == last).then_some(last)
        })
    }

    pub(super) fn count(&self, key: &str) -> Result<Option<u64>> {
        let number = self.number(key)?;
        let is_whole = number.is_none_or(|number| number >= 0.0 && number.fract() == 0.0);
        ensure!(is_whole, "key {key} is not a whole number");
        Ok(number.map(|number| number as u64))
    }

    pub(super) fn flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.number(key)?.map(|number| number != 0.0))
    }

    pub(super) fn architecture(&self) -> Result<Cow<'_, str>> {
        const KEY: &str = "general.architecture";
        needed(KEY, self.text(KEY)?)
    }
}

pub(super) fn needed<T>(key: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::Input(format!("key {key} is missing")))
}
