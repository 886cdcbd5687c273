//! Data and shorthands that the tests share.

use proptest::prelude::*;
use qcalib::{Collector, Cpu, Distribution, Filter, Grid, Method, Range};
use safetensors::SafeTensors;
use testkit::Rng;

pub(crate) fn keep_masks() -> Filter {
    Filter::default().keep_masks(true)
}

pub(crate) fn collect(x: &[f32]) -> Collector {
    let mut seen = Collector::new();
    seen.observe(Cpu::detect(), x).unwrap();
    seen
}

pub(crate) fn values(x: &[f32]) -> Distribution {
    collect(x).distribution(Filter::default()).unwrap()
}

pub(crate) fn ends(range: Range) -> (f32, f32) {
    (range.low(), range.high())
}

pub(crate) fn choose(x: &[f32], method: Method, grid: Grid) -> (f32, f32) {
    ends(collect(x).range(Cpu::detect(), method, grid).unwrap())
}

pub(crate) fn methods() -> [Method; 6] {
    [Method::default(), Method::LP, Method::MSE, Method::MIN_MAX, Method::KL, Method::PERCENTILE]
}

pub(crate) fn gaussian(len: usize) -> Vec<f32> {
    Rng::new(7).vec(len, Rng::gaussian)
}

#[track_caller]
pub(crate) fn assert_near(got: impl Into<f64>, want: impl Into<f64>, relative: f64) {
    let (got, want) = (got.into(), want.into());
    assert!((got - want).abs() <= relative * want.abs(), "got {got}, want {want}");
}

/// Mostly ordinary values, with zeros, masks, non-finite values and any other bits among them.
pub(crate) fn awkward(rng: &mut Rng) -> f32 {
    let special =
        [0.0, -0.0, 1.0, 1e-45, -1e-40, f32::MAX, f32::MIN, -1e4, f32::INFINITY, f32::NAN];
    match rng.int(0..=19) {
        0 => rng.bits(),
        1..=3 => rng.pick(&special),
        _ => rng.gaussian(),
    }
}

/// Tensors of every kind, on both sides of each length at which the storage changes.
pub(crate) fn tensors() -> impl Strategy<Value = Vec<f32>> {
    let kinds: [fn(&mut Rng) -> f32; 6] = [
        Rng::gaussian,
        awkward,
        |rng| rng.gaussian().max(0.0),
        |rng| rng.gaussian() / rng.uniform(0.001, 1.0),
        |rng| if rng.int(0..=3) == 0 { -65504.0 } else { rng.gaussian() },
        |rng| rng.int(3..=6) as f32,
    ];
    let len = prop_oneof![1..20_usize, 1..5000_usize];
    (0..kinds.len(), len, any::<u64>())
        .prop_map(move |(kind, len, seed)| Rng::new(seed).vec(len, kinds[kind]))
}

/// The real activations of the workspace's samples, by name.
pub(crate) fn real_tensors() -> Vec<(String, Vec<f32>)> {
    let mut tensors = Vec::new();
    for model in ["minilm", "resnet18"] {
        let path = format!("{}/../../samples/{model}.safetensors", env!("CARGO_MANIFEST_DIR"));
        let bytes = std::fs::read(path).unwrap();
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let floats =
            |data: &[u8]| data.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect();
        tensors.extend(file.iter().map(|(name, view)| (name.to_owned(), floats(view.data()))));
    }
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    tensors
}

/// What really quantizing `x` to an `i8` grid and restoring it costs.
pub(crate) fn measure(x: &[f32], range: Range, grid: Grid) -> qstats::Comparison {
    qstats::compare(Cpu::detect(), x, &restore(x, range, grid)).unwrap()
}

pub(crate) fn restore(x: &[f32], range: Range, grid: Grid) -> Vec<f32> {
    let params = qkernels::QuantParams::<i8>::new(range, grid).unwrap();
    let (mut codes, mut restored) = (vec![0; x.len()], vec![0.0; x.len()]);
    qkernels::quantize(Cpu::detect(), x, params, &mut codes).unwrap();
    qkernels::dequantize(Cpu::detect(), &codes, params, &mut restored).unwrap();
    restored
}
