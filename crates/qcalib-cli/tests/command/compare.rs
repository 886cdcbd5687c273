//! `compare`: its figures, its order, and what it cannot pair.

use crate::files::{Array, gaussian};
use crate::workspace::{Workspace, assert_near, names, number, sqnr};

#[test]
fn figures_cover_all_batches_and_the_worst_tensor_comes_first() {
    let (work, a) = (Workspace::new(), gaussian(1, 3000));
    let b = Vec::from_iter(a.iter().map(|x| ((x * 8.0).round() / 8.0).clamp(-2.0, 2.0)));
    for (index, (a, b)) in a.chunks(250).zip(b.chunks(250)).enumerate() {
        let (a, b) = (Array::flat(a), Array::flat(b));
        work.save(&format!("float/f{index}.safetensors"), &[("same", &a), ("x", &a)]);
        work.save(&format!("int8/q{index:02}.safetensors"), &[("same", &a), ("x", &b)]);
    }
    let result = work.json("compare float int8");
    let (x, same) = (&result["tensors"]["x"], &result["tensors"]["same"]);
    let mean = |f: fn(f64, f64) -> f64| {
        a.iter().zip(&b).map(|(&a, &b)| f(a.into(), b.into())).sum::<f64>() / 3000.0
    };
    assert_near(&x["sqnr"], sqnr(&a, &b), 1e-9);
    assert_near(&x["mse"], mean(|a, b| (a - b).powi(2)), 1e-12);
    let norms = (mean(|a, _| a * a) * mean(|_, b| b * b)).sqrt();
    assert_near(&x["cosine"], mean(|a, b| a * b) / norms, 1e-12);
    assert_near(&x["clip_rate"], mean(|a, _| f64::from(a.abs() > 2.0)), 1e-15);
    assert!(number(&x["kld"]) > 0.01 && number(&same["kld"]).abs() < 1e-12);
    assert!(same["sqnr"].is_null());

    let table = work.run("compare float int8").ok().stdout;
    assert!(table.find("\nx ").unwrap() < table.find("\nsame ").unwrap());
    assert_eq!(work.json("compare float int8 --threads 1"), result);
}

#[test]
fn names_shapes_and_batches_that_do_not_match_are_listed() {
    let (work, x) = (Workspace::new(), Array::gaussian(1, &[2, 3]));
    let turned = Array::gaussian(1, &[3, 2]);
    work.save("a/0.safetensors", &[("x", &x), ("left", &x), ("turned", &x), ("gap", &x)]);
    work.save("b/0.safetensors", &[("x", &x), ("right", &x), ("turned", &turned), ("gap", &x)]);
    work.save("a/1.safetensors", &[("gap", &x), ("more", &x)]);
    work.save("a/2.safetensors", &[("more", &x)]);
    work.save("b/2.safetensors", &[("gap", &x), ("more", &x)]);
    let result = work.json("compare a b");
    assert_eq!(names(&result["tensors"]), ["x"]);
    assert_eq!(names(&result["unmatched"]), ["gap", "left", "more", "right", "turned"]);
    let table = work.run("compare a b").ok().stdout;
    for line in ["left is only in a", "right is only in b", "[2, 3] against [3, 2]", "2 against 1"]
    {
        assert!(table.contains(line), "{table}");
    }
    work.run("compare a b --exclude x").rejects_input(&["no tensor to compare", "turned"]);
}

#[test]
fn two_lone_arrays_are_one_tensor() {
    let work = Workspace::new();
    work.write("x.npy", Array::flat(&[1.0, 2.0]).npy())
        .write("y.npy", Array::flat(&[1.0, 4.0]).npy());
    assert_eq!(work.x("compare x.npy y.npy")["mse"], 2.0);
}

#[test]
fn masks_and_skipped_values_leave_both_sides() {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::flat(&[1.0, 2.0, -1e9, 3.0, f32::NAN]))]);
    work.save("b", &[("x", &Array::flat(&[1.0, 4.0, -5.0, f32::INFINITY, 0.0]))]);
    work.run("compare a b").rejects_input(&["a: tensor x", "non-finite"]);
    let x = work.x("compare a b --skip-non-finite");
    assert_eq!(
        ["count", "masked", "non_finite", "mse"].map(|f| number(&x[f])),
        [2.0, 1.0, 2.0, 2.0]
    );
    assert_eq!(work.x("compare a b --skip-non-finite --keep-masks")["count"], 3);
}

#[test]
fn values_that_are_not_finite_on_one_side_rank_worst() {
    let (work, x) = (Workspace::new(), gaussian(1, 100));
    let spoiled = |count: usize, bad: f32| Array::flat(&[&vec![bad; count], &x[count..]].concat());
    let (clean, noise) = (Array::flat(&x), Array::gaussian(2, &[100]));
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let (most, all) = (spoiled(99, bad), spoiled(100, bad));
        work.save("a", &[("alike", &most), ("noisy", &clean), ("x", &clean), ("y", &clean)]);
        work.save("b", &[("alike", &most), ("noisy", &noise), ("x", &most), ("y", &all)]);
        for line in ["compare a b --skip-non-finite", "compare b a --skip-non-finite"] {
            let run = work.run(line).ok().says(&["x: 99 of 100 values", "y: 100 of 100 values"]);
            let rows = run.stdout.lines().skip(1).map_while(|row| row.split_whitespace().next());
            assert_eq!(Vec::from_iter(rows), ["y", "x", "noisy", "alike"]);
            assert!(run.stdout.contains("99 non-finite"), "{}", run.stdout);
            let x = work.x(line);
            assert_eq!(x["broken"], 99);
            assert_near(&x["sqnr"], -10.0 * 0.99_f64.log10(), 1e-12);
        }
    }
}

#[test]
fn disjoint_values_diverge_more_than_overlapping_ones() {
    let work = Workspace::new();
    for (name, values) in [("a", [0.0; 3]), ("apart", [1.0; 3]), ("near", [0.0, 1.0, 1.0])] {
        work.save(name, &[("x", &Array::flat(&values))]);
    }
    let kld = |other| number(&work.x(&format!("compare a {other}"))["kld"]);
    assert!(kld("apart") > kld("near"));
}
