//! `cargo xtask bench`: our kernels beside their peers, on this machine or on another target.

mod aarch64;
mod cortex_m4;
mod cycles;
mod jobs;
mod native;
mod wasm32;
mod xnnpack;

use anyhow::Result;
use clap::ValueEnum;
use xshell::Shell;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the jobs whose names contain one of these comma-separated words
    filter: Option<String>,
    /// Measure on another target [default: this machine]
    #[arg(long, value_enum, conflicts_with_all = ["backend", "size", "against", "docs"])]
    target: Option<Target>,
    /// Also write the results as JSON, one record per peer
    #[arg(long, value_name = "FILE", conflicts_with = "against")]
    json: Option<std::path::PathBuf>,
    #[command(flatten)]
    native: native::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// Instructions and modelled cycles under QEMU, beside XNNPACK
    Aarch64,
    /// Times in Node, beside onnxruntime-web
    Wasm32,
    /// Instructions, stack and flash under QEMU
    CortexM4,
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let filter = args.filter.as_deref();
    let selects = |name: &str| filter.unwrap_or("").split(',').any(|word| name.contains(word));
    let records = match args.target {
        None => return native::run(sh, filter, args.json.as_deref(), &args.native),
        Some(Target::Aarch64) => aarch64::run(sh, &selects)?,
        Some(Target::Wasm32) => wasm32::run(sh, &selects)?,
        Some(Target::CortexM4) => cortex_m4::run(sh, &selects)?,
    };
    anyhow::ensure!(!records.is_empty(), "no job matches `{}`", filter.unwrap_or(""));
    if let Some(file) = &args.json {
        std::fs::write(file, serde_json::to_string_pretty(&records)?)?;
    }
    Ok(())
}
