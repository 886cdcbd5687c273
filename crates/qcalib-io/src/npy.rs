//! The header of a NumPy array, in a `.npy` file or inside an `.npz` archive.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;

use crate::array::{Array, Storage};
use crate::contents::{Contents, check_length};
use crate::error::{Context, Error, Result, bail, ensure};
use crate::limits::Limit;
use crate::literal::{self, Literal};
use crate::member::explain;
use crate::names::spelled;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

pub(crate) fn contents(path: &Arc<Path>, mut file: File, len: u64) -> Result<Contents> {
    let name = spelled(path.file_stem().unwrap_or_default());
    let mut contents = Contents::default();
    add_array(&mut contents, path, name, &mut file, len, Storage::Plain)?;
    Ok(contents)
}

/// Lists the array in the `len` bytes of `stream`. `storage` is given the length of its header.
pub(crate) fn add_array(
    contents: &mut Contents,
    path: &Arc<Path>,
    name: String,
    stream: &mut dyn Read,
    len: u64,
    storage: impl FnOnce(u64) -> Storage,
) -> Result<()> {
    let (text, header_len) = header_text(stream, len)?;
    let Header { descr, column_major, shape } =
        Header::parse(&text).at(|| "damaged .npy header")?;
    let (dtype, big_endian) = match element(descr.as_deref()) {
        Ok(element) => element,
        Err(reason) => {
            contents.unreadable.push((name, reason));
            return Ok(());
        }
    };
    let array = Array::new(path, name, dtype, shape, storage(header_len))?;
    check_length(u128::from(header_len) + array.byte_len() as u128, len)?;
    let array = Array { big_endian, column_major, ..array };
    contents.arrays.push(array);
    Ok(())
}

/// The header's dictionary, and the offset of the values.
fn header_text(stream: &mut dyn Read, len: u64) -> Result<(Vec<u8>, u64)> {
    let mut bytes = Vec::new();
    let mut read_up_to = |bytes: &mut Vec<u8>, end: u64| {
        stream.take(end - bytes.len() as u64).read_to_end(bytes).map_err(explain)?;
        ensure!(bytes.iter().zip(MAGIC).all(|(a, b)| a == b), "not a NumPy array");
        ensure!(bytes.len() as u64 == end, "truncated: it ends inside the header");
        Ok(())
    };
    read_up_to(&mut bytes, 8)?;
    ensure!(matches!(bytes[6], 1..=3), "damaged .npy header: it claims version {}", bytes[6]);
    // The major version decides whether the length takes two bytes or four.
    let text_start = if bytes[6] == 1 { 10 } else { 12 };
    read_up_to(&mut bytes, text_start)?;
    let text_len = bytes[8..].iter().rfold(0, |len, &byte| len << 8 | u64::from(byte));
    ensure!(text_start + text_len <= len, "truncated: the header claims {text_len} bytes of {len}");
    Limit::NPY_HEADER.check(text_len)?;
    read_up_to(&mut bytes, text_start + text_len)?;
    Ok((bytes.split_off(text_start as usize), text_start + text_len))
}

struct Header {
    /// `None` for a list of fields.
    descr: Option<String>,
    column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    fn parse(text: &[u8]) -> Result<Self> {
        let Literal::Dict(items) = literal::parse(text)? else { bail!("it is not a dictionary") };
        let field = |key: &str| {
            let pair = items.chunks(2).rfind(|pair| pair[0] == Literal::Text(key.as_bytes()));
            pair.map(|pair| &pair[1]).ok_or_else(|| Error::invalid(format!("it has no {key}")))
        };
        let descr = match field("descr")? {
            Literal::Text(descr) => Some(String::from_utf8_lossy(descr).into_owned()),
            Literal::List(_) | Literal::Tuple(_) => None,
            _ => bail!("descr is not a type"),
        };
        let column_major = match field("fortran_order")? {
            Literal::Word(b"True") => true,
            Literal::Word(b"False") => false,
            _ => bail!("fortran_order is neither True nor False"),
        };
        let (Literal::Tuple(extents) | Literal::List(extents)) = field("shape")? else {
            bail!("the shape is not a tuple")
        };
        Ok(Self { descr, column_major, shape: extents.iter().map(extent).collect::<Result<_>>()? })
    }
}

fn extent(literal: &Literal) -> Result<usize> {
    let digits = match literal {
        // Python 2 marks long integers.
        Literal::Word(word) => word.strip_suffix(b"L").unwrap_or(word),
        _ => b"",
    };
    let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    ensure!(is_number, "an extent of the shape is not a whole number");
    Ok(String::from_utf8_lossy(digits).parse().unwrap_or(usize::MAX))
}

/// The type that `numpy.dtype` makes of `descr` and whether it is big-endian, or why it is not read.
fn element(descr: Option<&str>) -> std::result::Result<(Dtype, bool), &'static str> {
    let descr = descr.filter(|descr| !descr.contains(',')).ok_or("holds records")?;
    let dtype = match descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr) {
        "f2" | "e" | "float16" | "half" => Dtype::F16,
        "f4" | "f" | "float32" | "single" => Dtype::F32,
        "f8" | "d" | "float64" | "double" | "float" => Dtype::F64,
        "i1" | "b" | "int8" => Dtype::I8,
        "i2" | "h" | "int16" => Dtype::I16,
        "i4" | "i" | "int32" => Dtype::I32,
        "i8" | "l" | "q" | "int64" | "int" => Dtype::I64,
        "u1" | "B" | "uint8" => Dtype::U8,
        "u2" | "H" | "uint16" => Dtype::U16,
        "u4" | "I" | "uint32" => Dtype::U32,
        "u8" | "L" | "Q" | "uint64" => Dtype::U64,
        "b1" | "?" | "bool" => Dtype::BOOL,
        "c8" | "F" | "complex64" => Dtype::C64,
        "f12" | "f16" | "g" => return Err("holds long doubles: save it as float32"),
        "V2" => return Err("holds untyped 2-byte data, probably bf16: save it as safetensors"),
        other => {
            return Err(match other.as_bytes() {
                [b'c' | b'D' | b'G', ..] => "holds complex numbers",
                [b'S' | b'a' | b'U', ..] => "holds text",
                [b'M' | b'm', ..] => "holds times",
                [b'O', ..] => {
                    "is a pickled object array: save each array by itself, with numpy.savez"
                }
                [b'V', ..] => "holds untyped data",
                _ => "has a type that NumPy does not write",
            });
        }
    };
    Ok((dtype, descr.starts_with('>')))
}
