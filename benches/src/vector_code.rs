//! Where a peer runs vector code.
//!
//! It does in a row if its hot loop has packed instructions on full vectors, whether a person or
//! the compiler wrote them. To judge a new peer or job, look at that loop with `perf annotate`.

/// Whether `peer` is vector code in the rows of `job`. What is not named here is not.
pub(crate) fn is_vector_code(peer: &str, job: &str) -> bool {
    let (operation, variant) = job.split_once('/').unwrap_or((job, ""));
    match (peer, operation, variant) {
        // Only OpenCV fills a vector from three interleaved channels, and only to add them.
        (_, _, "rgb") => peer == "OpenCV" && matches!(operation, "sum_f32" | "mean_i8"),
        (_, "argmax_f32", "middle") => false,
        // A row of ten is shorter than a vector.
        (_, "softmax_f32" | "softmax_i8", "10") => false,
        (_, "softmax_i8", _) => peer == "oneDNN",
        // Its pooling of one channel uses one lane.
        ("XNNPACK (Debian)", _, "flat") => false,
        // LiteRT keeps this operator for itself.
        ("XNNPACK (LiteRT)", "average_pool_i8", _) => false,
        ("XNNPACK (Debian)" | "XNNPACK (LiteRT)" | "oneDNN" | "OpenCV" | "ggml", ..) => true,
        ("rten" | "rten MinMax" | "rten MaxNum" | "ndarray", ..) => true,
        ("argminmax" | "simsimd" | "numkong", ..) => true,
        ("ggml reference", _, variant) => variant == "decode",
        ("PyTorch", ..) => matches!(operation, "widen" | "narrow"),
        ("NumPy", "histogram" | "collect", _) | ("NumPy", "sum_f32", "flat") => false,
        ("NumPy", ..) => true,
        ("LiteRT", "sum_f32" | "mean_f32" | "max_f32" | "min_f32", "flat") => false,
        ("LiteRT", "max_i8" | "mean_i8" | "table_i8" | "average_pool_i8", _) => false,
        ("LiteRT", ..) => true,
        ("ONNX Runtime", "argmax_f32" | "argmin_f32" | "argmax_i8" | "table_i8", _) => false,
        ("ONNX Runtime", "quantize_per_axis" | "dequantize_per_axis", _) => false,
        ("ONNX Runtime", "max_i8", "middle") => false,
        ("ONNX Runtime" | "ONNX Runtime exact", ..) => true,
        _ => false,
    }
}
