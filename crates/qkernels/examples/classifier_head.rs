//! The end of an int8 image classifier, checked against its float twin: global average pool, a
//! fully connected layer with per-channel weights, softmax and argmax.

use qkernels::{
    AccRequantizer, Axis, Cpu, Error, Grid, QuantParams, Range, reduce,
    softmax::{self, FloatTable},
};

const IMAGES: usize = 8;
const PIXELS: usize = 49;
const CHANNELS: usize = 64;
const CLASSES: usize = 10;

/// Repeatable values in [0, 1), standing in for trained weights and real features.
fn noise(seed: u32, len: usize) -> Vec<f32> {
    let states = std::iter::successors(Some(seed), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.skip(1).take(len).map(|state| (state >> 8) as f32 / 16_777_216.0).collect()
}

/// `[IMAGES, CHANNELS]` times `[CLASSES, CHANNELS]` transposed.
fn matmul<T, O: std::iter::Sum>(
    rows: &[T],
    weights: &[T],
    product: impl Fn(&T, &T) -> O,
) -> Vec<O> {
    let dot = |row: &[T], class: &[T]| row.iter().zip(class).map(|(x, w)| product(x, w)).sum();
    rows.chunks(CHANNELS)
        .flat_map(|row| weights.chunks(CHANNELS).map(move |class| dot(row, class)))
        .collect()
}

fn params_for(cpu: Cpu, x: &[f32], grid: Grid) -> Result<QuantParams<i8>, Error> {
    let (all, mut low, mut high) = (Axis::of(&[x.len()], 0)?, [0.0], [0.0]);
    reduce::min(cpu, x, all, &mut low)?;
    reduce::max(cpu, x, all, &mut high)?;
    QuantParams::new(Range::new(low[0], high[0])?, grid)
}

fn main() -> Result<(), Error> {
    let cpu = Cpu::detect();
    let weights: Vec<_> = noise(1, CLASSES * CHANNELS).iter().map(|w| w - 0.5).collect();
    // Each image excites the channels that its own class likes.
    let mut features = noise(2, IMAGES * PIXELS * CHANNELS);
    for (i, x) in features.iter_mut().enumerate() {
        *x = (*x + weights[i / (PIXELS * CHANNELS) * CHANNELS + i % CHANNELS] - 0.4).max(0.0);
    }
    let (pixels, classes) =
        (Axis::of(&[IMAGES, PIXELS, CHANNELS], 1)?, Axis::of(&[IMAGES, CLASSES], 1)?);

    // The float twin, which also calibrates the int8 model.
    let mut pooled = vec![0.0; IMAGES * CHANNELS];
    reduce::mean(cpu, &features, pixels, &mut pooled)?;
    let logits = matmul(&pooled, &weights, |x, w| x * w);
    let (mut expected, mut expected_labels) = (vec![0.0; logits.len()], [0u32; IMAGES]);
    softmax::softmax(cpu, &logits, CLASSES, 1.0, &mut expected)?;
    reduce::argmax(cpu, &expected, classes, &mut expected_labels)?;

    // Once, when the model is converted or loaded.
    let feature_params = params_for(cpu, &features, Grid::I8)?;
    let pooled_params = params_for(cpu, &pooled, Grid::I8)?;
    let logit_params = params_for(cpu, &logits, Grid::I8)?;
    let probability_params = QuantParams::<u8>::from_scale(1.0 / 256.0, 0)?;
    let (mut weight_params, mut requantizers) = (Vec::new(), Vec::new());
    for class in weights.chunks(CHANNELS) {
        let params = params_for(cpu, class, Grid::I8_SYMMETRIC)?;
        requantizers.push(AccRequantizer::fixed(
            pooled_params.scale(),
            params.scale(),
            logit_params,
        )?);
        weight_params.push(params);
    }
    let mut q_weights = vec![0; weights.len()];
    qkernels::quantize_per_axis(
        cpu,
        &weights,
        Axis::of(&[CLASSES, CHANNELS], 0)?,
        &weight_params,
        &mut q_weights,
    )?;
    let table = FloatTable::new(logit_params.scale(), 1.0, probability_params)?;

    // For each batch.
    let (mut q_features, mut q_pooled) = (vec![0; features.len()], vec![0; pooled.len()]);
    let (mut q_logits, mut q_probabilities) = (vec![0; logits.len()], vec![0; logits.len()]);
    let mut labels = [0u32; IMAGES];
    qkernels::quantize(cpu, &features, feature_params, &mut q_features)?;
    reduce::mean_rescaled(cpu, &q_features, pixels, feature_params, pooled_params, &mut q_pooled)?;
    let sums = matmul(&q_pooled, &q_weights, |&x, &w| {
        (i32::from(x) - pooled_params.zero_point()) * i32::from(w)
    });
    qkernels::requantize_acc_per_axis(cpu, &sums, classes, &requantizers, &mut q_logits)?;
    softmax::float_table(cpu, &q_logits, CLASSES, &table, &mut q_probabilities)?;
    reduce::argmax(cpu, &q_probabilities, classes, &mut labels)?;

    let mut probabilities = vec![0.0; logits.len()];
    qkernels::dequantize(cpu, &q_probabilities, probability_params, &mut probabilities)?;
    let worst = probabilities.iter().zip(&expected).map(|(p, q)| (p - q).abs()).fold(0.0, f32::max);
    println!(
        "int8 labels {labels:?}, float labels {expected_labels:?}; probabilities differ by at most {worst:.4}"
    );
    assert_eq!(labels, expected_labels);
    assert!(worst < 0.02);
    Ok(())
}

#[test]
fn matches_its_float_twin() -> Result<(), Error> {
    main()
}
