//! Holds a few kernels' instructions on aarch64 against regressions, which no test would notice.

use anyhow::{Result, ensure};
use xshell::Shell;

use super::emulation::Line;
use crate::counting::{CPUS, Counter, Program};
use crate::toolchain::Toolchain;

/// Steps of `benches/devices`, and their instructions on each of [`CPUS`] with Rust 1.94.
const RECORDED: [(&str, [u64; 3]); 7] = [
    ("matmul:48,128,64", [109_820, 41_468, 34_949]),
    ("conv:8,32,32,3,1,1", [172_665, 70_721, 60_609]),
    ("conv:8,144,144,3,1,144", [67_499, 67_467, 67_045]),
    ("quantize:4096", [6731; 3]),
    ("requantize:4096", [3933; 3]),
    ("add:4096", [10_338; 3]),
    ("mean:49,1280", [27_071, 27_071, 26_231]),
];

/// Counts repeat exactly, but move a little with the compiler and the C library.
const LEEWAY_PERCENT: u64 = 10;

pub(super) fn check(sh: &Shell, toolchain: &Toolchain) -> Line {
    let count = || -> Result<String> {
        if !Counter::is_supported(sh)? {
            return Ok("skipped, as this QEMU loads no plugins".to_owned());
        }
        let (program, counter) = (Program::ours(sh, toolchain)?, Counter::new(sh)?);
        for (step, counts) in RECORDED {
            for (cpu, recorded) in CPUS.into_iter().zip(counts) {
                let counted = counter.run(&program, cpu, &[step.to_owned()])?.instructions;
                let most = recorded + recorded * LEEWAY_PERCENT / 100;
                ensure!(
                    counted <= most,
                    "{step} takes {counted} instructions on {cpu}, not {recorded}"
                );
            }
        }
        Ok(format!("{} counts", RECORDED.len() * CPUS.len()))
    };
    Line { target: "aarch64 instructions".to_owned(), covered: String::new(), result: count() }
}
