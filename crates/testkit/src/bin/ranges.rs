//! Calibrates the sample through the libraries, and prints every range as bits.
//!
//! `cargo xtask cross` compares the output across CPUs. Its first line names the back end that
//! dispatch picked; the rest must be the same everywhere.

use anyhow::Result;
use gi_intrinsics::{Cpu, bf16, f16};
use qcalib::{
    Axis, ChannelCollector, Collector, Filter, FirstBin, Float, Grid, Histogram, Method, Range,
};

const METHODS: [Method; 4] = [Method::MSE, Method::MIN_MAX, Method::KL, Method::PERCENTILE];
/// Few, since each costs a search under emulation.
const CHANNELS: usize = 4;

fn main() -> Result<()> {
    let cpu = Cpu::detect();
    println!("{}", cpu.backend());
    for (name, x) in testkit::samples::tensors()? {
        println!("{name}");
        calibrate(cpu, &x, &METHODS)?;
        let halves: Vec<f16> =
            x.iter().map(|&x| f16::from_f32(x).clamp(f16::MIN, f16::MAX)).collect();
        calibrate(cpu, &halves, &[])?;
        let halves: Vec<bf16> =
            x.iter().map(|&x| bf16::from_f32(x).clamp(bf16::MIN, bf16::MAX)).collect();
        calibrate(cpu, &halves, &[])?;
    }
    Ok(())
}

/// Prints the ranges of the default method and of `others`.
fn calibrate<F: Float>(cpu: Cpu, x: &[F], others: &[Method]) -> Result<()> {
    let mut seen = Collector::new();
    seen.observe(cpu.parallel(), x)?;
    for &method in [Method::default()].iter().chain(others) {
        for grid in [Grid::I8, Grid::I8_SYMMETRIC] {
            print_range(method.name(), seen.range(cpu, method, grid)?, grid);
        }
    }

    let axis = Axis::new(x.len() / CHANNELS, CHANNELS, 1)?;
    let mut channels = ChannelCollector::new(CHANNELS)?;
    channels.observe(cpu, &x[..axis.elements()], axis)?;
    let grid = Grid::I8_SYMMETRIC;
    for range in channels.distribution(Filter::default())?.ranges(cpu, Method::default(), grid)? {
        print_range("channel", range, grid);
    }

    let mut histogram = Histogram::new();
    histogram.accumulate(cpu, x)?;
    let found = qcalib::kl_search(cpu, histogram.counts(), histogram.bin_width(), FirstBin::Keep)?;
    println!("  kl_search {:016x}", found.threshold.to_bits());
    Ok(())
}

fn print_range(label: &str, range: Range, grid: Grid) {
    let (scale, zero_point) = qkernels::choose_params(range, grid);
    let [low, high, scale] = [range.low(), range.high(), scale].map(f32::to_bits);
    println!("  {label} {low:08x} {high:08x} {scale:08x} {zero_point}");
}
