//! Intel's AMX, in assembly, since Rust has no stable intrinsics for it.
//!
//! It has eight registers of 16 rows of 64 bytes. Numbers 0 to 3 hold the quarters of 32 × 32 sums,
//! 4 and 5 the inputs, and 6 and 7 the weights. Compiled code never touches them, so they keep
//! their values from one `asm!` to the next.

use core::{
    arch::{
        asm,
        x86_64::{__cpuid_count, _xgetbv},
    },
    sync::atomic::{AtomicU8, Ordering},
};

use super::detect::Features;
use crate::{InputBlock, MatrixUnit, Panel};

/// Proof that the CPU has AMX for bytes, and that the kernel has granted it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amx(());

/// The operand of `ldtilecfg`.
#[repr(C, align(64))]
struct Configuration {
    palette: u8,
    reserved: [u8; 15],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

static WHOLE_REGISTERS: Configuration = Configuration {
    palette: 1,
    reserved: [0; _],
    row_bytes: [64, 64, 64, 64, 64, 64, 64, 64, 0, 0, 0, 0, 0, 0, 0, 0],
    rows: [16, 16, 16, 16, 16, 16, 16, 16, 0, 0, 0, 0, 0, 0, 0, 0],
};

impl Amx {
    #[inline]
    pub(crate) fn request() -> Option<Self> {
        const UNKNOWN: u8 = 0;
        const GRANTED: u8 = 1;
        const ABSENT: u8 = 2;
        static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
        if STATE.load(Ordering::Relaxed) == UNKNOWN {
            let is_granted = is_present() && ask_linux();
            STATE.store(if is_granted { GRANTED } else { ABSENT }, Ordering::Relaxed);
        }
        (STATE.load(Ordering::Relaxed) == GRANTED).then_some(Self(()))
    }

    /// # Safety
    /// `sums` has 32 rows of `width`, which is at least 32 for each panel. Each panel has 16 lines
    /// for each block of `x`.
    pub(crate) unsafe fn multiply(
        self,
        x: &[InputBlock],
        panels: &[Panel],
        sums: &mut [i32],
        width: usize,
    ) {
        let stride = width * size_of::<i32>();
        // Other libraries may have set other shapes since the last call.
        // SAFETY: `self` allows the instruction, and every CPU with AMX takes these shapes.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &WHOLE_REGISTERS, options(nostack, readonly)) };
        for (index, panel) in panels.iter().enumerate() {
            let place = sums[index * MatrixUnit::COLUMNS..].as_mut_ptr();
            // SAFETY: the registers are configured. The caller promises the sums at `place` and the
            // lines. With a stride of 0, every row is the one line of offsets.
            unsafe {
                match panel.offsets {
                    Some(offsets) => load_sums(offsets.as_ptr().cast(), 0),
                    None => load_sums(place, stride),
                }
                for (step, block) in x.iter().enumerate() {
                    add_products(block, panel.lines.as_ptr().add(16 * step).cast());
                }
                store_sums(place, stride);
            }
        }
        // Registers in use would be saved at each switch of threads.
        // SAFETY: `self` allows the instruction.
        unsafe { asm!("tilerelease", options(nostack, nomem)) };
    }
}

/// # Safety
/// The registers are configured, and `from` has 32 rows of 32 sums, `stride` bytes apart.
#[inline(always)]
unsafe fn load_sums(from: *const i32, stride: usize) {
    // SAFETY: the caller's promises.
    unsafe {
        asm!(
            "tileloadd tmm0, [{upper} + {stride}]",
            "tileloadd tmm1, [{upper} + {stride} + 64]",
            "tileloadd tmm2, [{lower} + {stride}]",
            "tileloadd tmm3, [{lower} + {stride} + 64]",
            upper = in(reg) from,
            lower = in(reg) from.byte_add(16 * stride),
            stride = in(reg) stride,
            options(nostack, readonly, preserves_flags),
        );
    }
}

/// # Safety
/// The registers are configured, and `lines` has 16 lines of 128 bytes.
#[inline(always)]
unsafe fn add_products(block: &InputBlock, lines: *const u8) {
    // The weights pass only once, so `tileloaddt1` keeps them from pushing out the inputs.
    // SAFETY: the caller's promises; a block has 32 rows of 64 bytes.
    unsafe {
        asm!(
            "tileloadd tmm4, [{block} + {row}]",
            "tileloaddt1 tmm6, [{lines} + 2*{row}]",
            "tdpbusd tmm0, tmm4, tmm6",
            "tileloaddt1 tmm7, [{lines} + 2*{row} + 64]",
            "tdpbusd tmm1, tmm4, tmm7",
            "tileloadd tmm5, [{block} + {row} + 1024]",
            "tdpbusd tmm2, tmm5, tmm6",
            "tdpbusd tmm3, tmm5, tmm7",
            block = in(reg) block,
            lines = in(reg) lines,
            row = in(reg) MatrixUnit::DEPTH,
            options(nostack, readonly, preserves_flags),
        );
    }
}

/// # Safety
/// As for [`load_sums`], and `to` may be written.
#[inline(always)]
unsafe fn store_sums(to: *mut i32, stride: usize) {
    // SAFETY: the caller's promises.
    unsafe {
        asm!(
            "tilestored [{upper} + {stride}], tmm0",
            "tilestored [{upper} + {stride} + 64], tmm1",
            "tilestored [{lower} + {stride}], tmm2",
            "tilestored [{lower} + {stride} + 64], tmm3",
            upper = in(reg) to,
            lower = in(reg) to.byte_add(16 * stride),
            stride = in(reg) stride,
            options(nostack, preserves_flags),
        );
    }
}

#[cold]
fn is_present() -> bool {
    // Leaf 7, EDX: AMX-TILE and AMX-INT8.
    const FOR_BYTES: u32 = 1 << 24 | 1 << 25;
    // XCR0: the configuration and the registers.
    const SAVED: u64 = 1 << 17 | 1 << 18;
    Features::detect().contains(Features::AVX512_VNNI)
        && __cpuid_count(7, 0).edx & FOR_BYTES == FOR_BYTES
        // SAFETY: AVX-512 is detected only where XGETBV is enabled.
        && unsafe { _xgetbv(0) } & SAVED == SAVED
}

/// Linux ends a process that uses the registers without having asked. The answer holds for all its
/// threads.
#[cold]
fn ask_linux() -> bool {
    const ARCH_PRCTL: usize = 158;
    const ARCH_REQ_XCOMP_PERM: usize = 0x1023;
    const XFEATURE_XTILEDATA: usize = 18;
    let status: usize;
    // SAFETY: this request reads and writes no memory. `syscall` overwrites RCX and R11.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") ARCH_PRCTL => status,
            in("rdi") ARCH_REQ_XCOMP_PERM,
            in("rsi") XFEATURE_XTILEDATA,
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
    }
    status == 0
}
