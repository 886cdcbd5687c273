//! The calibration caches that inference engines read.

use qcalib::f16;
use qcalib_io::Sink;
use serde::Serialize;
use serde_json::{Value, json};

use super::result::Calibration;
use crate::error::{Result, bail};
use crate::json::{Members, exact};
use crate::tensors::Tensors;

const TENSORRT_HEADER: &str = "TRT-8601-EntropyCalibration2";

#[derive(Serialize)]
struct OnnxRuntimeCache<'a> {
    calibration_method: Value,
    data: Members<'a, OnnxRuntimeRange>,
}

#[derive(Serialize)]
struct OnnxRuntimeRange {
    lowest: Value,
    highest: Value,
}

/// `quantize_static` fails unless every float tensor that it meets has an entry, of its own type.
pub(crate) fn onnxruntime(
    calibration: &Calibration,
    source: &Tensors,
    sink: &mut Sink,
) -> Result<()> {
    let chosen = calibration.tensors.iter().map(|tensor| (&*tensor.name, tensor.ranges[0]));
    let others = source.uncounted(calibration.tensors.iter().map(|tensor| &*tensor.name))?;
    let chosen = chosen.map(|(name, range)| (name, range, source.is_half(name)));
    let data = chosen.chain(others).map(|(name, range, is_half)| {
        let [lowest, highest] = [range.low(), range.high()].map(|end| match is_half {
            false => json!(exact(end)),
            true => {
                let end = exact(end.clamp(f16::MIN.into(), f16::MAX.into()));
                json!({"CLS": "numpy.array", "data": [end], "dtype": "float16"})
            }
        });
        (name, OnnxRuntimeRange { lowest, highest })
    });
    // It refuses a cache whose method is not its own, and this is its default.
    let calibration_method = json!({"CLS": "CalibrationMethod", "value": "MinMax"});
    let cache = OnnxRuntimeCache { calibration_method, data: Members(data.collect()) };
    Ok(sink.write(|out| {
        // It opens the file in the locale's encoding.
        for unit in serde_json::to_string_pretty(&cache)?.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ ..0x80) => out.write_all(&[byte])?,
                _ => write!(out, "\\u{unit:04x}")?,
            }
        }
        writeln!(out)
    })?)
}

/// The cache has one line for each tensor, and no way to escape.
pub(crate) fn check_tensorrt_names(calibration: &Calibration) -> Result<()> {
    let mut names = calibration.tensors.iter().map(|tensor| &tensor.name);
    if let Some(name) = names.find(|name| name.contains(char::is_control)) {
        bail!("tensor {name}: a TensorRT cache cannot hold a name with a control character");
    }
    Ok(())
}

pub(crate) fn tensorrt(
    calibration: &Calibration,
    header: Option<&str>,
    sink: &mut Sink,
) -> Result<()> {
    Ok(sink.write(|out| {
        writeln!(out, "{}", header.unwrap_or(TENSORRT_HEADER))?;
        calibration.tensors.iter().try_for_each(|tensor| {
            writeln!(out, "{}: {:08x}", tensor.name, tensor.scales()[0].to_bits())
        })
    })?)
}
