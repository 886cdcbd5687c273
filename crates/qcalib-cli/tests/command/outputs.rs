//! Tables, exports, the report, and the care taken over output files.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::files::Array;
use crate::workspace::{Run, Workspace, names, number};

const HOSTILE_NAME: &str = "<script>alert(1)</script>\u{1b}[2J\n卷积";

fn with_a() -> Workspace {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::flat(&[-6.0, 2.0])), ("y:0", &Array::flat(&[3.96875]))]);
    work
}

#[test]
fn the_onnxruntime_cache_always_says_minmax() {
    let work = with_a();
    work.run("calibrate a --method minmax --include x --format onnxruntime -o c").ok();
    let expected = json!({"calibration_method": {"CLS": "CalibrationMethod", "value": "MinMax"},
        "data": {"x": {"lowest": -6.0, "highest": 2.0}}});
    assert_eq!(serde_json::from_slice::<Value>(&work.read("c")).unwrap(), expected);

    let cache = work.run("calibrate a --method kl --format onnxruntime -q").ok().stdout;
    let cache: Value = serde_json::from_str(&cache).unwrap();
    assert_eq!(cache["calibration_method"], expected["calibration_method"]);
    assert_eq!(cache["data"]["x"]["lowest"], work.x("calibrate a --method kl")["low"]);
}

#[test]
fn the_tensorrt_cache_holds_symmetric_scales_as_bits() {
    let work = with_a();
    let line = "calibrate a --method minmax --format tensorrt";
    let scales = format!("x: {:08x}\ny:0: 3d000000\n", (6.0_f32 / 127.0).to_bits());
    assert_eq!(work.run(line).ok().stdout, format!("TRT-8601-EntropyCalibration2\n{scales}"));
    let run = work.run(&format!("{line} --tensorrt-header TRT-100300-MinMaxCalibration"));
    assert_eq!(run.ok().stdout, format!("TRT-100300-MinMaxCalibration\n{scales}"));
    work.save("a", &[("two\nlines", &Array::flat(&[1.0]))]);
    work.run(line).rejects_input(&["two\\nlines", "control character"]);
}

#[test]
fn a_table_that_is_redirected_has_one_line_for_each_tensor() {
    let (work, long) = (Workspace::new(), "#".repeat(300));
    work.save("a", &[(&long, &Array::flat(&[-1.234e-20, -4.321e-25]))]);
    for line in ["calibrate a", "calibrate a --axis 0", "compare a a"] {
        let table = work.run(line).ok().stdout;
        assert!(table.lines().nth(1).unwrap().starts_with(&long), "{table}");
    }
}

#[test]
fn names_stay_text_everywhere() {
    let work = Workspace::new();
    work.save("a", &[(HOSTILE_NAME, &Array::flat(&[0.0]))]);
    let run = work.run("calibrate a --report a.html -vv").ok();
    let page = String::from_utf8(work.read("a.html")).unwrap();
    for text in [&run.stdout, &run.stderr, &page] {
        assert!(text.contains("\\u{1b}[2J\\n卷积") && !text.contains('\u{1b}'), "{text}");
    }
    assert!(!page.contains("<script"));
    assert_eq!(names(&work.json("calibrate a")["tensors"]), [HOSTILE_NAME]);
}

#[test]
fn the_report_puts_the_worst_first_and_prices_every_method() {
    let work = Workspace::new();
    let cubed = Array::gaussian(1, &[5000]).values().into_iter().map(|x: f32| x.powi(3));
    let cubed = Array::flat(&Vec::from_iter(cubed));
    work.save("a", &[("easy", &Array::gaussian(1, &[5000])), ("hard", &cubed)]);
    let result = work.json("calibrate a --report a.html");
    let page = String::from_utf8(work.read("a.html")).unwrap();
    assert!(page.find("<h3>hard").unwrap() < page.find("<h3>easy").unwrap());
    assert!(page.contains(&format!("{:.1} dB", number(&result["tensors"]["hard"]["sqnr"]))));
    for method in ["guarded", "mse", "minmax", "kl", "percentile"] {
        assert_eq!(page.matches(&format!("<td>{method}<")).count(), 2);
    }
    assert_eq!(page.matches("<svg").count(), 3);
    assert!(!page.contains("src=") && !page.contains("href="));
}

#[test]
fn an_output_never_replaces_an_input() {
    let work = Workspace::new();
    work.save("d/a.safetensors", &[("x", &Array::gaussian(1, &[2, 2]))]);
    std::fs::hard_link(work.path("d/a.safetensors"), work.path("link")).unwrap();
    let before = work.read("link");
    for command in [
        "calibrate d -o",
        "calibrate d --report",
        "collect d -o",
        "quantize d -o",
        "compare d d -o",
    ] {
        for output in ["d/../d/a.safetensors", "link"] {
            work.run(&format!("{command} {output}")).rejects_input(&[output, "is the input"]);
        }
    }
    assert_eq!(work.read("d/a.safetensors"), before);
    work.run("calibrate d -o r --report ./r").rejects_usage(&["same file"]);
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let work = Workspace::new();
    work.save("nan", &[("x", &Array::flat(&[f32::NAN]))]).write("out/old", "old");
    work.run("calibrate nan -o out/old --report out/new").rejects_input(&["non-finite"]);
    work.run("calibrate nan -o nowhere/new").rejects_input(&["cannot write nowhere/new"]);
    work.run("calibrate nan -o out").rejects_input(&["cannot write out"]);
    #[cfg(unix)]
    {
        work.save("big", &[("x", &Array::gaussian(1, &[300, 300]))]);
        for command in ["quantize big", "calibrate big --axis 0 --format json"] {
            let run = work.run_limited("-f 4", &format!("{command} -o out/old"));
            run.rejects_input(&["cannot write out/old"]);
        }
    }
    assert_eq!(work.read("out/old"), b"old");
    assert_eq!(work.path("out").read_dir().unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn an_output_is_written_through_a_link_or_into_a_pipe() {
    let work = with_a();
    std::os::unix::fs::symlink("target", work.write("target", "old").path("link")).unwrap();
    work.run("calibrate a -o link").ok();
    assert!(work.path("link").is_symlink());
    assert_eq!(work.read("target"), work.run("calibrate a -o /dev/stdout").ok().stdout.as_bytes());
}

#[cfg(unix)]
#[test]
fn a_dangling_link_gets_its_target_with_the_usual_mode() {
    let work = with_a();
    for (target, link) in [("../hop", "sub/link"), ("target", "hop"), ("circle", "circle")] {
        std::os::unix::fs::symlink(target, work.write("sub/plain", "").path(link)).unwrap();
    }
    work.run("calibrate a -o sub/link").ok();
    assert!(work.path("sub/link").is_symlink() && work.read("target").starts_with(b"tensor"));
    let mode = |name| work.path(name).metadata().unwrap().permissions();
    assert_eq!(mode("target"), mode("sub/plain"));
    work.run("calibrate a -o circle").rejects_input(&["cannot write circle"]);
}

#[cfg(unix)]
#[test]
fn a_descriptor_gets_the_data_alone_and_is_appended_to() {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::gaussian(1, &[2, 2]))]);
    for command in ["quantize a -o", "collect a -o", "compare a a -o", "calibrate a --report"] {
        work.run(&format!("{command} plain")).ok();
        for output in ["/dev/stdout >> log", "/dev/fd/1 >> log", "/dev/fd/3 3>> log"] {
            work.write("log", "old").run_limited("-n 64", &format!("{command} {output}")).ok();
            assert!(work.read("log") == [b"old", &work.read("plain")[..]].concat(), "{command}");
        }
    }
    work.run("calibrate a --format json --report /dev/stdout").rejects_usage(&["same file"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_costs_no_other_output() {
    let work = with_a();
    let lines = ["calibrate a -q --report r", "calibrate a -q --format json", "completions bash"];
    let piped_report = cfg!(unix).then_some("calibrate a -q --report /dev/stdout -o f");
    for line in lines.into_iter().chain(piped_report) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = work.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!(Run::from(output).ok().stderr, "");
    }
    assert!(work.path("r").is_file());
    assert_eq!(work.path("f").is_file(), piped_report.is_some());
}

#[test]
fn standard_error_has_timings_with_v_and_nothing_with_q() {
    let work = Workspace::new();
    work.save("a", &[("x", &Array::flat(&[0.0]))]);
    work.run("calibrate a -v").ok().says(&["scan", "collect", "measure", "write", "time.busy"]);
    assert_eq!(work.run("calibrate a -q").ok().stderr, "");
    assert_eq!(work.run("calibrate a").ok().stderr.lines().count(), 1);
}

#[test]
fn help_has_examples_that_parse_and_completions_know_the_flags() {
    let work = Workspace::new();
    for command in ["", "calibrate", "collect", "quantize", "compare"] {
        let help = work.run(&format!("{command} --help")).ok().stdout;
        let examples =
            Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  qcalib ")));
        assert!(!examples.is_empty());
        // They get as far as missing their files.
        examples.iter().for_each(|example| work.run(example).rejects_input(&["os error"]));
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(work.run(&format!("completions {shell}")).ok().stdout.contains("keep-masks"));
    }
}
