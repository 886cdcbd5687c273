//! Cycles as llvm-mca models them, for the instructions that a run executed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

pub(super) const DISASSEMBLER: &str = "llvm-mc-22";
pub(super) const MODEL: &str = "llvm-mca-22";

/// llvm-mca takes most of a minute for a million instructions.
pub(super) const LONGEST_TRACE: u64 = 100_000;

/// The cycles of a `trace` of opcodes on `cpu`, with no cache or branch misses.
pub(super) fn model(sh: &Shell, trace: &[u8], cpu: &str) -> Result<u64> {
    let opcodes = trace.as_chunks::<4>().0;
    let distinct: BTreeSet<&[u8; 4]> = opcodes.iter().collect();
    let listing: String =
        distinct.iter().map(|[a, b, c, d]| format!("{a:#x} {b:#x} {c:#x} {d:#x}\n")).collect();
    let text = cmd!(sh, "{DISASSEMBLER} --disassemble -triple=aarch64 -mattr=+all")
        .stdin(listing)
        .read()?;
    let lines: Vec<&str> =
        text.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect();
    ensure!(lines.len() == distinct.len(), "{DISASSEMBLER} does not know every opcode");
    let texts: BTreeMap<_, _> = distinct.into_iter().zip(lines.into_iter().map(modelled)).collect();

    let folder = sh.create_temp_dir()?;
    let source = folder.path().join("trace.s");
    sh.write_file(&source, Vec::from_iter(opcodes.iter().map(|opcode| texts[opcode])).join("\n"))?;
    let summary = cmd!(sh, "{MODEL} -mtriple=aarch64 -mcpu={cpu} -iterations=1 {source}")
        .args(["-all-views=false", "-summary-view"])
        .read()?;
    let cycles = summary.lines().find_map(|line| line.strip_prefix("Total Cycles:"));
    Ok(cycles.context("llvm-mca gave no total")?.trim().parse()?)
}

/// The model charges 100 cycles for a call, whose callee is in the trace already, and does not
/// know the system's instructions.
fn modelled(instruction: &str) -> &str {
    match instruction.split_whitespace().next().unwrap_or_default() {
        "bl" | "blr" | "br" | "ret" => "b #4",
        "dc" | "bti" | "hint" | "mrs" | "msr" | "svc" => "nop",
        name if name.starts_with("pac") || name.starts_with("aut") => "nop",
        _ => instruction,
    }
}
