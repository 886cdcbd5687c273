//! Instructions on three emulated Arm CPUs, beside XNNPACK's.

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use xshell::Shell;

use super::{cycles, jobs, xnnpack};
use crate::counting::{CPUS, Counter, Program};
use crate::toolchain::{self, AARCH64, AARCH64_LINKER, Toolchain};

const MODELLED_CPU: &str = "neoverse-n1";

pub(super) fn run(sh: &Shell, selects: &dyn Fn(&str) -> bool) -> Result<Vec<Value>> {
    toolchain::require_programs(sh, &["qemu-aarch64", AARCH64_LINKER, cycles::MODEL], true)?;
    ensure!(Counter::is_supported(sh)?, "this QEMU loads no plugins; Debian 12's does");
    let toolchain = Toolchain::find(sh, &[AARCH64], true, false)?;
    let (ours, theirs) = (Program::ours(sh, &toolchain)?, xnnpack::program(sh)?);
    let counter = Counter::new(sh)?;

    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(["Job", "CPU", "Ours", "XNNPACK", "Ratio", "In cycles", "Target", "Result"]);
    let (mut records, mut against_vectors) = (Vec::new(), Vec::new());
    for job in jobs::all().iter().filter(|job| selects(&job.name)) {
        for cpu in CPUS {
            let (our_run, their_run) =
                (counter.run(&ours, cpu, &job.steps)?, counter.run(&theirs, cpu, &job.steps)?);
            let agrees = agree(&our_run.output, &their_run.output, job.tolerance);
            let ratio = their_run.instructions as f64 / our_run.instructions as f64;
            against_vectors.extend(job.has_vector_peer().then_some(ratio));
            let longer = our_run.instructions.max(their_run.instructions);
            let model =
                |program| cycles::model(sh, &counter.trace(sh, program, cpu, &job.steps)?, cpu);
            let cycles_ratio = if cpu == MODELLED_CPU && longer <= cycles::LONGEST_TRACE {
                Some(model(&theirs)? as f64 / model(&ours)? as f64)
            } else {
                None
            };
            table.add_row([
                job.name.clone(),
                cpu.to_owned(),
                our_run.instructions.to_string(),
                their_run.instructions.to_string(),
                format!("{ratio:.2}"),
                cycles_ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
                job.target.to_string(),
                jobs::verdict(agrees, ratio >= job.target).to_owned(),
            ]);
            records.push(json!({
                "job": job.name, "cpu": cpu, "peer": "XNNPACK", "agrees": agrees,
                "ours_instructions": our_run.instructions, "peer_instructions": their_run.instructions,
                "ratio": ratio, "cycles_ratio": cycles_ratio, "target": job.target,
            }));
        }
    }
    println!(
        "\n{}. Counted under QEMU: nothing ran on Arm hardware.\n\n{table}",
        toolchain.version(sh)?
    );
    print_standing(against_vectors);
    ensure!(records.iter().all(|record| record["agrees"] == true), "outputs differ from XNNPACK's");
    Ok(records)
}

/// Prints the median of `ratios`, and how many are losses.
fn print_standing(mut ratios: Vec<f64>) {
    ratios.sort_by(f64::total_cmp);
    let Some(last) = ratios.len().checked_sub(1) else { return };
    let median = ratios[last / 2].midpoint(ratios[last.div_ceil(2)]);
    let losses = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
    println!("\nAgainst vector code: median {median:.2}×, and {losses} of {} rows lose.", last + 1);
}

/// Whether all bytes are near, as `i8` or as `u8`.
fn agree(ours: &[u8], theirs: &[u8], tolerance: u8) -> bool {
    let all_near =
        |flip: u8| ours.iter().zip(theirs).all(|(a, b)| (a ^ flip).abs_diff(b ^ flip) <= tolerance);
    !ours.is_empty() && ours.len() == theirs.len() && (all_near(0x80) || all_near(0))
}
