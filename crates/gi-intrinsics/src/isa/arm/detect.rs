//! Which of NEON's optional instructions this CPU has. Only the operating system can tell; without
//! one, the target's features decide.

use core::sync::atomic::{AtomicU8, Ordering};

/// The tiers. Each has the instructions of those before it.
pub(super) const NEON: u8 = 1;
pub(super) const DOTPROD: u8 = 2;
pub(super) const I8MM: u8 = 3;

/// The highest tier of this CPU.
#[inline]
pub(super) fn best_tier() -> u8 {
    match CACHE.load(Ordering::Relaxed) {
        0 => ask_and_cache(),
        known => known,
    }
}

static CACHE: AtomicU8 = AtomicU8::new(0);

#[cold]
fn ask_and_cache() -> u8 {
    let found = ask();
    let has_dotprod = found.dotprod || cfg!(target_feature = "dotprod");
    let has_i8mm = found.i8mm || cfg!(target_feature = "i8mm");
    let tier = match (has_dotprod, has_i8mm) {
        (true, true) => I8MM,
        (true, false) => DOTPROD,
        (false, _) => NEON,
    };
    CACHE.store(tier, Ordering::Relaxed);
    tier
}

struct Features {
    dotprod: bool,
    i8mm: bool,
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn ask() -> Features {
    use core::ffi::c_ulong;

    // SAFETY: this is libc's signature, and the function takes any number.
    unsafe extern "C" {
        safe fn getauxval(entry: c_ulong) -> c_ulong;
    }
    const AT_HWCAP: c_ulong = 16;
    const AT_HWCAP2: c_ulong = 26;
    const HWCAP_ASIMDDP: c_ulong = 1 << 20;
    const HWCAP2_I8MM: c_ulong = 1 << 13;
    Features {
        dotprod: getauxval(AT_HWCAP) & HWCAP_ASIMDDP != 0,
        i8mm: getauxval(AT_HWCAP2) & HWCAP2_I8MM != 0,
    }
}

#[cfg(target_vendor = "apple")]
fn ask() -> Features {
    use core::ffi::{CStr, c_char, c_int, c_void};

    unsafe extern "C" {
        fn sysctlbyname(
            name: *const c_char,
            value: *mut c_void,
            size: *mut usize,
            new_value: *mut c_void,
            new_size: usize,
        ) -> c_int;
    }
    let has = |name: &CStr| {
        let (mut value, mut size): (c_int, usize) = (0, size_of::<c_int>());
        // SAFETY: the name ends in a zero, `value` has `size` bytes, and nothing is set.
        let status = unsafe {
            sysctlbyname(
                name.as_ptr(),
                (&raw mut value).cast(),
                &mut size,
                core::ptr::null_mut(),
                0,
            )
        };
        status == 0 && value != 0
    };
    Features {
        dotprod: has(c"hw.optional.arm.FEAT_DotProd"),
        i8mm: has(c"hw.optional.arm.FEAT_I8MM"),
    }
}

#[cfg(windows)]
fn ask() -> Features {
    // SAFETY: this is the signature in `processthreadsapi.h`, and an unknown feature gives 0.
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn IsProcessorFeaturePresent(feature: u32) -> i32;
    }
    const PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE: u32 = 43;
    const PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE: u32 = 66;
    Features {
        dotprod: IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) != 0,
        i8mm: IsProcessorFeaturePresent(PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE) != 0,
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
fn ask() -> Features {
    Features { dotprod: false, i8mm: false }
}
