//! Reads the numbers and strings of a header, and believes no length that the file cannot hold.

use std::io::Read;

use qcalib_io::Limit;

use crate::error::{Result, ensure};

/// The largest vocabularies take a tenth of this.
const HEADER: Limit = Limit::new(256 << 20, "bytes of header");

pub(super) struct Bytes<R> {
    source: R,
    len: u64,
    /// The bytes read so far.
    pub(super) position: u64,
}

impl<R: Read> Bytes<R> {
    /// `source` has `len` bytes.
    pub(super) fn new(source: R, len: u64) -> Self {
        Self { source, len, position: 0 }
    }

    /// Fails unless `count` things of at least `least_bytes` each can follow.
    pub(super) fn expect(&self, count: u64, least_bytes: u64, what: &str) -> Result<usize> {
        let (needed, left) = (count.saturating_mul(least_bytes), self.len - self.position);
        ensure!(
            needed <= left,
            "it is cut short or damaged: {count} {what} cannot fit in the {left} bytes that are left"
        );
        HEADER.check(self.position + needed)?;
        Ok(count as usize)
    }

    /// Adds the next `len` bytes to `out`.
    pub(super) fn append(&mut self, len: u64, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.resize(start + self.expect(len, 1, "bytes")?, 0);
        self.source.read_exact(&mut out[start..])?;
        self.position += len;
        Ok(())
    }

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.expect(N as u64, 1, "bytes")?;
        self.source.read_exact(&mut bytes)?;
        self.position += N as u64;
        Ok(bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A key or a tensor's name.
    pub(super) fn name(&mut self) -> Result<String> {
        const LONGEST: u64 = 4096;
        let (len, mut bytes) = (self.u64()?, Vec::new());
        ensure!(len <= LONGEST, "it is damaged: a name has {len} bytes");
        self.append(len, &mut bytes)?;
        let name = String::from_utf8_lossy(&bytes);
        ensure!(name.as_bytes() == bytes, "it is damaged: the name {name} is not UTF-8");
        Ok(name.into())
    }
}

/// Adds a string with its length.
pub(super) fn put_string(out: &mut Vec<u8>, text: &str) {
    out.extend((text.len() as u64).to_le_bytes());
    out.extend(text.as_bytes());
}
