//! Detection and the choice of back end.

use gi_intrinsics::{Backend, Cpu, Error};

use crate::kernel;

/// What the standard library detects.
fn expected() -> Backend {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        match (
            has!("sse4.2", "popcnt"),
            has!("avx2", "fma", "f16c"),
            has!("avx512f", "avx512bw", "avx512dq", "avx512vl"),
        ) {
            (true, true, true) => Backend::Avx512,
            (true, true, false) => Backend::Avx2,
            (true, false, _) => Backend::Sse42,
            (false, ..) => Backend::Sse2,
        }
    }
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        match (has!("dotprod"), has!("i8mm")) {
            (true, true) => Backend::I8mm,
            (true, false) => Backend::Dotprod,
            (false, _) => Backend::Neon,
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    if cfg!(target_feature = "simd128") { Backend::Simd128 } else { Backend::Scalar }
}

#[test]
fn detection_agrees_with_the_standard_library() {
    assert_eq!(Cpu::detect().backend(), expected());
    assert_eq!(Cpu::available().last(), Some(Cpu::default()));
}

#[test]
fn a_kernel_runs_on_the_back_end_asked_for() {
    kernel!(Which[][]() -> (Backend, usize) = |simd| (S::BACKEND, simd.lanes::<u8>()));
    for cpu in testkit::backends() {
        let bytes = match cpu.backend() {
            Backend::Avx512 => 64,
            Backend::Avx2 => 32,
            _ => 16,
        };
        // The kernel wants no products.
        let backend = match cpu.backend() {
            Backend::Dotprod | Backend::I8mm => Backend::Neon,
            backend => backend,
        };
        assert_eq!(cpu.run(Which()), (backend, bytes));
    }
}

#[test]
fn missing_and_misnamed_back_ends_are_errors() {
    let foreign = if cfg!(target_arch = "x86_64") { Backend::Neon } else { Backend::Sse2 };
    assert_eq!(Cpu::new(foreign), Err(Error::Unsupported(foreign)));
    assert_eq!("avx3".parse::<Backend>(), Err(Error::UnknownBackend));
    for &backend in Backend::ALL {
        assert_eq!(backend.to_string().to_uppercase().parse(), Ok(backend));
    }
}
