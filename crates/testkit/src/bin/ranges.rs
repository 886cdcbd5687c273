//! Calibrates the sample through the libraries, and prints every range as bits.
//!
//! `cargo xtask cross` compares the output across CPUs. Its first line names the back end that
//! dispatch picked; the rest must be the same everywhere.

use anyhow::Result;
use gi_intrinsics::{Cpu, bf16, f16};
use qcalib::layer::{
    Compensation, Damping, Hessian, InputScale, Lattice, Moments, Rotation, Rounder, Smoother,
    Weights, bias_correction,
};
use qcalib::{
    Axis, ChannelCollector, Collector, Filter, FirstBin, Float, Grid, Histogram, Meter, Method,
    Range, Rounding, Step,
};
use qkernels::ggml::{self, Format};

const METHODS: [Method; 4] = [Method::MSE, Method::MIN_MAX, Method::KL, Method::PERCENTILE];
/// Few, since each costs a search under emulation.
const CHANNELS: usize = 4;

fn main() -> Result<()> {
    let cpu = Cpu::detect();
    println!("{}", cpu.backend());
    for (name, x) in testkit::samples::tensors()? {
        println!("{name}");
        calibrate(cpu, &x, &METHODS)?;
        measure(cpu, &x)?;
        let halves: Vec<f16> =
            x.iter().map(|&x| f16::from_f32(x).clamp(f16::MIN, f16::MAX)).collect();
        calibrate(cpu, &halves, &[])?;
        let halves: Vec<bf16> =
            x.iter().map(|&x| bf16::from_f32(x).clamp(bf16::MIN, bf16::MAX)).collect();
        calibrate(cpu, &halves, &[])?;
    }
    round_a_layer(cpu)?;
    round_to_blocks(cpu)
}

/// Prints the smoothing factors, codes and bias of a made-up layer.
fn round_a_layer(cpu: Cpu) -> Result<()> {
    let (mut rng, inputs, rows) = (testkit::Rng::new(0), 12, 300);
    let x = rng.vec(rows * inputs, |rng| rng.gaussian() * rng.gaussian());
    let w = rng.vec(3 * inputs, testkit::Rng::gaussian);
    let weights = Weights::new(&w, Axis::of(&[3, inputs], 0)?)?;
    let (mut moments, mut smoother) = (Moments::new(inputs), Smoother::new(inputs));
    moments.observe(cpu, &x, Axis::new(1, inputs, rows)?)?;
    smoother.add_input(&moments, InputScale::Fixed(Grid::U8, 0.5), weights, 1)?;
    let mut hessian = [Hessian::new(inputs)];
    hessian[0].observe(cpu, &x)?;
    let rounder = Rounder::new(Grid::I8_SYMMETRIC).bound_pairs(1).search(true);
    let rounded = rounder.against::<i8>(cpu, weights, &hessian)?;
    let bias = bias_correction(cpu, weights, &rounded.restore(), &hessian[0].mean())?;
    let rotated = Rotation::new(inputs / 2)?.rotate_weights(cpu, weights)?;
    println!("layer\n  {:?}\n  {rounded:?}\n  {bias:?}\n  {rotated:?}", smoother.choose(cpu));
    Ok(())
}

/// Prints a made-up row in three of ggml's formats, rounded against a Hessian.
fn round_to_blocks(cpu: Cpu) -> Result<()> {
    let (mut rng, inputs) = (testkit::Rng::new(1), 256);
    let (w, mut hessian) = (rng.vec(inputs, testkit::Rng::gaussian), Hessian::in_blocks(inputs, 8));
    hessian.observe(cpu, &rng.vec(256 * inputs, |rng| rng.uniform(0.0, 1.0)))?;
    let compensation = Compensation::new(cpu, &hessian, Damping { own: 0.3, median: 0.1 })?;
    for format in [Format::IQ4_NL, Format::Q5_0, Format::Q4_K] {
        let (group, mut blocks) = (format.group_len(), vec![0; format.bytes_for(inputs)?]);
        let (mut steps, mut restored) =
            (vec![Step::default(); inputs / group], vec![0.0_f32; inputs]);
        ggml::search(cpu, &w, &compensation.importance(), format, &mut blocks)?;
        ggml::steps(&blocks, format, &mut steps)?;
        let lattice = Lattice { levels: format.levels()?, group, steps: &steps };
        ggml::recode(cpu, &compensation.round(cpu, &w, lattice)?, format, &mut blocks)?;
        ggml::dequantize(cpu, &blocks, format, &mut restored)?;
        println!("{format:?}\n  {restored:?}");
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

/// Prints the one measured figure that is not a sum of floats.
fn measure(cpu: Cpu, x: &[f32]) -> Result<()> {
    let mut seen = Collector::new();
    seen.observe(cpu, x)?;
    let values = seen.distribution(Filter::default())?;
    let range = values.range(cpu, Method::MSE, Grid::I8)?;
    let meter = Meter::new(&values, &[range], Grid::I8, Rounding::Even)?;
    let reading = meter.read(cpu, x, Axis::new(1, 1, x.len())?, 0)?;
    println!("  clipped {:016x}", reading.cost().clip_rate.to_bits());
    Ok(())
}

fn print_range(label: &str, range: Range, grid: Grid) {
    let (scale, zero_point) = qkernels::choose_params(range, grid);
    let [low, high, scale] = [range.low(), range.high(), scale].map(f32::to_bits);
    println!("  {label} {low:08x} {high:08x} {scale:08x} {zero_point}");
}
