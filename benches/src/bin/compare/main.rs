//! The program behind `cargo xtask bench`, which builds it and sets up the peers that it names.

mod chart;
mod kernels;
mod manual;
mod peers;
mod race;
mod report;
mod search;
mod threads;
mod views;

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, ensure};
use benches::data::{LARGE, SMALL};
use benches::jobs::{self, Job};
use clap::{Parser, ValueEnum};
use gi_intrinsics::{Backend, Cpu};

use crate::peers::Peers;
use crate::report::Report;

/// Times our kernels beside others. Run it through `cargo xtask bench`.
#[derive(Parser)]
struct Options {
    /// Run only the jobs whose names contain one of these comma-separated words
    #[arg(default_value = "")]
    filter: String,
    #[arg(long, value_enum)]
    against: Against,
    #[arg(long, value_enum)]
    size: Option<Size>,
    #[arg(long)]
    backend: Option<Backend>,
    #[arg(long)]
    json: Option<PathBuf>,
    #[arg(long)]
    docs: bool,
    /// A worker's command line, as a JSON list
    #[arg(long)]
    worker: Vec<String>,
    /// Something that could not be set up, and why
    #[arg(long)]
    missing: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Against {
    Peers,
    Scalar,
    Sizes,
    Downstream,
    Threads,
}

#[derive(Clone, Copy, ValueEnum)]
enum Size {
    Small,
    Large,
}

impl Options {
    fn selects(&self, name: &str) -> bool {
        self.filter.split(',').any(|word| name.contains(word))
    }

    fn jobs(&self) -> Vec<Job> {
        jobs::all().into_iter().filter(|job| self.selects(&job.name)).collect()
    }

    fn raced_jobs(&self) -> impl Iterator<Item = Job> {
        self.jobs().into_iter().filter(|job| job.is_raced)
    }

    fn sizes(&self, job: &Job) -> Vec<usize> {
        let wanted = |size: &usize| match self.size {
            Some(Size::Small) => *size < LARGE,
            Some(Size::Large) => *size > SMALL,
            None => true,
        };
        job.sizes().into_iter().filter(wanted).collect()
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cpu = options.backend.map_or_else(|| Ok(Cpu::detect()), Cpu::new)?;
    match options.against {
        Against::Peers => against_peers(cpu, &options),
        Against::Threads => threads::compare(cpu, &options),
        Against::Scalar => on_one_core(|| views::against_scalar(cpu, &options)),
        Against::Sizes => on_one_core(|| views::across_sizes(cpu, &options)),
        Against::Downstream => on_one_core(|| views::against_downstream(cpu, &options)),
    }
}

fn against_peers(cpu: Cpu, options: &Options) -> Result<()> {
    let mut report = on_one_core(|| {
        let mut peers = Peers::start(&options.worker)?;
        let kernels = kernels::measure(cpu, options, &mut peers)?;
        let searches = search::measure(cpu, options)?;
        Ok(Report { backend: cpu.backend(), kernels, searches, missing: peers.missing() })
    })?;
    report.missing.extend(options.missing.iter().cloned());
    ensure!(report.rows().next().is_some(), "no job matches `{}`", options.filter);

    println!("{}\n\n{}\n\n{}", report.tables(), report.faults(), report.summary());
    if cpu.backend() == Backend::Avx512 {
        eprintln!("Run again with `--backend avx2` to time our AVX2 back end on this CPU.");
    }
    if let Some(file) = &options.json {
        report.write_json(file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    report.check_agreement()?;
    if options.docs {
        report.write_docs()?;
    }
    Ok(())
}

/// Runs `work` on a thread that is pinned to one core. On Linux its workers inherit that core.
fn on_one_core<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pinned = || {
        if let Some(core) = core_affinity::get_core_ids().and_then(|mut cores| cores.pop()) {
            core_affinity::set_for_current(core);
        }
        work()
    };
    thread::scope(|scope| scope.spawn(pinned).join().expect("the benchmark panicked"))
}
