//! Random nodes draw from their distributions, and the same in every run and either runner.

use qcalib_onnx::{Element, Model, RunOptions, Session, Tensor};
use testkit::onnx::{BOOL, FLOAT, Graph, INT64};

use crate::run::{floats, integers, runners, try_run};

const COUNT: usize = 20_000;

fn values(tensor: &Tensor) -> Vec<f64> {
    match tensor.as_floats() {
        Some(values) => values.iter().map(|&x| x.into()).collect(),
        None => tensor.to_integers().unwrap().iter().map(|&x| x as f64).collect(),
    }
}

/// The graph's `y`, which must not depend on the run, the session, its threads or the runner.
#[track_caller]
fn draws(graph: &Graph, inputs: &[Tensor]) -> Vec<f64> {
    let model = Model::from_bytes(&graph.clone().bytes()).unwrap();
    let by_runner = Vec::from_iter(runners().into_iter().map(|mut options| {
        let session = Session::new(&model, &["y"], &options).unwrap();
        let first = session.run(inputs).unwrap().remove(0);
        assert_eq!(session.run(inputs).unwrap()[0], first);
        options.threads = 3;
        assert_eq!(try_run(graph, inputs, &options).unwrap(), first);
        values(&first)
    }));
    for other in &by_runner[1..] {
        assert!(other.iter().zip(&by_runner[0]).all(|(a, b)| (a - b).abs() < 1e-4));
    }
    by_runner[0].clone()
}

/// Within four standard errors, for terms whose deviation is `deviation`.
#[track_caller]
fn assert_mean(terms: impl Iterator<Item = f64>, expected: f64, deviation: f64) {
    let terms = Vec::from_iter(terms);
    let (count, sum) = (terms.len() as f64, terms.iter().sum::<f64>());
    assert!((sum / count - expected).abs() < 4.0 * deviation / count.sqrt(), "{}", sum / count);
}

fn of_x() -> Graph {
    Graph::new().input("x", FLOAT, "*")
}

#[test]
fn normal_draws_have_their_moments_and_do_not_follow_each_other() {
    let graph = of_x().opset(11).node("RandomNormalLike", "x", "y");
    let x = floats(&[2, COUNT / 2], &[0.0; COUNT]);
    let y = draws(&graph.float("mean", 3.0).float("scale", 2.0), &[x]);
    let standard = Vec::from_iter(y.iter().map(|y| (y - 3.0) / 2.0));
    for (power, moment, variance) in [(1, 0.0, 1f64), (2, 1.0, 2.0), (3, 0.0, 15.0), (4, 3.0, 96.0)]
    {
        assert_mean(standard.iter().map(|z| z.powi(power)), moment, variance.sqrt());
    }
    for lag in [1, 2, 3, 64] {
        assert_mean(standard.iter().zip(&standard[lag..]).map(|(a, b)| a * b), 0.0, 1.0);
    }
}

#[test]
fn uniform_draws_fill_their_range_and_follow_the_seed_or_else_the_name() {
    let uniform = |name| {
        let graph = Graph::new().node("RandomUniform", "", "y").named(name);
        graph.ints("shape", &[COUNT as i64]).float("low", -1.0)
    };
    let [a, b] = ["a", "b"].map(|name| draws(&uniform(name), &[]));
    assert!(a.iter().all(|a| (-1.0..1.0).contains(a)));
    assert_mean(a.iter().map(|&a| f64::from(a < -0.8)), 0.1, 0.3);
    assert_mean(a.iter().zip(&b).map(|(a, b)| a * b), 0.0, 1.0 / 3.0);
    let [a, b] = ["a", "b"].map(|name| {
        try_run(&uniform(name).float("seed", 7.0), &[], &RunOptions::default()).unwrap()
    });
    assert_eq!(a, b);
}

#[test]
fn classes_and_coins_fall_by_their_chances() {
    let logits = floats(&[1, 4], &[0.0, -1e9, 3f32.ln(), -1e9]);
    let multinomial = of_x().node("Multinomial", "x", "y").int("sample_size", COUNT as i64);
    let classes = draws(&multinomial, &[logits]);
    assert!(classes.iter().all(|class| [0.0, 2.0].contains(class)));
    assert_mean(classes.iter().map(|class| class / 2.0), 0.75, 0.44);
    let coins = draws(&of_x().node("Bernoulli", "x", "y"), &[floats(&[COUNT], &[0.2; COUNT])]);
    assert_mean(coins.into_iter(), 0.2, 0.4);
}

#[test]
fn dropout_drops_only_in_training() {
    let graph = of_x().input("on", BOOL, "").floats("ratio", &[], &[0.75]);
    let graph = graph.node("Dropout", "x ratio on", "y");
    let run =
        |on| draws(&graph, &[floats(&[COUNT], &[1.0; COUNT]), integers(Element::Bool, &[], &[on])]);
    assert_eq!(run(0), [1.0; COUNT]);
    let dropped = run(1);
    assert!(dropped.iter().all(|y| [0.0, 4.0].contains(y)));
    assert_mean(dropped.into_iter(), 1.0, 3f64.sqrt());
}

#[test]
fn each_step_of_a_loop_draws_anew_and_nothing_may_be_drawn() {
    let body = Graph::new().input("i", INT64, "").input("go", BOOL, "");
    let body = body.node("Identity", "go", "on").node("RandomUniform", "", "u").ints("shape", &[2]);
    let body = body.output("on", BOOL, "").output("u", FLOAT, "2");
    let graph = Graph::new().integers("n", &[], &[3]).node("Loop", "n _", "y");
    let mut y = draws(&graph.subgraph("body", body), &[]);
    y.sort_by(f64::total_cmp);
    y.dedup();
    assert_eq!(y.len(), 6);
    assert_eq!(
        draws(&of_x().node("RandomNormalLike", "x", "y"), &[floats(&[2, 0], &[])]),
        [0.0; 0]
    );
}
