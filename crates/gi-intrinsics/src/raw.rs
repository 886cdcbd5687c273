//! The way down to an instruction that the vector layer lacks.

use bytemuck::Pod;

use crate::{Lane, Simd, Vector, isa::resize};

impl<T: Lane, S: Simd> Vector<T, S> {
    /// The same bits as an `R` of the same size, such as a register type of `core::arch`; `None`
    /// if the sizes differ. Both this and [`from_raw`](Self::from_raw) compile to nothing.
    ///
    /// Inside a kernel, the instructions that [`Simd::BACKEND`] names are present and enabled, so
    /// their intrinsics are sound to call and are inlined. Keep a portable form for the others.
    ///
    /// ```
    /// use gi_intrinsics::{Backend, Cpu, Kernel, Simd, Vector};
    ///
    /// /// The mean of two bytes, rounded up.
    /// #[inline(always)]
    /// fn mean<S: Simd>(a: Vector<u8, S>, b: Vector<u8, S>) -> Vector<u8, S> {
    ///     #[cfg(target_arch = "x86_64")]
    ///     if let (Backend::Avx2, Some(x), Some(y)) = (S::BACKEND, a.to_raw(), b.to_raw()) {
    ///         // SAFETY: a kernel runs on this back end only where the CPU has AVX2.
    ///         let raw = unsafe { core::arch::x86_64::_mm256_avg_epu8(x, y) };
    ///         return Vector::from_raw(a.simd(), raw).expect("AVX2 has 32 bytes");
    ///     }
    ///     (a | b) - ((a ^ b) >> 1)
    /// }
    ///
    /// struct Mean(u8, u8);
    ///
    /// impl Kernel for Mean {
    ///     type Output = u8;
    ///
    ///     #[inline(always)]
    ///     fn run<S: Simd>(self, simd: S) -> u8 {
    ///         mean(simd.splat(self.0), simd.splat(self.1)).first()
    ///     }
    /// }
    ///
    /// assert!(Cpu::available().all(|cpu| cpu.run(Mean(255, 200)) == 228));
    /// ```
    #[inline(always)]
    pub fn to_raw<R: Pod>(self) -> Option<R> {
        if size_of::<R>() == S::BYTES { Some(resize(self.reg)) } else { None }
    }

    /// The vector with the bits of `raw`; `None` if the sizes differ.
    #[inline(always)]
    pub fn from_raw<R: Pod>(simd: S, raw: R) -> Option<Self> {
        if size_of::<R>() == S::BYTES { Some(Self::new(simd, resize(raw))) } else { None }
    }
}
