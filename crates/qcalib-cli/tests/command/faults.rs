//! Inputs on which calibrators are known to go wrong.

use crate::files::{Array, gaussian};
use crate::workspace::{Workspace, assert_near, number, numbers, range};

const METHODS: [&str; 6] = ["guarded", "lp", "mse", "minmax", "kl", "percentile"];

fn with_x(files: &[(&str, &[f32])]) -> Workspace {
    let work = Workspace::new();
    for (name, values) in files {
        work.save(name, &[("x", &Array::flat(values))]);
    }
    work
}

#[test]
fn a_first_batch_of_zeros_is_only_zeros() {
    let work = with_x(&[("a", &[0.0, 0.0]), ("b", &[1.0, 2.0]), ("ab", &[0.0, 0.0, 1.0, 2.0])]);
    for method in METHODS {
        let [split, whole] =
            ["a b", "ab"].map(|x| work.x(&format!("calibrate {x} --method {method}")));
        assert_eq!(range(&split), range(&whole), "{method}");
    }
}

#[test]
fn zeros_do_not_drag_the_kl_threshold_down() {
    let mut values = Vec::from_iter(gaussian(1, 5000).into_iter().map(f32::abs));
    let work = with_x(&[("dense", &values)]);
    values.resize(100_000, 0.0);
    work.save("sparse", &[("x", &Array::flat(&values))]);
    let [dense, sparse] =
        ["dense", "sparse"].map(|x| work.x(&format!("calibrate {x} --method kl")));
    assert_eq!(sparse["sparsity"], 0.95);
    assert_eq!(sparse["high"], dense["high"]);
}

#[test]
fn masks_are_left_out_of_every_figure_with_a_warning() {
    let mut values = gaussian(2, 8000);
    let work = with_x(&[("clean", &values[2000..])]);
    for mask in [-65504.0, f32::MIN] {
        values[..2000].fill(mask);
        work.save("masked", &[("x", &Array::flat(&values))]);
        for method in METHODS {
            let [clean, masked] =
                ["clean", "masked"].map(|x| work.x(&format!("calibrate {x} --method {method}")));
            assert_eq!((&masked["masked"], &masked["count"]), (&2000.into(), &6000.into()));
            assert_eq!(masked["min"], clean["min"]);
            assert_near(&masked["std"], number(&clean["std"]), 1e-12);
            assert_eq!(range(&masked), range(&clean));
            assert_near(&masked["sqnr"], number(&clean["sqnr"]), 1e-9);
        }
        work.run("calibrate masked").ok().says(&["warning: x: left out 2000 mask values"]);
        for options in ["", "--symmetric", "--method minmax", "--axis 0 --method minmax"] {
            let kept = work.x(&format!("calibrate masked --keep-masks {options}"));
            assert_eq!((number(&kept["min"]), &kept["masked"]), (mask.into(), &0.into()));
        }
    }
}

#[test]
fn an_outlier_is_reported_with_the_cost_of_keeping_and_of_clipping_it() {
    let mut values = gaussian(3, 100_000);
    values.push(100.0);
    let work = with_x(&[("a", &values)]);
    let words = ["1 outlier, up to 100.0", "Keeping outliers gives an SQNR of", "clipping them"];
    work.run("calibrate a --report a.html").ok().says(&words);
    let page = String::from_utf8(work.read("a.html")).unwrap();
    assert!(words.iter().all(|words| page.contains(words)));
}

#[test]
fn non_finite_values_stop_the_job_unless_they_are_to_be_skipped() {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let work = with_x(&[("good", &[1.0, 3.0]), ("worse", &[1.0, bad, 3.0]), ("worst", &[bad])]);
        for command in ["calibrate", "collect -o out"] {
            let run = work.run(&format!("{command} good worse"));
            run.rejects_input(&["worse: tensor x", "non-finite", "--skip-non-finite"]);
        }
        let mut skipped = work.x("calibrate worse --skip-non-finite");
        assert_eq!(skipped["non_finite"], 1);
        (skipped["non_finite"], skipped["warnings"]) = (0.into(), serde_json::json!([]));
        assert_eq!(skipped, work.x("calibrate good"));
        work.run("calibrate worst --skip-non-finite").rejects_input(&["worst", "finite value"]);

        work.run("collect worse -o worse.qcal --skip-non-finite").ok();
        work.run("calibrate worse.qcal").rejects_input(&["worse.qcal: tensor x", "non-finite"]);
        assert_eq!(work.x("calibrate worse.qcal --skip-non-finite")["non_finite"], 1);
        assert_eq!(work.x("calibrate worse --skip-non-finite --axis 0")["count"], 2);
    }
}

#[test]
fn a_tensor_whose_number_of_channels_varies_is_named_and_goes_per_tensor() {
    let work = Workspace::new();
    let steady = Array::shaped(&[1, 2], &[1.0, 2.0]);
    work.save("a", &[("x", &steady), ("y", &steady)]);
    work.save("b", &[("x", &Array::shaped(&[1, 3], &[3.0, 4.0, 5.0])), ("y", &steady)]);
    assert_eq!(work.x("calibrate a b")["count"], 5);
    assert_eq!(numbers(&work.x("calibrate a b --axis 0 --method minmax")["high"]), [5.0]);
    let line = "calibrate a b --axis -1 --method minmax";
    work.run(&format!("{line} --report r"))
        .ok()
        .says(&["warning: x: the extent of axis -1 varies"]);
    let (result, whole) = (work.json(line), work.x("calibrate a b --method minmax"));
    let (x, y) = (&result["tensors"]["x"], &result["tensors"]["y"]);
    assert_eq!((numbers(&x["scale"]), &x["sqnr"]), (numbers(&whole["scale"]), &whole["sqnr"]));
    assert_eq!(numbers(&y["high"]), [1.0, 2.0]);
}

#[test]
fn an_all_zero_tensor_gets_a_usable_scale_and_a_warning() {
    let work = with_x(&[("a", &[0.0, -0.0])]);
    for method in METHODS {
        let x = work.x(&format!("calibrate a --method {method} --report a.html"));
        assert!(number(&x["scale"]) > 0.0 && x["sqnr"].is_null(), "{x}");
        assert!(x["warnings"][0].as_str().unwrap().contains("all zeros"));
    }
}

#[test]
fn dead_channels_and_a_low_sqnr_are_warned_of() {
    let work = Workspace::new();
    work.save("dead", &[("x", &Array::shaped(&[3, 2], &[1.0, 2.0, 0.0, 1e-15, 3.0, 4.0]))]);
    work.run("calibrate dead --axis 0").ok().says(&["1 dead channel of 3", "(1)"]);
    let mut values = gaussian(4, 20_000);
    values[0] = 500.0;
    work.save("spike", &[("x", &Array::flat(&values))]);
    work.run("calibrate spike --method percentile --percentile 99").ok().says(&["too low"]);
}

#[test]
fn the_ends_of_f32_are_ordinary_values() {
    let tiny = f32::from_bits(1);
    for values in [[f32::MIN, f32::MAX], [f32::MAX; 2], [-tiny, tiny], [7.0; 2]] {
        let work = with_x(&[("a", &values)]);
        for options in ["", "--symmetric", "--method kl", "--axis 0"] {
            let x = work.x(&format!("calibrate a --keep-masks --report a.html {options}"));
            assert!(numbers(&x["scale"]).iter().all(|&scale| scale > 0.0), "{x}");
        }
    }
    let work = with_x(&[("a", &[f32::MIN, f32::MAX])]);
    work.run("calibrate a --method minmax").ok().says(&["restores to infinity"]);
}

#[test]
fn an_extreme_scale_is_warned_of() {
    let is_warned = |values: &[f32], options: &str| {
        let run = with_x(&[("a", values)]).run(&format!("calibrate a {options}")).ok();
        run.stderr.contains("is extreme")
    };
    for options in ["", "--axis 0", "--format onnxruntime"] {
        for values in [&[1e9][..], &[-1e9], &[1e-7, -1e-7], &[1e-42]] {
            assert!(is_warned(values, options), "{values:?} {options}");
        }
        for values in [&[0.0][..], &[6e4], &[1e-3, -1e-3]] {
            assert!(!is_warned(values, options), "{values:?} {options}");
        }
    }
}

#[test]
fn scores_that_are_joined_to_boxes_are_warned_of() {
    let is_warned = |values: Vec<f32>| {
        with_x(&[("a", &values)]).run("calibrate a").ok().stderr.contains("x: it joins values")
    };
    let spread = |len: usize, top: f32| (1..=len).map(move |i| i as f32 / len as f32 * top);
    for (scores, side) in [(1, 640.0), (80, 640.0), (1, 320.0), (20, 1280.0)] {
        assert!(is_warned(spread(400, side).chain(spread(100 * scores, 1.0)).collect()));
    }
    let bell = || gaussian(5, 5000).into_iter();
    assert!(!is_warned(spread(5000, 640.0).collect()));
    assert!(!is_warned(bell().map(|x| 100.0 * x.max(0.0)).collect()));
    assert!(!is_warned(bell().map(|x| (2.0 * x).exp()).collect()));
    assert!(!is_warned(bell().map(|x| 1.0 / (1.0 + (-20.0 * x).exp())).collect()));
}
