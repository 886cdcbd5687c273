//! Instructions, stack and flash on an emulated Cortex-M4, in builds for speed and for size.

use anyhow::{Context, Result, ensure};
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use xshell::Shell;

use crate::counting::{Counter, counts_in};
use crate::devices::Firmware;
use crate::toolchain::{BARE_METAL, Toolchain};

/// CMSIS-NN's instructions on the same shapes. It is in no registry, so they were counted once.
const CMSIS_NN: [(&str, u64); 5] = [
    ("softmax/12", 4895),
    ("softmax/1000", 412_514),
    ("requantize/4096", 105_519),
    ("add/4096", 346_225),
    ("matmul/48x128x64", 840_000),
];

struct Measured {
    job: String,
    instructions: u64,
    stack: u64,
    flash: u64,
    flash_with_set_up: u64,
}

pub(super) fn run(sh: &Shell, selects: &dyn Fn(&str) -> bool) -> Result<Vec<Value>> {
    let (toolchain, counter) =
        (Toolchain::find(sh, &[BARE_METAL], true, false)?, Counter::new(sh)?);
    let for_speed = measure(sh, &toolchain, &counter, "firmware")?;
    let for_size = measure(sh, &toolchain, &counter, "firmware-small")?;

    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header([
        "Job",
        "Level",
        "Instructions",
        "CMSIS-NN's",
        "Stack",
        "Flash",
        "With set-up",
    ]);
    let mut records = Vec::new();
    let rows =
        for_speed.iter().zip(&for_size).flat_map(|(fast, small)| [("3", fast), ("s", small)]);
    for (level, Measured { job, instructions, stack, flash, flash_with_set_up }) in
        rows.filter(|(_, row)| selects(&row.job))
    {
        let peer = CMSIS_NN.iter().find(|(name, _)| name == job).map(|(_, count)| count);
        table.add_row([
            job.clone(),
            level.to_owned(),
            instructions.to_string(),
            peer.map(u64::to_string).unwrap_or_default(),
            stack.to_string(),
            flash.to_string(),
            flash_with_set_up.to_string(),
        ]);
        records.push(json!({
            "job": job, "opt_level": level, "ours_instructions": instructions, "peer": "CMSIS-NN",
            "peer_instructions": peer, "stack": stack, "flash": flash, "flash_with_set_up": flash_with_set_up,
        }));
    }
    println!("\n{}. Counted under QEMU; sizes are in bytes.\n\n{table}", toolchain.version(sh)?);
    Ok(records)
}

fn measure(
    sh: &Shell,
    toolchain: &Toolchain,
    counter: &Counter,
    profile: &str,
) -> Result<Vec<Measured>> {
    let firmware = Firmware::build(sh, toolchain, &["--profile", profile])?;
    let output = firmware.command(sh, true)?.arg("-plugin").arg(&counter.plugin).output()?;
    let (printed, log) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let counts = counts_in(&log)?;
    ensure!(
        output.status.success() && counts.len() == printed.lines().count(),
        "the firmware failed:\n{printed}{log}"
    );
    let measured = |(line, instructions): (&str, u64)| {
        let (job, stack) = line.split_once(' ').context("a line without a stack size")?;
        let kernel = job.split('/').next().unwrap_or(job);
        // Convolutions are packed as products are.
        let symbols =
            [format!("run_{kernel}"), format!("prepare_{}", kernel.replace("convolve", "matmul"))];
        Ok(Measured {
            job: job.to_owned(),
            instructions,
            stack: stack.parse()?,
            flash: firmware.flash(sh, &symbols[..1])?,
            flash_with_set_up: firmware.flash(sh, &symbols)?,
        })
    };
    printed.lines().zip(counts).map(measured).collect()
}
