//! The techniques for a layer, each against its plain reference in `f64`.

use std::slice::from_ref;

use qcalib::layer::{
    Hessian, InputScale, Moments, Rotation, Rounded, Rounder, Smoother, Weights, bias_correction,
};
use qcalib::{Axis, Cpu, Error, Grid, Range};
use testkit::{Rng, backends};

/// The result on every back end, which must all agree.
fn everywhere<T: PartialEq + std::fmt::Debug>(run: impl Fn(Cpu) -> T) -> T {
    let first = run(Cpu::detect());
    backends().into_iter().for_each(|cpu| assert_eq!(run(cpu), first, "{cpu:?}"));
    first
}

fn by_output(values: &[f32], outputs: usize) -> Weights<'_> {
    Weights::new(values, Axis::new(1, outputs, values.len() / outputs).unwrap()).unwrap()
}

/// Rows whose neighbouring inputs are much alike, of unequal sizes, around `mean`.
fn correlated(rng: &mut Rng, rows: usize, inputs: usize, mean: f32) -> Vec<f32> {
    let mut walk = 0.0;
    let value = |at: usize| {
        walk = 0.95 * walk + 0.3 * rng.gaussian();
        mean + walk * (1.0 + (at % inputs) as f32 / inputs as f32)
    };
    (0..rows * inputs).map(value).collect()
}

fn hessian_of(cpu: Cpu, x: &[f32], inputs: usize, width: usize) -> Hessian {
    let mut seen = Hessian::in_blocks(inputs, width);
    x.chunks(290 * inputs).for_each(|batch| seen.observe(cpu, batch).unwrap());
    seen
}

fn column(x: &[f32], inputs: usize, at: usize) -> Vec<f64> {
    x.iter().skip(at).step_by(inputs).map(|&x| x.into()).collect()
}

fn mean(x: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = x.len() as f64;
    x.sum::<f64>() / count
}

/// The error of each output in each row.
fn errors(x: &[f32], w: &[f32], restored: &[f32], inputs: usize) -> Vec<f64> {
    let of_row = |x: &[f32]| {
        let dot = |(w, r): (&[f32], &[f32])| {
            (0..inputs).map(|k| f64::from(x[k]) * f64::from(w[k] - r[k])).sum::<f64>()
        };
        w.chunks(inputs).zip(restored.chunks(inputs)).map(dot).collect::<Vec<_>>()
    };
    x.chunks(inputs).flat_map(of_row).collect()
}

fn power(errors: &[f64]) -> f64 {
    mean(errors.iter().map(|error| error * error))
}

#[test]
fn moments_match_plain_sums_in_any_layout() {
    let mut rng = Rng::new(1);
    for (outer, channels, inner) in [(1, 1, 1), (19, 21, 1), (2, 5, 49), (3, 2, 3), (1, 3, 16)] {
        let axis = Axis::new(outer, channels, inner).unwrap();
        let x = rng.vec(2 * axis.elements(), |rng| 3.0 + rng.gaussian());
        let seen = everywhere(|cpu| {
            let mut seen = Moments::new(channels);
            x.chunks(axis.elements()).for_each(|x| seen.observe(cpu, x, axis).unwrap());
            seen
        });
        assert_eq!(seen.count(), 2 * (outer * inner) as u64);
        for channel in 0..channels {
            let own = x.chunks(inner).skip(channel).step_by(channels).flatten();
            let own: Vec<f64> = own.map(|&x| x.into()).collect();
            let extreme = |pick: fn(f64, f64) -> f64| own.iter().copied().reduce(pick).unwrap();
            assert_eq!(seen.min()[channel], extreme(f64::min) as f32);
            assert_eq!(seen.max()[channel], extreme(f64::max) as f32);
            assert_eq!(seen.mean()[channel], mean(own.iter().copied()) as f32);
            assert_eq!(seen.mean_square()[channel], power(&own) as f32);
        }
    }
}

#[test]
fn the_hessian_matches_the_plain_covariance_under_a_large_mean() {
    let inputs = 70;
    let x = correlated(&mut Rng::new(2), 300, inputs, 1000.0);
    let columns: Vec<_> = (0..inputs).map(|at| column(&x, inputs, at)).collect();
    let means: Vec<_> = columns.iter().map(|x| mean(x.iter().copied())).collect();
    for width in [70, 9] {
        let pairs = || (0..inputs).flat_map(|i| (0..inputs).map(move |j| (i, j)));
        let (found_means, found) = everywhere(|cpu| {
            let seen = hessian_of(cpu, &x, inputs, width);
            (seen.mean(), pairs().map(|(i, j)| seen.covariance(i, j)).collect::<Vec<_>>())
        });
        for ((i, j), found) in pairs().zip(found) {
            let products = columns[i].iter().zip(&columns[j]);
            let wanted = mean(products.map(|(a, b)| (a - means[i]) * (b - means[j])));
            assert_eq!(found.is_some(), i / width == j / width);
            // Twelve bits of values whose deviation is up to 2.
            assert!(found.is_none_or(|found| (f64::from(found) - wanted).abs() < 1e-3));
            assert!((f64::from(found_means[i]) - means[i]).abs() < 1e-3);
        }
    }
}

#[test]
fn nearest_agrees_with_choose_params_in_any_layout_and_block() {
    let mut rng = Rng::new(3);
    let grids = [Grid::I8_SYMMETRIC, Grid::U8, Grid::asymmetric(-8, 7).unwrap()];
    for (outer, outputs, inner, block) in [(1, 67, 37, 16), (37, 67, 1, 99), (5, 3, 4, 7)] {
        let (axis, inputs) = (Axis::new(outer, outputs, inner).unwrap(), outer * inner);
        let w = rng.vec(axis.elements(), Rng::gaussian);
        let at = |output: usize, k: usize| (k / inner * outputs + output) * inner + k % inner;
        for grid in grids {
            let (rounder, weights) = (Rounder::new(grid).block(block), Weights::new(&w, axis));
            let rounded: Rounded<i16> =
                everywhere(|cpu| rounder.nearest(cpu, weights.clone().unwrap()).unwrap());
            let (restored, blocks) = (rounded.restore(), inputs.div_ceil(block));
            for (index, &scale) in rounded.scales().iter().enumerate() {
                let first = index % blocks * block;
                let own = (first..inputs.min(first + block)).map(|k| at(index / blocks, k));
                let ends = own.clone().fold((0.0, 0.0), |(a, b), i| (w[i].min(a), w[i].max(b)));
                let wanted = qkernels::choose_params(Range::new(ends.0, ends.1).unwrap(), grid);
                let zero_point = i32::from(rounded.zero_points()[index]);
                assert!((scale / wanted.0 - 1.0).abs() < 1e-6 && zero_point == wanted.1);
                for i in own {
                    let code = (w[i] / scale).round_ties_even() as i32 + zero_point;
                    let code = code.clamp(grid.least(), grid.greatest());
                    assert_eq!(i32::from(rounded.codes()[i]), code);
                    assert_eq!(restored[i], (code - zero_point) as f32 * scale);
                }
            }
        }
    }
}

/// GPTQ as published: invert the Hessian, and eliminate one input at a time.
fn plain_gptq(w: &[f32], x: &[f32], inputs: usize, scales: &[f32], reach: f64) -> Vec<f32> {
    let columns: Vec<_> = (0..inputs).map(|at| column(x, inputs, at)).collect();
    let product = |i: usize, j: usize| mean(columns[i].iter().zip(&columns[j]).map(|(a, b)| a * b));
    let mut order: Vec<usize> = (0..inputs).collect();
    order.sort_by(|&a, &b| product(b, b).total_cmp(&product(a, a)));
    let damping = 0.02 * mean((0..inputs).map(|i| product(i, i)));
    let row = |i| (0..inputs).map(|j| product(i, j) + f64::from(i == j) * damping).collect();
    let mut inverse: Vec<Vec<f64>> = (0..inputs).map(row).collect();
    for pivot in 0..inputs {
        let scale = std::mem::replace(&mut inverse[pivot][pivot], 1.0);
        inverse[pivot].iter_mut().for_each(|x| *x /= scale);
        let source = inverse[pivot].clone();
        for (_, row) in inverse.iter_mut().enumerate().filter(|(i, _)| *i != pivot) {
            let factor = std::mem::take(&mut row[pivot]);
            row.iter_mut().zip(&source).for_each(|(x, y)| *x -= factor * y);
        }
    }
    let mut left: Vec<f64> = w.iter().map(|&w| w.into()).collect();
    let mut restored = vec![0.0; w.len()];
    for k in order {
        let source = inverse[k].clone();
        for (output, left) in left.chunks_mut(inputs).enumerate() {
            let code = (left[k] / f64::from(scales[output])).round().clamp(-reach, reach);
            restored[output * inputs + k] = code as f32 * scales[output];
            let error = (left[k] - code * f64::from(scales[output])) / source[k];
            left.iter_mut().zip(&source).for_each(|(w, h)| *w -= error * h);
        }
        for row in &mut inverse {
            let factor = row[k] / source[k];
            row.iter_mut().zip(&source).for_each(|(x, y)| *x -= factor * y);
        }
    }
    restored
}

#[test]
fn rounding_against_the_hessian_gives_the_codes_of_plain_gptq() {
    let (mut rng, inputs, outputs) = (Rng::new(4), 134, 10);
    let (x, w) = (correlated(&mut rng, 300, inputs, 0.2), rng.vec(outputs * inputs, Rng::gaussian));
    let (rounder, weights) =
        (Rounder::new(Grid::symmetric(-7, 7).unwrap()), by_output(&w, outputs));
    let rounded: Rounded<i8> = everywhere(|cpu| {
        rounder.against(cpu, weights, &[hessian_of(cpu, &x, inputs, inputs)]).unwrap()
    });
    let (ours, plain) = (rounded.restore(), plain_gptq(&w, &x, inputs, rounded.scales(), 7.0));
    // One near tie that falls the other way changes the rest of its output.
    let same = ours.chunks(inputs).zip(plain.chunks(inputs)).filter(|(a, b)| a == b).count();
    assert!(same >= 7, "{same} of {outputs} outputs have the same codes");

    let nearest = rounder.nearest::<i8>(Cpu::detect(), weights).unwrap().restore();
    let [ours, plain, nearest] = [ours, plain, nearest].map(|r| power(&errors(&x, &w, &r, inputs)));
    assert!(ours < 1.05 * plain && ours < nearest / 4.0, "{ours} {plain} {nearest}");
    let predicted = rounded.noise() / outputs as f64;
    assert!(ours < predicted && predicted < 2.0 * ours, "{predicted} {ours}");
}

#[test]
fn pairs_stay_bounded_and_keep_the_eighth_bit() {
    let mut rng = Rng::new(5);
    for (channels, positions) in [(37, 1), (6, 9), (3, 9)] {
        let (inputs, outputs, cpu) = (channels * positions, 40, Cpu::detect());
        let mut w = rng.vec(outputs * inputs, Rng::gaussian);
        w[..20 * inputs].iter_mut().for_each(|w| *w = 1.0 + 0.01 * *w);
        w[20 * inputs] = 1000.0;
        let seen = hessian_of(cpu, &correlated(&mut rng, 300, inputs, 0.0), inputs, inputs);
        let rounder = Rounder::new(Grid::I8_SYMMETRIC).bound_pairs(positions);
        let weights = by_output(&w, outputs);
        let both = [rounder.nearest(cpu, weights), rounder.against(cpu, weights, &[seen])];
        for rounded in both.map(Result::<Rounded<i8>, _>::unwrap) {
            assert!(rounded.codes().iter().any(|&code| code > 120));
            for filter in rounded.codes().chunks(inputs) {
                let read = |at: usize| i32::from(filter[at % channels * positions + at / channels]);
                let read: Vec<i32> = (0..inputs).map(read).collect();
                let padded = read.chunks(channels).flat_map(|position| position.chunks(2));
                assert!(read.chunks(2).chain(padded).all(|p| p.iter().sum::<i32>().abs() <= 128));
            }
        }
    }
}

#[test]
fn the_search_is_never_worse_and_mostly_better() {
    let w = Rng::new(6).vec(20 * 70, Rng::gaussian);
    for grid in [Grid::symmetric(-8, 7), Grid::asymmetric(-8, 7)].map(Result::unwrap) {
        let [plain, searched] = [false, true].map(|search| {
            let rounder = Rounder::new(grid).block(32).search(search);
            let rounded = everywhere(|cpu| rounder.nearest::<i8>(cpu, by_output(&w, 20)).unwrap());
            let errors: Vec<f32> = w.iter().zip(rounded.restore()).map(|(w, r)| w - r).collect();
            let blocks = errors.chunks(70).flat_map(|output| output.chunks(32));
            blocks.map(|block| block.iter().map(|e| e * e).sum()).collect::<Vec<f32>>()
        });
        assert!(searched.iter().zip(&plain).all(|(a, b)| *a <= b * 1.001));
        assert!(searched.iter().sum::<f32>() < 0.9 * plain.iter().sum::<f32>());
    }
}

#[test]
fn bias_correction_cancels_the_mean_error_of_each_group() {
    let (mut rng, inputs) = (Rng::new(7), 9);
    let w = rng.vec(140 * inputs, Rng::gaussian);
    let restored: Vec<f32> = w.iter().map(|w| w.round()).collect();
    let means = rng.vec(2 * inputs, Rng::gaussian);
    let shifts = everywhere(|cpu| bias_correction(cpu, by_output(&w, 140), &restored, &means));
    let half = |group: usize| group * 70 * inputs..(group + 1) * 70 * inputs;
    let wanted = means.chunks(inputs).enumerate();
    let wanted = wanted.flat_map(|(g, mean)| errors(mean, &w[half(g)], &restored[half(g)], inputs));
    let shifts = shifts.unwrap();
    assert_eq!(shifts.len(), 140);
    assert!(shifts.into_iter().zip(wanted).all(|(a, b)| (f64::from(a) - b).abs() < 1e-5));
}

/// The noise over the signal, found by rounding each input row and each output's weights.
fn measured_noise(x: &[f32], w: &[f32], factors: &[f32], per_row: bool) -> f64 {
    let inputs = factors.len();
    let round = |values: &[f32], run: usize, gain: fn(f32) -> f32| {
        let gains = factors.iter().map(|&factor| gain(factor)).cycle();
        let mut scaled: Vec<f32> = values.iter().zip(gains.clone()).map(|(x, g)| x * g).collect();
        for run in scaled.chunks_mut(run) {
            let step = run.iter().fold(0.0, |reach, x| x.abs().max(reach)) / 127.0;
            run.iter_mut().for_each(|x| *x = (*x / step).round() * step);
        }
        scaled.iter().zip(gains).map(|(x, g)| x / g).collect::<Vec<f32>>()
    };
    let rounded_x = round(x, if per_row { inputs } else { x.len() }, f32::recip);
    let (rounded_w, zeros) = (round(w, inputs, |factor| factor), vec![0.0; w.len()]);
    let (wanted, got) =
        (errors(x, w, &zeros, inputs), errors(&rounded_x, &rounded_w, &zeros, inputs));
    mean(wanted.iter().zip(got).map(|(a, b)| (a - b).powi(2))) / power(&wanted)
}

#[test]
fn smoothing_predicts_the_measured_noise_and_lowers_it() {
    // The largest value on a grid has no error, which only a wide layer lets the prediction ignore.
    let (mut rng, inputs, rows) = (Rng::new(8), 384, 100);
    // None is under a quarter of the mean, where the prediction allows for louder data than these.
    let size = |at: usize| if at % 16 == 15 { 40.0 } else { [1.5, 1.0][at % 2] };
    let x: Vec<f32> = (0..rows * inputs)
        .map(|at| size(at) * rng.pick(&[-1.0, 1.0]) * rng.uniform(0.8, 1.0))
        .collect();
    let w = rng.vec(60 * inputs, Rng::gaussian);
    let (grid, mut seen) = (Grid::I8_SYMMETRIC, Moments::new(inputs));
    seen.observe(Cpu::detect(), &x, Axis::new(rows, inputs, 1).unwrap()).unwrap();
    for (scale, per_row) in
        [(InputScale::Fixed(grid, 0.0), false), (InputScale::PerRow(grid, &x), true)]
    {
        let mut smoother = Smoother::new(inputs);
        smoother.add_input(&seen, scale, by_output(&w, 60), 1).unwrap();
        smoother.add_weights(&seen, &Rounder::new(grid), by_output(&w, 60), 1).unwrap();
        let chosen = everywhere(|cpu| smoother.choose(cpu));
        let before = measured_noise(&x, &w, &vec![1.0; inputs], per_row);
        let after = measured_noise(&x, &w, &chosen.factors, per_row);
        // Within 1 dB.
        for ratio in [chosen.noise_before / before, chosen.noise / after] {
            assert!((0.8..1.26).contains(&ratio), "{ratio}");
        }
        assert!(after < before / 1.5, "{before} {after}");
        assert_eq!(smoother.noise(Cpu::detect(), &chosen.factors), Ok(chosen.noise));
    }
}

#[test]
fn doubt_tempers_the_factors_and_a_channel_that_no_factor_helps_is_set_aside() {
    let (mut rng, inputs, cpu) = (Rng::new(10), 96, Cpu::detect());
    let (mut x, mut w) =
        (rng.vec(100 * inputs, Rng::gaussian), rng.vec(200 * inputs, Rng::gaussian));
    x.iter_mut().skip(5).step_by(inputs).for_each(|x| *x *= 30.0);
    let mut seen = Moments::new(inputs);
    seen.observe(cpu, &x, Axis::new(100, inputs, 1).unwrap()).unwrap();
    let smoother = |scale, w: &[f32]| {
        let mut smoother = Smoother::new(inputs);
        smoother.add_input(&seen, scale, by_output(w, 200), 1).unwrap();
        smoother
            .add_weights(&seen, &Rounder::new(Grid::I8_SYMMETRIC), by_output(w, 200), 1)
            .unwrap();
        smoother
    };
    let [trusting, doubting] =
        [0.0, 1.0].map(|doubt| smoother(InputScale::Fixed(Grid::U8, doubt), &w).choose(cpu));
    assert!(trusting.factors[5] > 3.0 && doubting.factors[5] < 1.1);

    w[137 * inputs + 5] = 100.0;
    let smoother = smoother(InputScale::PerRow(Grid::U8, &x), &w);
    let apart = everywhere(|cpu| smoother.set_aside(cpu, &smoother.choose(cpu), 4).unwrap());
    assert!(apart.aside == [5] && apart.noise < smoother.choose(cpu).noise / 10.0);
}

#[test]
fn dead_and_repeated_inputs_and_dead_weights_give_usable_results() {
    let (cpu, inputs) = (Cpu::detect(), 8);
    let mut w = Rng::new(9).vec(3 * inputs, Rng::gaussian);
    w[..inputs].fill(0.0);
    let weights = by_output(&w, 3);
    let repeated: Vec<f32> = (0..300 * inputs).map(|at| (at / inputs) as f32).collect();
    for x in [vec![], vec![0.0; 300 * inputs], vec![5.0; 300 * inputs], repeated] {
        let rounder = Rounder::new(Grid::I8_SYMMETRIC).centred(true).damping(1e-4);
        let seen = hessian_of(cpu, &x, inputs, inputs);
        let rounded = rounder.against::<i8>(cpu, weights, from_ref(&seen)).unwrap();
        assert!(rounded.scales().iter().all(|scale| scale.is_normal()));
        assert!(w.iter().zip(rounded.restore()).all(|(w, r)| (w - r).abs() < 0.05));

        let (mut moments, mut smoother) = (Moments::new(inputs), Smoother::new(inputs));
        moments.observe(cpu, &x, Axis::new(x.len() / inputs, inputs, 1).unwrap()).unwrap();
        smoother.add_input(&moments, InputScale::Fixed(Grid::U8, 0.5), weights, 1).unwrap();
        assert!(smoother.choose(cpu).factors.iter().all(|factor| factor.is_normal()));
    }
    let floored = Rounder::new(Grid::I8_SYMMETRIC).least_scales(vec![0.25, 0.0, 0.5]);
    let scales = floored.nearest::<i8>(cpu, weights).unwrap().scales().to_vec();
    assert!(scales[0] == 0.25 && scales[1] < 0.1 && scales[2] == 0.5);
}

#[test]
fn bad_arguments_are_errors() {
    let (cpu, rounder) = (Cpu::detect(), Rounder::new(Grid::I8_SYMMETRIC));
    let (good, bad) = (by_output(&[1.0; 6], 2), by_output(&[1.0, f32::INFINITY], 1));
    assert!(matches!(rounder.nearest::<i8>(cpu, bad), Err(Error::NonFinite { count: 1, .. })));
    assert!(matches!(rounder.nearest::<u8>(cpu, good), Err(Error::Parameter { .. })));
    for rounder in [
        rounder.clone().bound_pairs(2),
        rounder.clone().damping(f32::NAN),
        Rounder::new(Grid::I8).bound_pairs(1),
    ] {
        assert!(matches!(rounder.nearest::<i8>(cpu, good), Err(Error::Parameter { .. })));
    }
    assert!(matches!(rounder.against::<i8>(cpu, good, &[]), Err(Error::Parameter { .. })));
    let mut seen = Hessian::new(2);
    assert!(matches!(seen.observe(cpu, &[1.0; 3]), Err(Error::Length { .. })));
    assert!(matches!(seen.observe(cpu, &[1.0, f32::NAN]), Err(Error::NonFinite { .. })));
    assert_eq!(seen.rows(), 0);
    assert!(matches!(rounder.against::<i8>(cpu, good, &[seen]), Err(Error::Channels { .. })));
}

#[test]
fn a_rotation_is_its_matrix_and_keeps_every_product() {
    let mut rng = Rng::new(7);
    for (block, outputs) in [(2, 1), (8, 70), (26, 5), (32, 67), (96, 3)] {
        let (rotation, inputs) = (Rotation::new(block).unwrap(), 2 * block);
        let x = rng.vec(inputs, Rng::gaussian);
        let rotated = everywhere(|cpu| rotation.rotate_rows(cpu, &x).unwrap());
        let dot = |a: &[f32], b: &dyn Fn(usize) -> f32| -> f64 {
            a.iter().enumerate().map(|(at, &a)| f64::from(a) * f64::from(b(at))).sum()
        };
        for (at, &value) in rotated.iter().enumerate() {
            let wanted = dot(&x[at / block * block..][..block], &|row| {
                rotation.matrix()[row * block + at % block]
            });
            assert!((f64::from(value) - wanted).abs() < 1e-5, "{block}");
        }
        let reach = (2.0 / block as f32).sqrt() * (1.0 + 1e-6);
        assert!(rotation.matrix().iter().all(|entry| entry.abs() <= reach));

        let w = rng.vec(inputs * outputs, Rng::gaussian);
        for (shape, axis) in [([outputs, inputs], 0), ([inputs, outputs], 1)] {
            let weights = Weights::new(&w, Axis::of(&shape, axis).unwrap()).unwrap();
            let turned = everywhere(|cpu| rotation.rotate_weights(cpu, weights).unwrap());
            for output in 0..outputs {
                let at = |input| {
                    if axis == 0 { output * inputs + input } else { input * outputs + output }
                };
                let (before, after) =
                    (dot(&x, &|input| w[at(input)]), dot(&rotated, &|input| turned[at(input)]));
                assert!((before - after).abs() < 1e-4, "{block} {axis}");
            }
        }
    }
    let (cpu, rotation) = (Cpu::detect(), Rotation::new(4).unwrap());
    assert!(Rotation::new(1).is_err() && rotation.rotate_rows(cpu, &[0.0; 6]).is_err());
    assert!(rotation.rotate_weights(cpu, by_output(&[0.0; 12], 2)).is_err());
}
