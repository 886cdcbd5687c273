//! Rounding against a Hessian, onto levels and steps that the caller chose.

use qcalib::layer::{Compensation, Damping, Hessian, Lattice, Weights, output_noise};
use qcalib::{Axis, Cpu, Error, Levels, Step};
use testkit::Rng;

/// More than two panels of each, and no whole number of them.
const INPUTS: usize = 160;
const OUTPUTS: usize = 70;
const GROUP: usize = 32;
const INT4: Levels = Levels::Integers { least: -8, greatest: 7 };

/// Rows whose inputs mostly follow a few causes.
fn rows(seed: u64, count: usize) -> Vec<f32> {
    let mut rng = Rng::new(seed);
    let row = |_| {
        let causes = rng.vec(7, Rng::gaussian);
        Vec::from_iter((0..INPUTS).map(|input| causes[input % 7] + 0.2 * rng.gaussian()))
    };
    (0..count).flat_map(row).collect()
}

fn hessian(cpu: Cpu) -> Hessian {
    let mut hessian = Hessian::new(INPUTS);
    hessian.observe(cpu, &rows(1, 400)).unwrap();
    hessian
}

fn damped(own: f32) -> Damping {
    Damping { own, median: 0.01 }
}

fn matrix(values: &[f32]) -> Weights<'_> {
    Weights::new(values, Axis::new(1, values.len() / INPUTS, INPUTS).unwrap()).unwrap()
}

/// On rows that the Hessian has not seen.
fn noise(weights: &[f32], rounded: &[f32]) -> f64 {
    let errors = Vec::from_iter(weights.iter().zip(rounded).map(|(w, rounded)| w - rounded));
    output_noise(Cpu::detect(), matrix(&errors), matrix(&rows(2, 100))).unwrap()
}

#[test]
fn output_noise_is_the_sum_of_the_squared_outputs() {
    let (errors, x) = (Rng::new(3).vec(OUTPUTS * INPUTS, Rng::gaussian), rows(2, 100));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let of_row = |row| errors.chunks(INPUTS).map(|output| dot(output, row).powi(2)).sum::<f64>();
    let want: f64 = x.chunks(INPUTS).map(of_row).sum();
    assert!((noise(&errors, &[0.0; OUTPUTS * INPUTS]) / want - 1.0).abs() < 1e-3);
}

#[test]
fn every_kind_of_level_gains_on_rows_that_were_not_seen() {
    let (cpu, weights) = (Cpu::detect(), Rng::new(4).vec(OUTPUTS * INPUTS, Rng::gaussian));
    let hessian = hessian(cpu);
    let is_int4 = |level: f32| level.fract() == 0.0 && (-8.0..=7.0).contains(&level);
    let is_iq4 =
        |level: f32| level.fract() == 0.0 && (-127.0..=113.0).contains(&level) && level != 0.0;
    let is_e4m3 = |level: f32| level.to_bits() << 12 == 0 && (level * 512.0).fract() == 0.0;
    let cases: [(_, _, _, &dyn Fn(f32) -> bool); 3] = [
        (INT4, -0.5, 0.25, &is_int4),
        (Levels::Iq4, 1.0 / 32.0, 0.0, &is_iq4),
        (Levels::E4m3, 1.0 / 64.0, 0.0, &is_e4m3),
    ];
    for (levels, scale, offset, is_level) in cases {
        let steps = &[Step { scale, offset }; OUTPUTS * INPUTS / GROUP];
        let [nearest, compensated] = [f32::INFINITY, 0.05].map(|damping| {
            let compensation = Compensation::new(cpu, &hessian, damped(damping)).unwrap();
            compensation.round(cpu, &weights, Lattice { levels, group: GROUP, steps }).unwrap()
        });
        assert!(compensated.iter().all(|value| is_level((value + offset) / scale)), "{levels:?}");
        assert!(noise(&weights, &compensated) < 0.3 * noise(&weights, &nearest), "{levels:?}");
        let pairs = weights.iter().zip(nearest.iter().zip(&compensated));
        assert!(pairs.into_iter().all(|(w, (a, b))| (w - a).abs() <= (w - b).abs()), "{levels:?}");
    }
}

#[test]
fn rescaled_weights_get_the_codes_of_the_originals() {
    let (cpu, weights) = (Cpu::detect(), Rng::new(5).vec(3 * INPUTS, Rng::gaussian));
    let factors = Vec::from_iter((0..INPUTS).map(|input| (1 << (input / GROUP)) as f32));
    let scaled =
        |x: &[f32]| Vec::from_iter(x.iter().zip(factors.iter().cycle()).map(|(x, by)| x * by));
    let round = |compensation: &Compensation, weights: &[f32], scales: &[f32]| {
        let steps =
            &Vec::from_iter(scales.iter().step_by(GROUP).map(|&scale| Step { scale, offset: 0.0 }));
        compensation.round(cpu, weights, Lattice { levels: INT4, group: GROUP, steps }).unwrap()
    };
    let mut compensation = Compensation::new(cpu, &hessian(cpu), damped(0.1)).unwrap();
    let (scales, importance) = ([0.5; 3 * INPUTS], compensation.importance());
    let want = scaled(&round(&compensation, &weights, &scales));
    compensation.rescale(&factors).unwrap();
    assert_eq!(round(&compensation, &scaled(&weights), &scaled(&scales)), want);
    assert_eq!(scaled(&scaled(&compensation.importance())), importance);
}

#[test]
fn neither_back_end_nor_threads_change_a_bit() {
    let weights = Rng::new(6).vec(OUTPUTS * INPUTS, Rng::gaussian);
    let steps = &[Step { scale: 0.37, offset: 0.1 }; OUTPUTS * INPUTS / GROUP];
    let round = |cpu| {
        let compensation = Compensation::new(cpu, &hessian(cpu), damped(0.1)).unwrap();
        compensation.round(cpu, &weights, Lattice { levels: INT4, group: GROUP, steps }).unwrap()
    };
    let want = round(Cpu::detect());
    assert!(testkit::backends().into_iter().all(|cpu| round(cpu) == want));
    #[cfg(feature = "rayon")]
    assert!(round(Cpu::detect().parallel()) == want);
}

#[test]
fn dead_inputs_and_bad_arguments() {
    let (cpu, mut silent) = (Cpu::detect(), Hessian::new(2));
    silent.observe(cpu, &[0.0; 600]).unwrap();
    let mut compensation = Compensation::new(cpu, &silent, damped(0.1)).unwrap();
    let lattice = Lattice { levels: INT4, group: 2, steps: &[Step { scale: 1.0, offset: 0.0 }] };
    assert_eq!(compensation.round(cpu, &[0.4, 0.6], lattice).unwrap(), [0.0, 1.0]);
    assert!(matches!(compensation.round(cpu, &[0.0; 4], lattice), Err(Error::Length { .. })));
    assert!(matches!(compensation.rescale(&[1.0, 0.0]), Err(Error::Parameter { .. })));
    assert!(matches!(
        Compensation::new(cpu, &silent, damped(f32::NAN)),
        Err(Error::Parameter { .. })
    ));
}
