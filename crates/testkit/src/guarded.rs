//! Buffers that fault on access past their ends.

use std::{
    cell::RefCell,
    marker::PhantomData,
    mem::ManuallyDrop,
    ops::{Deref, DerefMut, Range},
    slice,
};

use bytemuck::Pod;
use gi_intrinsics::{Backend, Cpu};
use region::{Allocation, Protection};

use crate::harness::is_emulated;

/// Fills the accessible bytes around the data, and outputs before they are written.
const CANARY: u8 = 0xa5;

thread_local! {
    /// Small mappings are reused: making one costs more than most tests of it.
    static SPARE: RefCell<Vec<Allocation>> = const { RefCell::new(Vec::new()) };
}

/// `size` accessible bytes, a whole number of pages, between two guard pages.
fn map(size: usize) -> Allocation {
    let page = region::page::size();
    let pages = region::alloc(size + 2 * page, Protection::NONE).expect("address space");
    // SAFETY: the range lies within the allocation, which nothing refers to yet.
    unsafe { region::protect(pages.as_ptr::<u8>().add(page), size, Protection::READ_WRITE) }
        .expect("memory");
    pages
}

/// The bytes between a buffer and the guard page after it. QEMU 7.2 reads twice the memory operand
/// of x86's `cvtdq2pd`, and would fault where no CPU does. The back ends that it can emulate get
/// their exact guard in the native run.
fn slack() -> usize {
    let may_be_qemu = is_emulated() && Cpu::detect().backend() != Backend::Avx512;
    if cfg!(target_arch = "x86_64") && may_be_qemu { 16 } else { 0 }
}

/// Where a buffer lies between its two guard pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// It ends at a guard page.
    End,
    /// It starts at a guard page.
    Start,
    /// It starts one element after a guard page, so no vector is aligned.
    Odd,
}

/// A slice between two inaccessible pages. Dropping it checks that nothing around it was written.
pub struct Guarded<T> {
    pages: ManuallyDrop<Allocation>,
    accessible: Range<usize>,
    data: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Guarded<T> {
    /// A copy of `values`.
    pub fn new(values: &[T], placement: Placement) -> Self {
        let mut buffer = Self::output(values.len(), placement);
        buffer.copy_from_slice(values);
        buffer
    }

    /// `len` elements of a fixed junk pattern.
    pub fn output(len: usize, placement: Placement) -> Self {
        let (page, size) = (region::page::size(), len * size_of::<T>());
        let accessible = page..page + (size + size_of::<T>() + slack()).next_multiple_of(page);
        let spare = SPARE.with_borrow_mut(|spare| {
            let index = spare.iter().position(|pages| pages.len() == accessible.end + page)?;
            Some(spare.swap_remove(index))
        });
        let mut pages = spare.unwrap_or_else(|| map(accessible.len()));
        // SAFETY: `map` made this range writable, and nothing else refers to it.
        unsafe { pages.as_mut_ptr::<u8>().add(page).write_bytes(CANARY, accessible.len()) };
        let start = match placement {
            Placement::End => accessible.end - size - slack(),
            Placement::Start => page,
            Placement::Odd => page + size_of::<T>(),
        };
        Self {
            pages: ManuallyDrop::new(pages),
            accessible,
            data: start..start + size,
            element: PhantomData,
        }
    }
}

impl<T> Guarded<T> {
    fn bytes(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: callers pass parts of `accessible`, which is readable and initialized.
        unsafe { slice::from_raw_parts(self.pages.as_ptr::<u8>().add(range.start), range.len()) }
    }
}

impl<T: Pod> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes(self.data.clone()))
    }
}

impl<T: Pod> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let start = self.pages.as_mut_ptr::<u8>().wrapping_add(self.data.start);
        // SAFETY: `data` is writable and initialized, and `self` is borrowed exclusively.
        bytemuck::cast_slice_mut(unsafe { slice::from_raw_parts_mut(start, self.data.len()) })
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let before = self.bytes(self.accessible.start..self.data.start);
        let after = self.bytes(self.data.end..self.accessible.end);
        let mut nearby = before.iter().rev().take(256).chain(after.iter().take(256));
        let intact = nearby.all(|&byte| byte == CANARY);
        // SAFETY: `self.pages` is not used again.
        let pages = unsafe { ManuallyDrop::take(&mut self.pages) };
        if pages.len() <= 1 << 16 {
            SPARE.with_borrow_mut(|spare| spare.push(pages));
        }
        assert!(intact || std::thread::panicking(), "a write outside the slice");
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for Guarded<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.deref().fmt(f)
    }
}
