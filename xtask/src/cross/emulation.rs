//! Runs the tests, the conformance vectors and the sample's calibration under qemu-user.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use crate::cargo::{Build, Executable};
use crate::counting::qemu_model;
use crate::toolchain::AARCH64_LIBRARIES;
use crate::workspace::vectors;

/// What testkit prints in each binary that loops over the back ends.
const COVERAGE: &str = "back ends covered: ";

/// A line of the closing table.
pub(super) struct Line {
    pub(super) target: String,
    /// The back ends that ran.
    pub(super) covered: String,
    pub(super) result: Result<String>,
}

/// An emulated CPU.
pub(super) struct Model {
    architecture: &'static str,
    cpu: &'static str,
    /// The back ends that it must cover. Dispatch must pick the last.
    backends: &'static str,
    /// Whether another model runs the same code, so that only the choice of back end and its
    /// products are new.
    repeats: bool,
}

/// The names of the tests that such a model runs.
const OF_PRODUCTS: [&str; 4] = ["dispatch::", "products::", "linear::", "conv::"];

pub(super) const AARCH64_MODELS: [Model; 3] = [
    Model { architecture: "aarch64", cpu: "cortex-a53", backends: "scalar neon", repeats: false },
    Model { architecture: "aarch64", cpu: "neoverse-n1", backends: "dotprod", repeats: true },
    Model { architecture: "aarch64", cpu: "max", backends: "i8mm", repeats: true },
];

pub(super) const X86_MODELS: [Model; 4] = [
    Model { architecture: "x86_64", cpu: "qemu64,-sse3", backends: "sse2", repeats: false },
    Model { architecture: "x86_64", cpu: "Nehalem", backends: "sse4.2", repeats: false },
    // It has AVX, but not the AVX2 and FMA that our `avx2` needs.
    Model { architecture: "x86_64", cpu: "SandyBridge", backends: "sse4.2", repeats: true },
    Model { architecture: "x86_64", cpu: "Haswell", backends: "avx2", repeats: false },
];

impl Model {
    pub(super) fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(format!("qemu-{}", self.architecture));
        if self.architecture == "aarch64" {
            command.args(["-L", AARCH64_LIBRARIES]);
        }
        command.args(["-cpu", &qemu_model(self.cpu)]).arg(program).env("QCALIB_EMULATED", "1");
        command
    }

    fn label(&self) -> String {
        format!("{} {}", self.architecture, self.cpu)
    }
}

/// The checks that go through all the libraries.
struct EndToEnd {
    conformance: PathBuf,
    ranges: PathBuf,
    /// What `ranges` prints on this machine, after its back end.
    native_ranges: String,
}

/// What to run on each model of one architecture.
pub(super) struct Suite {
    tests: Vec<Executable>,
    filter: Option<String>,
    end_to_end: Option<EndToEnd>,
}

impl Suite {
    /// The tests of `libraries` in `build`. With a `native` build, the end-to-end checks too.
    pub(super) fn new(
        build: &Build,
        libraries: &[&str],
        filter: Option<String>,
        native: Option<&Build>,
    ) -> Result<Self> {
        let wanted = |built: &&Executable| {
            built.is_test && libraries.iter().any(|name| built.package_dir.ends_with(name))
        };
        let end_to_end = |native: &Build| {
            let printed = execute(
                &mut Command::new(native.binary("ranges")?),
                "native ranges",
                &mut BTreeSet::new(),
            )?;
            let (_, ranges) = printed.split_once('\n').context("`ranges` printed nothing")?;
            let (conformance, native_ranges) = (build.binary("conformance")?, ranges.to_owned());
            anyhow::Ok(EndToEnd { conformance, ranges: build.binary("ranges")?, native_ranges })
        };
        let tests: Vec<Executable> = build.0.iter().filter(wanted).cloned().collect();
        ensure!(tests.is_empty() == libraries.is_empty(), "cargo built no test of {libraries:?}");
        Ok(Self { tests, filter, end_to_end: native.map(end_to_end).transpose()? })
    }

    /// Runs the models side by side.
    pub(super) fn run(&self, models: &[Model]) -> Vec<Line> {
        let line = |model: &Model| {
            let mut covered = BTreeSet::new();
            let result = self.run_on(model, &mut covered);
            Line { target: model.label(), covered: Vec::from_iter(covered).join("; "), result }
        };
        thread::scope(|scope| {
            let threads: Vec<_> = models.iter().map(|model| scope.spawn(|| line(model))).collect();
            threads.into_iter().map(|thread| thread.join().expect("a check panicked")).collect()
        })
    }

    fn run_on(&self, model: &Model, covered: &mut BTreeSet<String>) -> Result<String> {
        let mut run = |command: &mut Command, name: &str| {
            let start = Instant::now();
            let printed = execute(command, name, covered);
            let result = if printed.is_ok() { "ok" } else { "FAILED" };
            eprintln!("{}: {name} {result} in {} s", model.label(), start.elapsed().as_secs());
            printed
        };
        let mut passed = 0;
        for test in &self.tests {
            let package = test.package_dir.file_name().unwrap_or_default().display();
            let filter = match self.filter.as_deref() {
                Some(filter) => vec![filter],
                None if model.repeats => OF_PRODUCTS.to_vec(),
                None => Vec::new(),
            };
            let mut command = model.command(&test.path);
            command.args(filter).current_dir(&test.package_dir);
            passed += count_passed(&run(&mut command, &format!("{package}/{}", test.name))?)?;
        }
        ensure!(passed > 0 || self.tests.is_empty() || model.repeats, "no test ran");
        let mut done = format!("{passed} tests");

        let end_to_end =
            self.end_to_end.as_ref().filter(|_| !model.repeats || self.tests.is_empty());
        if let Some(EndToEnd { conformance, ranges, native_ranges }) = end_to_end {
            let vectors =
                count_passed(&run(model.command(conformance).arg(vectors()), "conformance")?)?;
            let printed = run(&mut model.command(ranges), "ranges")?;
            let (picked, ranges) = printed.split_once('\n').context("`ranges` printed nothing")?;
            ensure!(
                model.backends.split(' ').next_back() == Some(picked),
                "dispatch picked {picked}"
            );
            ensure!(ranges == native_ranges, "the sample's ranges differ from the native ones");
            done += &format!(", {vectors} vectors, same ranges, picks {picked}");
        }
        ensure!(
            self.end_to_end.is_none() || !covered.is_empty(),
            "no run said which back ends it covered"
        );
        ensure!(
            covered.iter().all(|backends| backends == model.backends),
            "should cover {}",
            model.backends
        );
        Ok(done)
    }
}

/// Runs `command` and returns its standard output. All that it printed is shown if it fails.
pub(super) fn execute(
    command: &mut Command,
    name: &str,
    covered: &mut BTreeSet<String>,
) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let lines = stdout.lines().chain(stderr.lines());
    covered.extend(lines.filter_map(|line| Some(line.split_once(COVERAGE)?.1.trim().to_owned())));
    if !output.status.success() {
        eprintln!("{command:?}\n{stdout}{stderr}");
        bail!("{name}, {}", output.status);
    }
    Ok(stdout.into_owned())
}

/// The number before the last " passed", as libtest and the conformance runner print it.
pub(super) fn count_passed(printed: &str) -> Result<usize> {
    let (before, _) = printed.rsplit_once(" passed").context("a run printed no count")?;
    Ok(before.split_whitespace().next_back().unwrap_or_default().parse()?)
}
