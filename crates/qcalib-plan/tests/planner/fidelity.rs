//! What plain SQNR hides, and fidelity does not.

use qcalib::Cpu;
use qcalib_plan::fidelity::{Agreement, Closeness, Lens, Scores, View};
use testkit::Rng;

/// Of `wanted(rng, index)` against the same with noise of this size.
fn noisy(shape: &[usize], noise: f32, wanted: impl Fn(&mut Rng, usize) -> f32) -> Agreement {
    let mut rng = Rng::new(0);
    let wanted = Vec::from_iter((0..shape.iter().product()).map(|at| wanted(&mut rng, at)));
    let got = Vec::from_iter(wanted.iter().map(|x| x + noise * rng.gaussian()));
    compare(shape, &wanted, &got)
}

fn compare(shape: &[usize], wanted: &[f32], got: &[f32]) -> Agreement {
    let wanted = View { shape, values: wanted };
    Lens::of(&[wanted]).compare(Cpu::detect(), wanted, View { shape, values: got })
}

/// The fidelity is 20 dB, in this part, though the plain figure is far higher.
#[track_caller]
fn assert_hidden(agreement: &Agreement, part: &str) {
    let fidelity = agreement.fidelity();
    assert!(
        (fidelity.decibels - 20.0).abs() < 1.0 && agreement.sqnr().unwrap() > 35.0,
        "{fidelity:?}"
    );
    assert!(fidelity.part.as_ref().unwrap().contains(part), "{fidelity:?}");
}

#[test]
fn an_offset_is_no_signal() {
    assert_hidden(&noisy(&[16, 64], 0.1, |rng, _| rng.gaussian() - 70.0), "each row's mean");
    assert_hidden(&noisy(&[1024, 1], 0.1, |rng, _| rng.gaussian() + 1000.0), "less its mean");
    // Scores along axis 1, whose offset changes from pixel to pixel.
    assert_hidden(
        &noisy(&[1, 16, 8, 8], 0.1, |rng, at| rng.gaussian() + 20.0 * (4 + at % 8) as f32),
        "axis 1",
    );
}

#[test]
fn banned_entries_are_no_signal_wherever_they_are() {
    for ban in [-1e4, -1e9, f32::MIN] {
        let agreement =
            noisy(&[16, 64], 0.1, |rng, at| if at % 7 == 0 { ban } else { rng.gaussian() });
        assert_hidden(&agreement, "");
    }
}

#[test]
fn a_banned_entry_that_comes_back_is_noise() {
    assert!(compare(&[1, 3], &[-1e9, 1.0, 2.0], &[5.0, 1.0, 2.0]).fidelity().decibels < 1.0);
}

#[test]
fn scores_beside_boxes_count_along_either_axis_and_in_any_order() {
    let value = |rng: &mut Rng, is_box: bool| rng.gaussian() * if is_box { 300.0 } else { 1.0 };
    assert_hidden(
        &noisy(&[1, 128, 12], 0.1, |rng, at| value(rng, at % 12 < 4)),
        "channels 4 to 11",
    );
    assert_hidden(
        &noisy(&[1, 12, 128], 0.1, |rng, at| value(rng, at / 128 < 4)),
        "channels 4 to 11",
    );
    assert_hidden(&noisy(&[256, 15], 0.1, |rng, at| value(rng, at % 5 < 4)), "3 channels");
}

#[test]
fn small_probabilities_and_channels_that_a_relu_shuts_are_no_group() {
    let rare = noisy(&[256, 8], 1e-3, |rng, at| {
        rng.uniform(0.0, 1.0) * if at % 8 < 4 { 1.0 } else { 1e-4 }
    });
    let shut = noisy(&[256, 8], 1e-2, |rng, at| {
        (rng.gaussian() - if at % 8 < 6 { -1.0 } else { 2.3 }).max(0.0)
    });
    assert!(rare.fidelity().decibels > 35.0 && shut.fidelity().decibels > 35.0);
}

#[test]
fn fidelity_is_never_above_the_plain_figure() {
    // An error that a whole row shares leaves no trace once the row is centred.
    let agreement = compare(&[1, 4], &[1.0, 2.0, 3.0, 4.0], &[2.0, 3.0, 4.0, 5.0]);
    assert_eq!(
        (Some(agreement.fidelity().decibels), agreement.fidelity().part),
        (agreement.sqnr(), None)
    );
    assert!((agreement.sqnr().unwrap() - 10.0 * 7.5_f64.log10()).abs() < 1e-9);
}

#[test]
fn what_cannot_be_measured_meets_no_floor() {
    let fidelity = |wanted: &[f32], got: &[f32]| {
        Closeness(vec![compare(&[wanted.len()], wanted, got)]).fidelity()
    };
    assert_eq!(
        fidelity(&[1.0, f32::NEG_INFINITY, f32::NAN], &[1.0, f32::NEG_INFINITY, f32::NAN]),
        f64::INFINITY
    );
    for (wanted, got) in [
        (&[1.0, 2.0][..], &[1.0, f32::NAN][..]),
        (&[f32::NAN], &[f32::NAN]),
        (&[0.0], &[1.0]),
        (&[], &[]),
    ] {
        assert_eq!(fidelity(wanted, got), f64::NEG_INFINITY, "{wanted:?} {got:?}");
    }
    assert_eq!(
        Closeness(vec![compare(&[1], &[1.0], &[1.0]), Agreement::reshaped()]).fidelity(),
        f64::NEG_INFINITY
    );
}

#[test]
fn scores_count_their_tops_and_their_divergence() {
    let (wanted, got) = ([0.0, 3_f32.ln(), 0.0, 1.0], [3_f32.ln(), 0.0, 5.0, 6.0]);
    let view = |values| View { shape: &[2, 2], values };
    let scores = Scores::of_logits(Cpu::detect(), view(&wanted), view(&got));
    assert_eq!(scores.top1(), Some(0.5));
    assert!((scores.divergence().unwrap() - 0.25 * 3_f64.ln()).abs() < 1e-5);
}
