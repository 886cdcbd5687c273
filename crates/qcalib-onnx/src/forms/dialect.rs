//! How each runtime wants a quantized graph to be spelled.

use qcalib_plan::Runtime;

use crate::element::Element;

/// The domain of ONNX Runtime's own operators.
pub(crate) const MICROSOFT: &str = "com.microsoft";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// The version of ONNX's operators that the model has.
    pub(crate) opset: i64,
    /// The type of the codes of an input with a fixed scale.
    pub(crate) activations: Element,
    /// Whether products are `MatMulInteger` and `MatMulNBits`, and not Q/DQ pairs around a float one.
    pub(crate) has_product_operators: bool,
    /// Whether weights that are multiplied in float must be restored by plain arithmetic. ONNX
    /// Runtime computes that once, as it loads; a `DequantizeLinear` it would compute in every run.
    pub(crate) folds_arithmetic: bool,
    /// Whether a layer in integers takes its bias as `i32` codes.
    pub(crate) has_integer_bias: bool,
}

impl Dialect {
    /// The first opset with a scale for each channel, and with shapes in which 0 means 0.
    const LEAST_OPSET: i64 = 14;
    /// The first with a scale for each block, and with 4-bit types.
    const BLOCKED_OPSET: i64 = 21;

    /// For a model that will be raised from this `opset` as far as needed.
    pub(crate) fn new(runtime: Runtime, has_blocks: bool, opset: i64) -> Self {
        let is_onnx_runtime = runtime == Runtime::OnnxRuntime;
        let is_tensorrt = runtime == Runtime::TensorRt;
        let needed =
            if has_blocks && !is_onnx_runtime { Self::BLOCKED_OPSET } else { Self::LEAST_OPSET };
        Self {
            opset: opset.max(needed),
            activations: if is_tensorrt { Element::I8 } else { Element::U8 },
            has_product_operators: is_onnx_runtime,
            folds_arithmetic: is_onnx_runtime,
            has_integer_bias: !is_tensorrt,
        }
    }
}
