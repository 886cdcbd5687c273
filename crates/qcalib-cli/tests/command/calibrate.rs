//! `calibrate`: its figures, and what they must not depend on.

use serde_json::{Value, json};
use zip::CompressionMethod::Stored;

use crate::files::{Array, gaussian, zip};
use crate::workspace::{Workspace, assert_near, names, number, numbers, range, sqnr};

/// Quantizes and restores with the record's parameters, in plain arithmetic.
fn check_cost(
    record: &Value,
    values: &[f32],
    channel_of: impl Fn(usize) -> usize,
    codes: [f32; 2],
) {
    let (scales, zero_points) = (numbers(&record["scale"]), numbers(&record["zero_point"]));
    let (lows, highs) = (numbers(&record["low"]), numbers(&record["high"]));
    let mut clipped = 0.0;
    let restored = Vec::from_iter(values.iter().enumerate().map(|(index, x)| {
        let channel = channel_of(index);
        let (scale, zero) = (scales[channel] as f32, zero_points[channel] as f32);
        let code = (x / scale).round() + zero;
        let is_in_range = lows[channel] <= f64::from(*x) && f64::from(*x) <= highs[channel];
        clipped += f64::from(!is_in_range && !(codes[0]..=codes[1]).contains(&code));
        scale * (code.clamp(codes[0], codes[1]) - zero)
    }));
    assert_near(&record["sqnr"], sqnr(values, &restored), 1e-8);
    assert_near(&record["clip_rate"], clipped / values.len() as f64, 1e-15);
}

#[test]
fn figures_agree_with_plain_arithmetic_on_every_grid() {
    let values = Vec::from_iter(gaussian(1, 6000).iter().map(|x| (x + 1.0).max(0.0) * x));
    let work = Workspace::new();
    work.save("a", &[("x", &Array::shaped(&[20, 3, 100], &values))]);
    let grids = [
        ("", [-128.0, 127.0]),
        ("--symmetric", [-127.0, 127.0]),
        ("--type u8", [0.0, 255.0]),
        ("--reduce-range", [-64.0, 64.0]),
    ];
    for (options, codes) in grids {
        let of = |axis: &str| work.x(&format!("calibrate a {options} {axis}"));
        check_cost(&of(""), &values, |_| 0, codes);
        check_cost(&of("--axis 0"), &values, |index| index / 300, codes);
        check_cost(&of("--axis 1"), &values, |index| index / 100 % 3, codes);
        check_cost(&of("--axis -1"), &values, |index| index % 100, codes);
    }

    let x = work.x("calibrate a --symmetric");
    let mean = |f: &dyn Fn(f64) -> f64| values.iter().map(|&x| f(x.into())).sum::<f64>() / 6000.0;
    let centre = mean(&|x| x);
    assert_near(&x["mean"], centre, 1e-12);
    assert_near(&x["std"], mean(&|x| (x - centre).powi(2)).sqrt(), 1e-12);
    assert_near(&x["sparsity"], mean(&|x| f64::from(x == 0.0)), 1e-15);
    assert_near(&x["max"], values.iter().copied().fold(0.0, f32::max).into(), 0.0);
    assert_eq!(number(&x["low"]), -number(&x["high"]));
}

#[test]
fn the_clip_rate_beside_masks_is_that_of_the_kept_values() {
    let work = Workspace::new();
    // The minimum is at the near end of its bin, and two codes from the far end.
    let kept = [-8192.5, -6000.0, -4000.0, -1000.0];
    work.save("a", &[("x", &Array::flat(&[&kept[..], &[-1e9]].concat()))]);
    check_cost(&work.x("calibrate a --method minmax"), &kept, |_| 0, [-128.0, 127.0]);
}

#[test]
fn rounding_is_not_clipping() {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::shaped(&[1, 2], &[-1.0, 2.5]))]).run("collect a -o a.qcal").ok();
    for options in ["a", "a.qcal", "a --axis 0", "a --symmetric", "a --type u8 --reduce-range"] {
        assert_eq!(work.x(&format!("calibrate {options} --method minmax"))["clip_rate"], 0.0);
    }
}

#[test]
fn json_has_the_documented_fields() {
    let work = Workspace::new();
    let mut result = work.write("x.npy", Array::gaussian(2, &[9]).npy()).json("calibrate x.npy");
    let fields = "clip_rate cosine count high low masked max mean measured min non_finite scale \
                  sparsity sqnr std warnings zero_point";
    assert_eq!(names(&result["tensors"].take()["x"]).join(" "), fields);
    let backend = qcalib::Cpu::detect().backend().to_string();
    let expected = json!({"version": 1, "method": "guarded",
        "power": null, "percentile": null, "type": "i8", "symmetric": false, "reduce_range": false,
        "axis": null, "backend": backend, "tensors": null, "skipped": {}});
    assert_eq!(result, expected);
    for (options, expected) in [
        ("--method guarded", json!(["guarded", null, null])),
        ("--method lp", json!(["lp", 2.4, null])),
        ("--power 3", json!(["lp", 3.0, null])),
        ("--method percentile", json!(["percentile", null, 99.999])),
        ("--percentile 99", json!(["percentile", null, 99.0])),
    ] {
        let result = work.json(&format!("calibrate x.npy {options}"));
        let fields = ["method", "power", "percentile"].map(|field| &result[field]);
        assert_eq!(json!(fields), expected);
    }
    for options in ["", "--symmetric", "--type u8"] {
        assert_eq!(
            work.json(&format!("calibrate x.npy --reduce-range {options}"))["reduce_range"],
            true
        );
    }
}

#[test]
fn ranges_depend_on_neither_back_end_nor_batches() {
    let (work, values) = (Workspace::new(), gaussian(3, 9000));
    work.save("whole", &[("x", &Array::flat(&values))]);
    for (index, part) in values.chunks(1777).enumerate() {
        work.write(&format!("parts/{index}/x.npy"), Array::flat(part).npy());
    }
    for method in ["guarded", "kl", "percentile"] {
        let expected = work.x(&format!("calibrate whole --method {method}"));
        for cpu in testkit::backends() {
            let parts = "parts/3 parts/0 parts/5 parts/1 parts/4 parts/2";
            let line = format!("calibrate {parts} --method {method} --backend {}", cpu.backend());
            assert_eq!(range(&work.x(&line)), range(&expected), "{line}");
        }
    }
}

#[test]
fn a_tensor_of_many_blocks_gives_the_same_figures_for_any_threads_and_format() {
    let (rows, row) = (1100, gaussian(4, 4000));
    let values = Vec::from_iter((1..=rows).flat_map(|r| row.iter().map(move |x| x * r as f32)));
    let (work, x) = (Workspace::new(), Array::shaped(&[rows, row.len()], &values));
    work.save("a", &[("x", &x)]).write("b", zip(Stored, &[("x.npy", &x.npy())]));
    let expected = work.x("calibrate a --threads 1");
    assert_eq!(work.x("calibrate a --threads 3"), expected);
    assert_eq!(work.x("calibrate b --threads 2"), expected);

    let top = row.iter().copied().fold(0.0, f32::max);
    let tops = Vec::from_iter((1..=rows).map(|r| f64::from(top * r as f32)));
    assert_eq!(numbers(&work.x("calibrate a --axis 0 --method minmax")["high"]), tops);
}

#[test]
fn the_extremes_of_channels_give_the_figures_that_their_histograms_give() {
    let work = Workspace::new();
    let values = Vec::from_iter(gaussian(5, 6000).iter().map(|x| (x + 1.0).max(0.0) * x));
    let with = |odd: f32| Array::shaped(&[20, 3, 100], &[&[odd], &values[1..]].concat());
    work.save("a", &[("masked", &with(-1e9)), ("nan", &with(f32::NAN)), ("x", &with(0.5))]);
    work.save("b", &[("x", &with(90.0))]);
    for options in ["--axis 0", "--axis 1 --symmetric", "--axis -1", "--axis -1 --keep-masks"] {
        let line = format!("calibrate a b --method minmax --skip-non-finite {options}");
        // A report plots histograms, so it cannot take the shortcut.
        let [mut short, mut full] =
            [line.clone(), format!("{line} --report page.html")].map(|line| work.json(&line));
        for name in ["masked", "nan", "x"] {
            // These come from 6,000 terms around the first pass's guess at the mean, which differs.
            for field in ["mean", "std", "sqnr", "cosine"] {
                let expected = number(&full["tensors"][name][field].take());
                assert_near(
                    &short["tensors"][name][field].take(),
                    expected,
                    6000.0 * f64::EPSILON * expected.abs(),
                );
            }
        }
        assert_eq!(short, full, "{line}");
    }
}

#[test]
fn globs_select_whole_names() {
    let (work, x) = (Workspace::new(), Array::flat(&[1.0]));
    let nan = Array::flat(&[f32::NAN]);
    work.save("a", &[("/l1/conv", &x), ("/l2/conv", &x), ("/l2/bad", &nan), ("y[0]", &x)]);
    let taken = |options| names(&work.json(&format!("calibrate a {options}"))["tensors"]).join(" ");
    assert_eq!(taken("--include *conv"), "/l1/conv /l2/conv");
    assert_eq!(taken("--include /l[12]/* --exclude *bad --exclude /l1*"), "/l2/conv");
    assert_eq!(taken("--include y[0]"), "y[0]");
    work.run("calibrate a --include conv").rejects_input(&["whole name"]);
}

#[test]
fn bad_usage_is_refused_before_any_file_is_opened() {
    let work = Workspace::new();
    for (options, words) in [
        ("--format onnxruntime --axis 0", "--axis"),
        ("--format tensorrt --axis 0", "--axis"),
        ("--format tensorrt --type u8", "--type u8"),
        ("--tensorrt-header TRT", "--format tensorrt"),
        ("--method kl --power 3", "--power goes with"),
        ("--method mse --percentile 99", "--percentile goes with"),
        ("--power nan", "power"),
        ("--method percentile --percentile 101", "101"),
        ("--threads 0", "--threads"),
        ("--backend mmx", "scalar"),
        ("--include [", "--include"),
    ] {
        work.run(&format!("calibrate nowhere {options}")).rejects_usage(&[words]);
    }
}
