//! Times in Node, beside onnxruntime-web's.

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use super::jobs::verdict;
use crate::toolchain::{self, Toolchain, WASM};
use crate::workspace::tool_dir;
use crate::{devices, python};

const PEER: &str = "onnxruntime-web@1.31.1";
const PRODUCT: &str = "192,384,128";

pub(super) fn run(sh: &Shell, selects: &dyn Fn(&str) -> bool) -> Result<Vec<Value>> {
    toolchain::require_programs(sh, &["node"], true)?;
    let toolchain = Toolchain::find(sh, &[WASM], true, false)?;
    let module = devices::library(sh, &toolchain, WASM, &["--release"])?;
    let folder = sh.create_dir(tool_dir("onnxruntime-web"))?;
    cmd!(sh, "npm install --silent --ignore-scripts --prefer-offline --prefix {folder} {PEER}")
        .run()?;
    let python = python::with_onnxruntime(sh)?;
    cmd!(sh, "{python} benches/python/web_models.py {folder} {PRODUCT}").run()?;

    let jobs = [
        ("matmul_i8/192x384x128", format!("matmul:{PRODUCT}"), 1.0),
        ("quantize", "quantize:262144".to_owned(), 2.0),
        ("add", "add:262144".to_owned(), 2.0),
    ];
    let mut table = Table::new();
    table.load_preset(presets::ASCII_MARKDOWN);
    table.set_header(["Job", "Ours, µs", "onnxruntime-web", "Ratio", "Target", "Result"]);
    let mut records = Vec::new();
    for (name, step, target) in jobs.into_iter().filter(|(name, ..)| selects(name)) {
        // Optimized code from the first call on.
        let node = cmd!(sh, "node --no-liftoff --wasm-lazy-compilation benches/devices/web.mjs");
        let mut record: Value =
            serde_json::from_str(&node.args([&module, &folder]).arg(step).read()?)?;
        let [ours, theirs] = ["our_microseconds", "peer_microseconds"]
            .map(|key| record[key].as_f64().unwrap_or(f64::NAN));
        table.add_row([
            name.to_owned(),
            format!("{ours:.0}"),
            format!("{theirs:.0}"),
            format!("{:.2}", theirs / ours),
            target.to_string(),
            verdict(record["agrees"] == true, theirs / ours >= target).to_owned(),
        ]);
        for (key, value) in [
            ("job", json!(name)),
            ("peer", json!(PEER)),
            ("ratio", json!(theirs / ours)),
            ("target", json!(target)),
        ] {
            record[key] = value;
        }
        records.push(record);
    }
    println!(
        "\nNode {}, {}\n\n{table}",
        cmd!(sh, "node --version").read()?,
        toolchain.version(sh)?
    );
    ensure!(
        records.iter().all(|record| record["agrees"] == true),
        "outputs differ from the peer's"
    );
    Ok(records)
}
