//! The calibration caches that inference engines read.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::json::{self, Members, exact};
use crate::calibration::Tensor;

pub(crate) const TENSORRT_HEADER: &str = "TRT-8601-EntropyCalibration2";

#[derive(Serialize)]
struct OnnxRuntimeCache<'a> {
    calibration_method: Value,
    data: Members<'a, OnnxRuntimeRange>,
}

#[derive(Serialize)]
struct OnnxRuntimeRange {
    lowest: f64,
    highest: f64,
}

pub(crate) fn onnxruntime(out: &mut dyn Write, tensors: &[Tensor]) -> io::Result<()> {
    let data = tensors.iter().map(|tensor| {
        let (lowest, highest) = (exact(tensor.ranges[0].low()), exact(tensor.ranges[0].high()));
        (tensor.name.as_str(), OnnxRuntimeRange { lowest, highest })
    });
    // `quantize_static` refuses a cache whose method is not its own, and this is its default.
    let calibration_method = json!({"CLS": "CalibrationMethod", "value": "MinMax"});
    json::write(out, &OnnxRuntimeCache { calibration_method, data: Members(data.collect()) })
}

/// The cache has one line for each tensor, and no way to escape.
pub(crate) fn check_tensorrt_name(name: &str) -> Result<()> {
    ensure!(
        !name.contains(char::is_control),
        "tensor {name}: a TensorRT cache cannot hold a name with a control character"
    );
    Ok(())
}

pub(crate) fn tensorrt(out: &mut dyn Write, header: &str, tensors: &[Tensor]) -> io::Result<()> {
    writeln!(out, "{header}")?;
    tensors.iter().try_for_each(|tensor| {
        writeln!(out, "{}: {:08x}", tensor.name, tensor.quantizer.scales()[0].to_bits())
    })
}
