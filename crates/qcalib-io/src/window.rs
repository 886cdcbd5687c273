//! A memory map of a part of a file, which moves on as the file is read.
//!
//! Pages that are left behind stop counting as the process's memory. Making a map costs as much as
//! counting 50,000 values, so one window serves all the tensors that lie in it.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use crate::error::{Error, Result, ensure};

/// The least that a window shows past the first byte asked for. Only pages that are read cost.
const AHEAD: u64 = 8 << 20;
/// A window that starts and ends on multiples of this lets the system map huge pages whole.
const HUGE_PAGE: u64 = 2 << 20;

/// What one thread keeps from one read to the next.
#[derive(Debug, Default)]
pub struct Window {
    pub(crate) mapping: Mapping,
    /// Room for values that are not stored as aligned f32.
    pub(crate) converted: Vec<f32>,
}

#[derive(Debug, Default)]
pub(crate) struct Mapping(Option<View>);

#[derive(Debug)]
struct View {
    file: Arc<Path>,
    start: u64,
    map: Mmap,
}

impl Mapping {
    pub(crate) fn show(&mut self, file: &Arc<Path>, offset: u64, len: usize) -> Result<&[u8]> {
        let end = offset + len as u64;
        let shown = self.0.take().filter(|view| {
            let covers = view.start <= offset && end <= view.start + view.map.len() as u64;
            covers && Arc::ptr_eq(&view.file, file)
        });
        let view = self.0.insert(shown.map_or_else(|| View::new(file, offset, end), Ok)?);
        Ok(&view.map[(offset - view.start) as usize..][..len])
    }
}

impl View {
    #[allow(unsafe_code)]
    fn new(path: &Arc<Path>, offset: u64, end: u64) -> Result<Self> {
        let file = File::open(path)?;
        let file_len = file.metadata()?.len();
        ensure!(end <= file_len, "the file was truncated while in use");
        let start = offset - offset % HUGE_PAGE;
        let len = end.max(offset + AHEAD).next_multiple_of(HUGE_PAGE).min(file_len) - start;
        let len = len.try_into().map_err(Error::invalid)?;
        // SAFETY: the map is read-only and lies within the file, and any bytes are valid numbers.
        // A `Sink` never writes to an input. That no other process does so while the map is in
        // use cannot be enforced, and is a documented condition of use.
        let map = unsafe { MmapOptions::new().offset(start).len(len).map(&file) }?;
        Ok(Self { file: Arc::clone(path), start, map })
    }
}
