//! Buffers that fault on access past their ends.

use std::{
    cell::RefCell,
    marker::PhantomData,
    ops::{Deref, DerefMut, Range},
};

use bytemuck::Pod;
use gi_intrinsics::{Backend, Cpu};

use crate::harness::is_emulated;
use crate::pages::{Pages, page_size};

/// Fills the accessible bytes around the data, and outputs before they are written.
const CANARY: u8 = 0xa5;

thread_local! {
    /// Small mappings are reused: making one costs more than most tests of it.
    static SPARE: RefCell<Vec<Pages>> = const { RefCell::new(Vec::new()) };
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
    /// Taken only when it is dropped.
    pages: Option<Pages>,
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
        let size = len * size_of::<T>();
        let accessible = (size + size_of::<T>() + slack()).next_multiple_of(page_size());
        let spare = SPARE.with_borrow_mut(|spare| {
            let index = spare.iter().position(|pages| pages.bytes().len() == accessible)?;
            Some(spare.swap_remove(index))
        });
        let mut pages = spare.unwrap_or_else(|| Pages::new(accessible));
        pages.bytes_mut().fill(CANARY);
        let start = match placement {
            Placement::End => accessible - size - slack(),
            Placement::Start => 0,
            Placement::Odd => size_of::<T>(),
        };
        Self { pages: Some(pages), data: start..start + size, element: PhantomData }
    }
}

impl<T: Pod> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages.as_ref().expect("pages").bytes()[self.data.clone()])
    }
}

impl<T: Pod> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(
            &mut self.pages.as_mut().expect("pages").bytes_mut()[self.data.clone()],
        )
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let Some(pages) = self.pages.take() else { return };
        let (before, after) = (&pages.bytes()[..self.data.start], &pages.bytes()[self.data.end..]);
        let mut nearby = before.iter().rev().take(256).chain(after.iter().take(256));
        let intact = nearby.all(|&byte| byte == CANARY);
        if pages.bytes().len() <= 1 << 16 {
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
