//! Judges ranges by the int8 models that ONNX Runtime builds from the command's caches.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use comfy_table::{Table, presets::ASCII_MARKDOWN};
use xshell::{Cmd, Shell, cmd};

use crate::{cargo::Build, python, workspace::tool_dir};

const CALIBRATORS: [&str; 3] = ["MinMax", "Entropy", "Percentile"];
const DEFAULT_METHOD: &str = "lp";

/// The default's least lead over the best calibrator in dB: in every setting, and on average.
const LEAST_LEAD: f64 = -0.1;
const LEAST_MEAN_LEAD: f64 = 0.3;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Draws of the calibration inputs to average over
    #[arg(long, value_delimiter = ',', default_value = "0,1,2,3,4")]
    seeds: Vec<u32>,
    /// Models to quantize
    #[arg(long, value_delimiter = ',', default_value = "resnet18,minilm")]
    #[arg(value_parser = ["resnet18", "minilm", "minilm-padded"])]
    models: Vec<String>,
    /// More of our methods to score, such as `mse` or "lp --power 2.4"
    #[arg(long, value_delimiter = ',')]
    methods: Vec<String>,
    /// Score this binary, such as an earlier release, instead of building the checkout's
    #[arg(long, value_name = "PATH")]
    qcalib: Option<PathBuf>,
}

/// A column of the table: the mean scores of the calibrators, the default and the other methods.
struct Setting {
    title: String,
    scores: Vec<f64>,
}

impl Setting {
    fn lead(&self) -> f64 {
        let (peers, ours) = self.scores.split_at(CALIBRATORS.len());
        ours[0] - peers.iter().copied().fold(f64::NEG_INFINITY, f64::max)
    }
}

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let script = Script::new(sh)?;
    let qcalib = match &args.qcalib {
        Some(path) => std::path::absolute(path)?,
        None => Build::run(cmd!(sh, "cargo build --release -p qcalib-cli"))?.binary("qcalib")?,
    };
    let others = args.methods.iter().map(String::as_str);
    let methods: Vec<&str> = [DEFAULT_METHOD].into_iter().chain(others).collect();

    let mut settings = Vec::new();
    for model in &args.models {
        let mut schemes = ["asymmetric", "symmetric"].map(|scheme| Setting {
            title: format!("{model}, {scheme}"),
            scores: vec![0.0; CALIBRATORS.len() + methods.len()],
        });
        for &seed in &args.seeds {
            let scratch = sh.create_temp_dir()?;
            let dump = scratch.path().join("dump");
            script.command(model, seed).arg("dump").arg(&dump).run()?;
            for (setting, flag) in schemes.iter_mut().zip([None, Some("--symmetric")]) {
                let caches = calibrate(sh, &qcalib, &dump, &methods, flag)?;
                let scores = script.score(model, seed, flag, &caches)?;
                eprintln!("{}, seed {seed}: {scores:.2?}", setting.title);
                for (mean, score) in setting.scores.iter_mut().zip(scores) {
                    *mean += score / args.seeds.len() as f64;
                }
            }
        }
        settings.extend(schemes);
    }
    println!("Output SQNR in dB, mean over seeds {:?}\n", args.seeds);
    println!("{}\n", table(&settings, &methods));
    judge(&settings)
}

/// Writes the activations of the first `samples` calibration inputs to the new folder `dir`.
pub(crate) fn dump(sh: &Shell, model: &str, samples: usize, dir: &Path) -> Result<()> {
    let samples = format!("--samples={samples}");
    Ok(Script::new(sh)?.command(model, 0).args(["dump", &samples]).arg(dir).run()?)
}

/// Runs the command once for each method, and returns the caches that it wrote beside `dump`.
fn calibrate(
    sh: &Shell,
    qcalib: &Path,
    dump: &Path,
    methods: &[&str],
    flag: Option<&str>,
) -> Result<Vec<PathBuf>> {
    let run = |(index, method): (usize, &&str)| {
        let (cache, method) = (dump.with_file_name(format!("{index}.json")), method.split(' '));
        let calibrate = cmd!(sh, "{qcalib} calibrate -q {dump} {flag...} --method {method...}");
        calibrate.args(["--format", "onnxruntime", "-o"]).arg(&cache).quiet().run()?;
        Ok(cache)
    };
    methods.iter().enumerate().map(run).collect()
}

fn table(settings: &[Setting], methods: &[&str]) -> Table {
    let mut table = Table::new();
    let titles = settings.iter().map(|setting| setting.title.as_str());
    table.load_preset(ASCII_MARKDOWN).set_header(["Ranges from"].into_iter().chain(titles));
    let peers = CALIBRATORS.iter().map(|name| format!("ONNX Runtime {name}"));
    let ours = methods.iter().map(|method| format!("qcalib {method}"));
    for (row, label) in peers.chain(ours).enumerate() {
        let scores = settings.iter().map(|setting| format!("{:.2}", setting.scores[row]));
        table.add_row([label].into_iter().chain(scores));
    }
    let leads = settings.iter().map(|setting| format!("{:+.2}", setting.lead()));
    table.add_row(["Default's lead".to_owned()].into_iter().chain(leads));
    table
}

fn judge(settings: &[Setting]) -> Result<()> {
    let mean = settings.iter().map(Setting::lead).sum::<f64>() / settings.len() as f64;
    println!("The default leads ONNX Runtime's best calibrator by {mean:+.2} dB on average.");
    for setting in settings {
        let (title, lead) = (&setting.title, setting.lead());
        ensure!(lead >= LEAST_LEAD, "the default's lead on {title} is {lead:+.2} dB");
    }
    ensure!(mean >= LEAST_MEAN_LEAD, "the mean lead is under {LEAST_MEAN_LEAD} dB");
    Ok(())
}

/// The Python side, which runs the models.
struct Script<'a> {
    sh: &'a Shell,
    python: PathBuf,
}

impl<'a> Script<'a> {
    fn new(sh: &'a Shell) -> Result<Self> {
        Ok(Self {
            sh,
            python: python::environment(sh, "quality", "xtask/quality/requirements.txt")?,
        })
    }

    fn command(&self, model: &str, seed: u32) -> Cmd<'a> {
        let (python, seed) = (&self.python, seed.to_string());
        // Compiling the packages anew would add seconds to each of many calls.
        cmd!(self.sh, "{python} xtask/quality/main.py {model} {seed}")
            .env("PYTHONPYCACHEPREFIX", tool_dir("quality").join("bytecode"))
            .quiet()
    }

    /// The calibrators' scores, then those of `caches`.
    fn score(
        &self,
        model: &str,
        seed: u32,
        flag: Option<&str>,
        caches: &[PathBuf],
    ) -> Result<Vec<f64>> {
        let mut score = self.command(model, seed).arg("score").arg(tool_dir("quality")).args(flag);
        score = score.args(CALIBRATORS.map(|name| format!("--calibrator={name}")));
        for cache in caches {
            score = score.arg("--cache").arg(cache);
        }
        Ok(serde_json::from_str(&score.read()?)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leading_by(lead: f64) -> Setting {
        Setting { title: String::new(), scores: vec![20.0, 30.0, 25.0, 30.0 + lead, 99.0] }
    }

    #[test]
    fn the_default_must_lead_on_average_and_keep_up_everywhere() {
        assert!(judge(&[leading_by(-0.05), leading_by(0.7)]).is_ok());
        assert!(judge(&[leading_by(-0.2), leading_by(2.0)]).is_err());
        assert!(judge(&[leading_by(0.2), leading_by(0.3)]).is_err());
    }
}
