//! `cargo xtask quality`: sets up the scripts in `xtask/quality`, which judge our models.

use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use xshell::{Shell, cmd};

use crate::cargo::Build;
use crate::python;
use crate::workspace::{root, tool_dir};

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// What to judge
    #[arg(default_value = "int8")]
    parts: Vec<Part>,
    /// The models, or for `graphs` the cases, or for `gguf` the types [default: all that suit the part]
    #[arg(long, value_delimiter = ',')]
    models: Vec<String>,
    /// Draws of the calibration feeds to average over [default: 0; for `ranges`, 0 to 4]
    #[arg(long, value_delimiter = ',')]
    seeds: Vec<u32>,
    /// The number of feeds to check on [default: 64]
    #[arg(long, value_name = "N")]
    checks: Option<u32>,
    /// Leave out the peers, or us
    #[arg(long, value_parser = ["ours", "peers"])]
    only: Option<String>,
    /// For `ranges`: more of our methods to score, such as `mse` or "lp --power 2.4"
    #[arg(long, value_delimiter = ',')]
    methods: Vec<String>,
    /// The folder of models and feeds. What it lacks is added
    #[arg(long, value_name = "DIR")]
    zoo: Option<PathBuf>,
    /// The folder that keeps the peers' models, their costs and their scores
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Judge this binary, such as an earlier release, instead of building the checkout's
    #[arg(long, value_name = "PATH")]
    qcalib: Option<PathBuf>,
    /// Use this interpreter instead of setting up an environment
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    /// For `gguf`, the folder of llama.cpp's programs; for `checkpoint` and `walkthroughs`, an
    /// interpreter that has llm-compressor or Optimum [default: it is set up]
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// More arguments for `qcalib quantize`
    #[arg(last = true)]
    extra: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Part {
    /// Real models in int8, beside ONNX Runtime's and NNCF's
    Int8,
    /// The same models with each technique turned off in turn
    Techniques,
    /// A language model in int4, beside ONNX Runtime's
    Int4,
    /// The `openvino` form in OpenVINO, beside NNCF's
    Openvino,
    /// A checkpoint in the compressed-tensors layout, beside llm-compressor's
    Checkpoint,
    /// GGUF files, beside llama.cpp's
    Gguf,
    /// The time and memory that a language model of real width takes, by its depth
    Depth,
    /// Our calibration cache through the manual's `quantize_static` snippet
    Recipe,
    /// Our methods beside ONNX Runtime's calibrators
    Ranges,
    /// The time of `calibrate --model`, beside ONNX Runtime's inference and its calibrators
    Calibrate,
    /// What the planner's prices are on this CPU
    Prices,
    /// The commands of the manual's walkthroughs
    Walkthroughs,
    /// Small, awkward graphs
    Graphs,
    /// The model in `samples`
    Sample,
}

impl Args {
    /// The interpreter with the fewest packages that serve `part`.
    fn python(&self, sh: &Shell, part: Part) -> Result<PathBuf> {
        match (&self.python, part) {
            (Some(python), _) => Ok(path::absolute(python)?),
            (None, Part::Graphs | Part::Prices | Part::Sample) => python::with_onnxruntime(sh),
            (None, Part::Recipe) if self.models == [SAMPLE] => python::with_onnxruntime(sh),
            (None, Part::Ranges) => {
                python::environment(sh, "ranges", "xtask/quality/requirements-ranges.txt")
            }
            (None, _) => python::environment(sh, "zoo", "xtask/quality/requirements-zoo.txt"),
        }
    }

    /// The other tool that a part needs, if that does not fit in its environment.
    fn peer(&self, sh: &Shell, part: Part) -> Result<PathBuf> {
        match (&self.peer, part) {
            (Some(peer), _) => Ok(path::absolute(peer)?),
            (None, Part::Checkpoint) if self.only.as_deref() != Some("ours") => {
                python::environment(sh, "compressor", "xtask/quality/requirements-compressor.txt")
            }
            (None, Part::Walkthroughs) => {
                python::environment(sh, "optimum", "xtask/quality/requirements-optimum.txt")
            }
            (None, Part::Gguf) => {
                let dir = tool_dir("llama.cpp");
                if !dir.exists() {
                    cmd!(
                        sh,
                        "micromamba create --yes --prefix {dir} --channel conda-forge {LLAMA_CPP}"
                    )
                    .run()
                    .context("llama.cpp is needed: install micromamba, or pass --peer")?;
                }
                Ok(dir.join("bin"))
            }
            _ => Ok(PathBuf::new()),
        }
    }
}

const LLAMA_CPP: &str = "llama.cpp=9222=cpu*";
const SAMPLE: &str = "digits";

pub(crate) fn run(sh: &Shell, args: &Args) -> Result<()> {
    let qcalib = match &args.qcalib {
        Some(path) => path::absolute(path)?,
        None => Build::run(cmd!(sh, "cargo build --release -p qcalib-cli"))?.binary("qcalib")?,
    };
    let folder =
        |given: &Option<PathBuf>, name| given.as_ref().map_or(Ok(tool_dir(name)), path::absolute);
    let options = json!({
        "qcalib": qcalib,
        "zoo": folder(&args.zoo, "zoo")?,
        "cache": folder(&args.cache, "quality")?,
        "models": args.models,
        "seeds": args.seeds,
        "checks": args.checks.unwrap_or(64),
        "methods": args.methods,
        "only": args.only,
        "extra": args.extra,
    });
    let judge = |&part: &Part| {
        let name = part.to_possible_value().context("a hidden part")?.get_name().to_owned();
        let mut options = options.clone();
        options["peer"] = json!(args.peer(sh, part)?);
        let (python, options) = (args.python(sh, part)?, options.to_string());
        let main = cmd!(sh, "{python} -m main {name} {options}").quiet().secret();
        main.env("PYTHONPATH", root().join("xtask/quality"))
            .run()
            .with_context(|| format!("`{name}` failed"))
    };
    // A failure does not keep the later parts from running.
    Vec::from_iter(args.parts.iter().map(judge)).into_iter().collect()
}

/// The parts that need no download of a model.
pub(crate) fn run_for_ci(sh: &Shell, qcalib: PathBuf) -> Result<()> {
    let with = |parts: &[Part], models: &[&str]| {
        let (parts, models) = (parts.to_vec(), models.iter().map(|&name| name.into()).collect());
        run(sh, &Args { parts, models, qcalib: Some(qcalib.clone()), ..Args::default() })
    };
    let small = with(&[Part::Sample, Part::Graphs], &[]);
    with(&[Part::Recipe], &[SAMPLE]).and(small)
}
