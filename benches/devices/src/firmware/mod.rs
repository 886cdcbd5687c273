//! The program of an emulated Cortex-M4. With the feature `conformance` it checks the vector files
//! that its arguments name; without, it measures kernels.

#[cfg(not(feature = "conformance"))]
mod kernels;
#[cfg(not(feature = "conformance"))]
mod measure;

use core::{arch::asm, ptr::with_exposed_provenance_mut};

use linked_list_allocator::LockedHeap;

#[global_allocator]
static ALLOCATOR: LockedHeap = LockedHeap::empty();

// SAFETY: nothing else in the program has this name.
#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    const COPROCESSOR_ACCESS: usize = 0xe000_ed88;
    const PSRAM: usize = 0x2100_0000;
    // SAFETY: the register turns the FPU on. The board has 16 MB of PSRAM, which `mps2.ld` leaves
    // unused, and this runs once, before any allocation.
    unsafe {
        with_exposed_provenance_mut::<u32>(COPROCESSOR_ACCESS).write_volatile(0xf << 20);
        asm!("dsb", "isb");
        ALLOCATOR.lock().init(with_exposed_provenance_mut(PSRAM), 16 << 20);
    }
    semihosting::process::exit(if main() { 0 } else { 1 })
}

#[cfg(not(feature = "conformance"))]
#[inline(never)]
fn main() -> bool {
    measure::all().is_ok()
}

#[cfg(feature = "conformance")]
#[inline(never)]
fn main() -> bool {
    use alloc::{ffi::CString, vec};

    use conformance::{Machine, Runner};
    use semihosting::{experimental::env, fs::File, io::Read, println};

    let cpu = qkernels::Cpu::detect();
    println!("back ends covered: {}", cpu.backend());
    let mut runner = Runner::new(vec![cpu], Machine::Microcontroller, |line| println!("{line}"));
    for name in (&env::args::<4096>().expect("a short command line")).skip(1) {
        let name = name.expect("a name in UTF-8");
        let mut file = File::open(CString::new(name).expect("a name")).expect("a file of vectors");
        let mut content = vec![0; file.metadata().expect("its length").len() as usize];
        file.read_exact(&mut content).expect("its content");
        runner.run_file(name, &content);
    }
    println!("{runner}");
    runner.is_clean()
}

/// The program that is measured drops the message, as firmware does that is short of flash.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    if cfg!(feature = "conformance") {
        semihosting::println!("{info}");
    }
    semihosting::process::exit(101)
}
