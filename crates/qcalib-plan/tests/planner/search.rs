//! Weighing the layers, and the search for a floor.

use std::sync::atomic::Ordering;

use qcalib_plan::{Input, Precision, Reason, Request, Split};

use crate::chain::{Chain, Layer, feeds, gaussian, only, without};

/// Layers of 16 by 16. The input of the one at `culprit` has a large offset, which its weights
/// cancel: any scale loses there.
fn with_a_culprit(layers: usize, culprit: usize) -> Chain {
    let layer = |index: usize| {
        // Near the identity, so that a long chain neither grows nor dies.
        let mut layer = Layer::random(index as u64, 16, 16).with_gains(|_| 0.05);
        (0..16).for_each(|at| layer.weights[at * 17] += 1.0);
        if index + 1 == culprit {
            layer.activation = |x| x + 100.0;
        } else if index == culprit {
            (0..8 * 16).for_each(|at| layer.weights[8 * 16 + at] = -layer.weights[at]);
        }
        layer
    };
    Chain::new((0..layers).map(layer).collect(), feeds(8, [32, 16], gaussian))
}

fn with_floor(floor: f64) -> Request {
    Request { floor: Some(floor), ..only(&[]) }
}

#[test]
fn the_search_moves_the_layer_that_does_the_harm_and_no_other() {
    let mut chain = with_a_culprit(5, 2);
    assert!(chain.reaches(&only(&[])) < 22.0);
    let outcome = chain.plan(&with_floor(27.0));
    assert!(outcome.fidelity.unwrap() >= 27.0);
    let inputs = outcome.plan.inputs();
    assert_eq!(inputs, [Input::Fixed, Input::Fixed, Input::Float, Input::Fixed, Input::Fixed]);

    let effects = Vec::from_iter(outcome.effects(0.0).into_iter().flatten());
    assert!(effects.iter().all(|effect| effect.is_measured));
    assert!([0, 3, 4].iter().all(|&other| effects[other].fidelity > effects[2].fidelity + 10.0));
}

#[test]
fn a_floor_that_is_met_moves_nothing_and_one_out_of_reach_leaves_something_quantized() {
    let mut chain = with_a_culprit(3, 9);
    assert!(chain.plan(&with_floor(20.0)).plan.forms.iter().all(|form| form.reason.is_none()));
    let outcome = chain.plan(&with_floor(90.0));
    assert!((40.0..90.0).contains(&outcome.fidelity.unwrap()));
    assert_eq!(outcome.plan.forms.iter().filter(|form| form.codes.is_some()).count(), 1);
}

#[test]
fn a_head_that_holds_most_of_the_weights_may_go_to_float() {
    let body = Layer { activation: |x| x + 100.0, ..Layer::random(1, 16, 16) };
    // Each output's weights sum to 0, as codes do not.
    let mut head = Layer::random(2, 16, 64);
    for output in 0..64 {
        let mean = (0..16).map(|input| head.weights[input * 64 + output]).sum::<f32>() / 16.0;
        (0..16).for_each(|input| head.weights[input * 64 + output] -= mean);
    }
    let mut chain = Chain::new(vec![body, head], feeds(2, [32, 16], gaussian));
    let forms = chain
        .plan_on(&Request { floor: Some(20.0), ..without(&[]) }, &Split::of_made_up(2))
        .plan
        .forms;
    assert_eq!([forms[0].weights(), forms[1].weights()], [Precision::Int8, Precision::Float]);
    assert_eq!(forms[1].reason, Some(Reason::Floor));
}

#[test]
fn a_floor_raises_four_bits_to_eight() {
    let mut chain = with_a_culprit(3, 9);
    let outcome = chain.plan(&Request { int4_block: Some(16), ..with_floor(33.0) });
    assert!(outcome.fidelity.unwrap() >= 33.0);
    assert!(outcome.plan.forms.iter().all(|form| form.weights() == Precision::Int8));
}

#[test]
fn the_probes_do_not_grow_with_the_layers_and_still_find_the_culprit() {
    let mut chain = with_a_culprit(160, 101);
    let outcome = chain.plan_on(
        &Request { explain: true, ..only(&[]) },
        &Split { fitting: vec![1, 2], held_out: vec![0], is_made_up: false },
    );
    assert!(chain.plans_run.load(Ordering::Relaxed) < 50);
    let effects = Vec::from_iter(outcome.effects(0.0).into_iter().flatten());
    let worst = (0..160).min_by(|&a, &b| effects[a].fidelity.total_cmp(&effects[b].fidelity));
    assert!(worst == Some(101) && effects[101].is_measured);
    assert!(outcome.curve.measured.len() > 1 && outcome.curve.predicted.len() > 160);
}
