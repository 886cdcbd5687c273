//! Each step, by what it buys on inputs that need it.

use qcalib_plan::Technique::{BiasCorrection, Gptq, Rotation, RowScales, Smoothing};
use qcalib_plan::{Input, Precision, Processor, Reason, Request, Runtime, Split, Target, Timing};
use testkit::Rng;

use crate::chain::{Chain, Layer, feeds, gaussian, only, without};

/// One channel in 32 is fifty times the others.
fn size(channel: usize) -> f32 {
    if channel % 32 == 5 { 50.0 } else { 1.0 }
}

fn with_outlier_channels(inputs: usize, outputs: usize, runs: usize) -> Chain {
    let layer = Layer::random(1, inputs, outputs).with_gains(|input| size(input).recip());
    Chain::new(
        vec![layer],
        feeds(runs, [8, inputs], |rng, _, channel| rng.gaussian() * size(channel)),
    )
}

#[test]
fn smoothing_moves_outlier_channels_into_the_weights() {
    // Their weights are not so small that they would be lifted without data.
    let draw = |rng: &mut Rng, _, channel| rng.gaussian() * size(channel).min(14.0);
    let layer = Layer::random(1, 64, 32).with_gains(|input| size(input).min(8.0).recip());
    let mut chain = Chain::new(vec![layer], feeds(24, [8, 64], draw));
    let (plain, smooth) = (chain.reaches(&only(&[])), chain.reaches(&only(&[Smoothing])));
    assert!(smooth > plain + 6.0, "{plain} {smooth}");
    assert!(chain.plan(&only(&[Smoothing])).smoothing[0] > 0.0);
}

#[test]
fn even_channels_are_neither_smoothed_nor_rotated() {
    let mut chain = Chain::new(vec![Layer::random(1, 128, 256)], feeds(24, [8, 128], gaussian));
    let outcome = chain.plan(&without(&[]));
    assert_eq!((outcome.smoothing[0], outcome.plan.forms[0].rotation()), (0.0, 0));
}

#[test]
fn rotation_spreads_outliers_that_keep_to_no_channel_at_any_width() {
    for (width, outputs) in [(128, 384), (104, 384)] {
        let spiky =
            |rng: &mut Rng, _, _| rng.gaussian() * if rng.int(0..=199) == 0 { 40.0 } else { 1.0 };
        let mut chain =
            Chain::new(vec![Layer::random(1, width, outputs)], feeds(24, [8, width], spiky));
        let (plain, rotated) = (chain.reaches(&only(&[])), chain.reaches(&only(&[Rotation])));
        assert!(rotated > plain + 4.0, "{width}: {plain} {rotated}");
        assert_eq!(width % chain.plan(&only(&[Rotation])).plan.forms[0].rotation(), 0);
    }
}

#[test]
fn without_data_products_are_rotated_and_scale_their_rows() {
    let mut chain = with_outlier_channels(128, 256, 2);
    let form = &chain.plan_on(&without(&[]), &Split::of_made_up(2)).plan.forms[0];
    assert_eq!((form.input, form.rotation(), form.row_zero_point), (Input::PerRow, 32, 128));
    assert!(chain.watched.lock().unwrap().is_empty());

    let form = &chain.plan_on(&without(&[]), &Split::default()).plan.forms[0];
    assert_eq!(
        (form.input, form.weights(), &form.reason),
        (Input::Float, Precision::Int8, &Some(Reason::NoFeeds))
    );
}

#[test]
fn weights_that_would_round_to_zero_are_lifted_without_data() {
    let size = |input: usize| [1e5, 50.0, 1.0, 0.01][input % 4];
    let layer = Layer::random(1, 16, 32).with_gains(|input| 1.0 / size(input));
    let mut chain =
        Chain::new(vec![layer], feeds(2, [8, 16], |rng, _, input| rng.gaussian() * size(input)));
    let plan = chain.plan_on(&without(&[]), &Split::default()).plan;
    assert!(chain.fidelity(&plan, 0..2) > 35.0);
}

#[test]
fn rows_of_unequal_size_get_a_scale_each() {
    let draw = |rng: &mut Rng, row: usize, _| rng.gaussian() * [0.0, 1.0, 1.0, 30.0][row % 4];
    let mut chain = Chain::new(vec![Layer::random(1, 32, 16)], feeds(24, [8, 32], draw));
    assert_eq!(chain.plan(&only(&[RowScales])).plan.forms[0].input, Input::PerRow);
    let for_openvino =
        Request { target: Target::new(Runtime::OpenVino, Processor::Any), ..only(&[RowScales]) };
    assert_eq!(chain.plan(&for_openvino).plan.forms[0].input, Input::Fixed);
}

#[test]
fn gptq_and_bias_correction_pay_on_correlated_inputs_with_a_mean() {
    let draw = |rng: &mut Rng, row: usize, channel: usize| {
        3.0 + ((row * 7 + channel / 12) as f32).sin() + 0.05 * rng.gaussian()
    };
    let mut chain = Chain::new(vec![Layer::random(1, 48, 16)], feeds(16, [32, 48], draw));
    let mut in_int4 =
        |techniques| chain.reaches(&Request { int4_block: Some(16), ..only(techniques) });
    let (nearest, corrected, fitted) =
        (in_int4(&[]), in_int4(&[BiasCorrection]), in_int4(&[Gptq, BiasCorrection]));
    assert!(
        corrected > nearest + 6.0 && fitted > corrected + 6.0,
        "{nearest} {corrected} {fitted}"
    );
}

#[test]
fn nothing_is_fitted_to_the_held_out_runs() {
    let mut chain = with_outlier_channels(64, 32, 24);
    chain.plan(&Request { floor: Some(20.0), ..without(&[]) });
    let held_out = Split::of_feeds(24).held_out;
    let watched = chain.watched.lock().unwrap();
    assert!(
        held_out.len() == 6
            && !watched.is_empty()
            && watched.iter().all(|run| !held_out.contains(run))
    );
}

#[test]
fn few_feeds_do_no_worse_than_none() {
    let relu = Layer { activation: |x| x.max(0.0), ..Layer::random(1, 64, 64) };
    let mut chain = Chain::new(vec![relu, Layer::random(2, 64, 16)], feeds(72, [1, 64], gaussian));
    let mut on_others = |split: Split| {
        let plan = chain.plan_on(&without(&[]), &split).plan;
        chain.fidelity(&plan, 8..72)
    };
    let none = on_others(Split::of_made_up(1));
    for count in [1, 2, 3, 8] {
        let few = on_others(Split::of_feeds(count));
        assert!(few > none - 0.5, "{count} feeds: {few} against {none}");
    }
}

#[test]
fn a_range_from_few_values_leaves_room_for_larger_ones() {
    let heavy_tailed = |rng: &mut Rng, _, _| rng.gaussian() * rng.gaussian();
    let mut chain = Chain::new(vec![Layer::random(1, 16, 16)], feeds(104, [1, 16], heavy_tailed));
    let plan = chain.plan_on(&only(&[]), &Split::of_feeds(4)).plan;
    assert!(plan.forms[0].input == Input::Fixed && chain.fidelity(&plan, 4..104) > 25.0);
}

#[test]
fn an_input_that_is_always_zero_gets_no_fixed_scale() {
    let mut chain = Chain::new(vec![Layer::random(1, 16, 16)], feeds(24, [4, 16], |_, _, _| 0.0));
    assert_eq!(chain.plan(&without(&[])).plan.forms[0].input, Input::PerRow);
    assert_eq!(chain.plan(&only(&[])).plan.forms[0].reason, Some(Reason::Silent));

    let mut chain = Chain::new(vec![Layer::random(1, 16, 16)], feeds(24, [4, 16], gaussian));
    chain.network.sites[0].unknown_range = Some(Reason::IdleInput("state".into()));
    assert_eq!(
        chain.plan(&only(&[])).plan.forms[0].reason,
        Some(Reason::IdleInput("state".into()))
    );
}

#[test]
fn sums_that_could_overflow_stay_in_float() {
    let input = |inputs| {
        let mut chain =
            Chain::new(vec![Layer::random(1, inputs, 1)], feeds(2, [1, inputs], gaussian));
        chain.plan(&only(&[])).plan.forms[0].input
    };
    assert_eq!([input(66_311), input(66_312)], [Input::Fixed, Input::Float]);
}

#[test]
fn only_cpus_that_saturate_bound_pairs() {
    let layer = Layer {
        weights: Rng::new(1).vec(256 * 8, |rng| rng.uniform(0.8, 1.0)),
        outputs: 8,
        activation: |x| x,
    };
    let mut chain = Chain::new(vec![layer], feeds(4, [4, 256], gaussian));
    let [any, vnni] = [Processor::Any, Processor::X86Vnni].map(|processor| {
        let target = Target::new(Runtime::OnnxRuntime, processor);
        let plan = chain.plan(&Request { target, ..only(&[]) }).plan;
        let codes = plan.forms[0].codes.as_ref().unwrap().rounded.codes();
        let pairs = (0..128 * 8).map(|at| {
            i32::from(codes[at / 8 * 16 + at % 8]) + i32::from(codes[at / 8 * 16 + 8 + at % 8])
        });
        pairs.max().unwrap()
    });
    assert!(any <= 128 && vnni > 200, "{any} {vnni}");
}

#[test]
fn a_large_product_is_priced_faster_with_dot_products() {
    let layer = Layer {
        weights: Rng::new(1).vec(512 * 512, |rng| rng.uniform(-1.0, 1.0)),
        outputs: 512,
        activation: |x| x,
    };
    let mut chain = Chain::new(vec![layer], feeds(2, [32, 512], gaussian));
    let any = Target::new(Runtime::OnnxRuntime, Processor::Any);
    let plan = chain.plan(&only(&[])).plan;
    let speed = |target: Target| Timing::new(&chain.network, &target).speed(&plan).unwrap();
    assert!(1.0 < speed(any) && speed(any) < speed(any.with_dot_products().unwrap()));
}

#[test]
fn a_runtime_without_ragged_blocks_gets_shorter_ones_or_eight_bits() {
    let target = Target::new(Runtime::OpenVino, Processor::Any);
    let mut chain = Chain::new(
        vec![Layer::random(1, 80, 75), Layer::random(2, 75, 8)],
        feeds(1, [1, 80], gaussian),
    );
    let forms = chain
        .plan_on(&Request { target, int4_block: Some(32), ..without(&[]) }, &Split::default())
        .plan
        .forms;
    assert_eq!(forms[0].codes.as_ref().unwrap().rounded.block(), 16);
    assert_eq!((forms[1].weights(), &forms[1].reason), (Precision::Int8, &Some(Reason::Ragged)));
}

#[test]
fn weights_that_are_not_finite_are_named() {
    let mut layer = Layer::random(1, 8, 8);
    layer.weights[9] = f32::NAN;
    let mut chain = Chain::new(vec![layer], feeds(4, [1, 8], gaussian));
    let error = qcalib_plan::plan(&mut chain, &without(&[]), &Split::of_feeds(4), &()).unwrap_err();
    assert!(error.to_string().starts_with("the weights of layer 0: holds non-finite"), "{error}");
}
