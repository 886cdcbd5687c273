//! Memory between two guard pages.

#[cfg(not(target_arch = "wasm32"))]
mod guarded {
    use region::{Allocation, Protection};

    pub(crate) fn page_size() -> usize {
        region::page::size()
    }

    pub(crate) struct Pages(Allocation);

    impl Pages {
        /// `size` accessible bytes, a whole number of pages.
        pub(crate) fn new(size: usize) -> Self {
            let pages =
                region::alloc(size + 2 * page_size(), Protection::NONE).expect("address space");
            // SAFETY: the range lies within the allocation, which nothing refers to yet.
            unsafe {
                region::protect(pages.as_ptr::<u8>().add(page_size()), size, Protection::READ_WRITE)
            }
            .expect("memory");
            Self(pages)
        }

        pub(crate) fn bytes(&self) -> &[u8] {
            let start = self.0.as_ptr::<u8>().wrapping_add(page_size());
            // SAFETY: `new` made all but the first and last page accessible, and they start as zeros.
            unsafe { std::slice::from_raw_parts(start, self.0.len() - 2 * page_size()) }
        }

        pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
            let start = self.0.as_mut_ptr::<u8>().wrapping_add(page_size());
            // SAFETY: as for `bytes`, and `self` is borrowed exclusively.
            unsafe { std::slice::from_raw_parts_mut(start, self.0.len() - 2 * page_size()) }
        }
    }
}

/// WebAssembly cannot protect memory, so a stray read goes unseen there.
#[cfg(target_arch = "wasm32")]
mod guarded {
    pub(crate) fn page_size() -> usize {
        512
    }

    pub(crate) struct Pages(Vec<u64>);

    impl Pages {
        pub(crate) fn new(size: usize) -> Self {
            Self(vec![0; size / 8])
        }

        pub(crate) fn bytes(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }

        pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
            bytemuck::cast_slice_mut(&mut self.0)
        }
    }
}

pub(crate) use guarded::{Pages, page_size};
