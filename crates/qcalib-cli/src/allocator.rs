//! A setting for the whole process, which is the command's to make and no library's.

/// Each run of a model frees its activations and the next allocates them again. glibc would hand
/// that memory back to the system in between, and faulting it in anew takes a quarter of the job.
/// It keeps up to twice the largest block that it has seen freed, if that is under 32 MiB (see
/// `mallopt(3)`).
pub(crate) fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}
