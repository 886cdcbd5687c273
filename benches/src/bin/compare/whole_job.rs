//! The rows of the whole job: the `qcalib` command on a dump, from its start to its exit.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use benches::call::{Timed, updating};
use benches::case::Problem;
use benches::limit::reads;
use benches::results::{Row, Target, Tolerance};
use gi_intrinsics::Cpu;
use serde_json::Value;
use testkit::samples::{files_in, tensors_in};

use crate::peers::Peers;
use crate::race::{Field, Rival};

const KL: &str = "calibrate/kl";

pub(crate) fn measure(cpu: Cpu, qcalib: &Path, dump: &Path, peers: &mut Peers) -> Result<Vec<Row>> {
    let tensors = tensors_in(dump)?;
    let bytes: Vec<&[u8]> = tensors.iter().map(|(_, x)| bytemuck::cast_slice(x)).collect();
    let elements = tensors.iter().map(|(_, x)| x.len()).sum();
    let calibrate = |method: &str, threads: &str, format: &str| {
        let mut command = Command::new(qcalib);
        command.arg("calibrate").arg(dump).args(["-q", "--backend", &cpu.backend().to_string()]);
        command.args(["--method", method, "--threads", threads, "--format", format]);
        timed(command)
    };
    let race = |job: &str, ours, rivals, peer, ratio| {
        eprintln!("{job} on {elements} elements");
        let field = Field { ours, limits: reads(&bytes), rivals };
        field.race(job, elements, vec![Target { peer: Some(peer), ratio }])
    };
    let expected = calibrate("kl", "1", "json").first_output()?;

    eprintln!("ONNX Runtime's entropy collector on the dump");
    let problem = Problem::new("calibrate", [1, elements, 1]);
    let rivals = peers.enter_files(&problem, &files_in(dump, "safetensors")?, |output, _| {
        Ok(Tolerance::ONE_PERCENT.accepts(&expected, output))
    })?;
    let whole = race(KL, calibrate("kl", "1", "json"), rivals, "ONNX Runtime", 500.0)?;
    // Writing a cache needs no second pass to measure errors. The peer is too slow to run again.
    let cache = calibrate("kl", "1", "onnxruntime");
    let cache = race("calibrate/kl/cache", cache, Vec::new(), "ONNX Runtime", 500.0)?;
    let mut rows = vec![whole.clone(), Row { peers: whole.peers, ..cache }];

    for (job, method, threads, ratio) in
        [("calibrate/kl/2_threads", "kl", "2", 1.7), ("calibrate/default", "lp", "1", 1.0 / 1.5)]
    {
        let (mut ours, kl) = (calibrate(method, threads, "json"), calibrate("kl", "1", "json"));
        let agrees = ours.first_output()? == expected;
        let rival = Rival { name: KL.to_owned(), agrees, contender: Box::new(kl) };
        rows.push(race(job, ours, vec![rival], KL, ratio)?);
    }
    Ok(rows)
}

/// A run of `command`. Its output is each tensor's threshold, in the order of their names.
fn timed(mut command: Command) -> Timed<'static> {
    let run = move |printed: &mut Vec<u8>| {
        let output = command.output()?;
        ensure!(output.status.success(), "qcalib: {}", String::from_utf8_lossy(&output.stderr));
        *printed = output.stdout;
        Ok(())
    };
    Timed::new(updating(Vec::new(), run, |printed| {
        let mut result: Value = serde_json::from_slice(printed)?;
        result.sort_all_objects();
        let threshold =
            |tensor: &Value| Some(tensor["high"].as_f64()?.max(-tensor["low"].as_f64()?) as f32);
        let tensors = result["tensors"].as_object().context("the output lists no tensors")?;
        tensors.values().map(|tensor| threshold(tensor).context("a tensor has no range")).collect()
    }))
}
