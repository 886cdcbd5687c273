//! Lets prost decode straight from a file.
//!
//! Each weight is then read into an allocation of its own: it is in memory once, is aligned for
//! its elements, and is freed with its last user.

use std::io::{self, BufRead, BufReader, Read};

use prost::bytes::{Buf, Bytes};

pub(super) struct Stream<R> {
    reader: BufReader<R>,
    remaining: usize,
    /// `Buf` cannot fail. After a fault it gives zeros, and no message has a field 0.
    fault: Option<io::Error>,
}

impl<R: Read> Stream<R> {
    pub(super) fn new(reader: R, len: usize) -> Self {
        let reader = BufReader::with_capacity(1 << 16, reader);
        let mut stream = Self { reader, remaining: len, fault: None };
        stream.refill();
        stream
    }

    pub(super) fn finish(self) -> io::Result<()> {
        self.fault.map_or(Ok(()), Err)
    }

    fn refill(&mut self) {
        if self.remaining > 0 && self.fault.is_none() {
            self.fault = match self.reader.fill_buf() {
                Ok([]) => Some(shrank()),
                outcome => outcome.err(),
            };
        }
    }
}

fn shrank() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was read")
}

/// The next `len` bytes, or an error if they are not there or memory runs out.
pub(super) fn read_bytes(reader: impl Read, len: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    if reader.take(len as u64).read_to_end(&mut bytes)? < len {
        return Err(shrank());
    }
    Ok(bytes.into())
}

impl<R: Read> Buf for Stream<R> {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        let chunk = if self.fault.is_some() { &[0; 256] } else { self.reader.buffer() };
        &chunk[..chunk.len().min(self.remaining)]
    }

    fn advance(&mut self, mut count: usize) {
        while let step @ 1.. = count.min(self.chunk().len()) {
            self.reader.consume(step);
            (self.remaining, count) = (self.remaining - step, count - step);
            self.refill();
        }
    }

    fn copy_to_bytes(&mut self, len: usize) -> Bytes {
        let bytes = read_bytes(&mut self.reader, len);
        self.remaining -= len;
        self.refill();
        bytes.map_err(|fault| self.fault = Some(fault)).unwrap_or_default()
    }
}
