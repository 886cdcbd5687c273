//! What a runtime on a CPU offers a site, and at which price.

use qcalib::Grid;

/// Who will run the quantized model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// ONNX Runtime on a CPU. It gets whatever it runs fastest.
    #[default]
    OnnxRuntime,
    /// OpenVINO: Q/DQ pairs of standard operators, with fixed scales.
    OpenVino,
    /// TensorRT: the same, but symmetric, and with biases in float.
    TensorRt,
}

/// The CPUs that the quantized model will run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// Right on every CPU, and priced for x86 without VNNI, where int8 gains least.
    #[default]
    Any,
    /// x86 with AVX-512 VNNI or AVX-VNNI. The model may saturate on other x86 CPUs.
    X86Vnni,
    /// 64-bit Arm with the dot product. The model may saturate on x86 without VNNI.
    Arm64,
}

/// The forms that a runtime on a CPU offers, their limits and their costs.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The codes of an input with a fixed scale.
    pub activations: Grid,
    /// Whether 4-bit blocks have zero points.
    pub int4_zero_points: bool,
    /// Whether an output's last 4-bit block may be short.
    pub ragged_blocks: bool,
    /// Whether a product can give each row of its input a scale at run time.
    pub row_scales: bool,
    /// Whether transposed convolutions have an integer kernel.
    pub transposed_kernel: bool,
    /// Whether a convolution runs in integers only if its output becomes codes too. If not, the
    /// runtime works out for itself where to convert.
    pub coded_outputs: bool,
    /// Whether its kernels add two products in a saturating `i16`, so that weights must be bounded.
    pub saturates: bool,
    /// Whether it runs on a CPU.
    pub is_cpu: bool,
    /// What things take.
    pub prices: Prices,
}

/// Times, in units of one float multiply-add of a large product.
///
/// They are constants and never measured on the spot, so that the same input always gives the same
/// model. Those for any CPU follow ONNX Runtime's profiles on AVX2. Those for dot products are from
/// `cargo xtask quality prices` on a Zen 5, but for `fetch`, and were not measured on Arm.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    /// An 8-bit multiply-add of a product.
    pub integer: f64,
    /// An 8-bit multiply-add of a convolution.
    pub integer_convolution: f64,
    /// A multiply-add with a 4-bit weight.
    pub int4: f64,
    /// A multiply-add of a depthwise convolution, which is bound by memory.
    pub depthwise: f64,
    /// A multiply-add of a rotation, whose matrix is small.
    pub rotation: f64,
    /// One value of an elementwise operator.
    pub pass: f64,
    /// One value of a sigmoid or a product on codes.
    pub gate: f64,
    /// One value between floats and a convolution's codes, whose layouts differ too.
    pub conversion: f64,
    /// Fetching one float weight from a cache.
    pub fetch: f64,
    /// Fetching one from memory.
    pub far_fetch: f64,
    /// Dispatching one node.
    pub node: f64,
}

impl Prices {
    const X86: Self = Self {
        integer: 0.6,
        integer_convolution: 0.6,
        int4: 1.0,
        depthwise: 3.0,
        rotation: 1.2,
        pass: 10.0,
        gate: 16.0,
        conversion: 35.0,
        fetch: 4.0,
        far_fetch: 8.0,
        node: 3e4,
    };
    /// One instruction does four multiply-adds where floats get one.
    const DOT_PRODUCTS: Self = Self {
        integer: 0.29,
        integer_convolution: 0.25,
        int4: 1.05,
        depthwise: 4.0,
        rotation: 1.25,
        pass: 13.0,
        gate: 24.0,
        // As on ResNet-50's large tensors. Small ones take 24.
        conversion: 35.0,
        fetch: 4.0,
        far_fetch: 14.0,
        node: 4.5e4,
    };
}

impl Target {
    /// What this runtime offers on these CPUs.
    pub fn new(runtime: Runtime, processor: Processor) -> Self {
        let onnx_runtime = Self {
            activations: Grid::U8,
            int4_zero_points: true,
            ragged_blocks: true,
            row_scales: true,
            transposed_kernel: false,
            coded_outputs: true,
            saturates: processor == Processor::Any,
            is_cpu: true,
            prices: match processor {
                Processor::Any => Prices::X86,
                Processor::X86Vnni | Processor::Arm64 => Prices::DOT_PRODUCTS,
            },
        };
        let openvino = Self {
            ragged_blocks: false,
            row_scales: false,
            transposed_kernel: true,
            coded_outputs: false,
            ..onnx_runtime
        };
        match runtime {
            Runtime::OnnxRuntime => onnx_runtime,
            Runtime::OpenVino => openvino,
            Runtime::TensorRt => Self {
                activations: Grid::I8_SYMMETRIC,
                int4_zero_points: false,
                is_cpu: false,
                ..openvino
            },
        }
    }

    /// The same forms on a CPU with dot products, if this target is for one without.
    pub fn with_dot_products(self) -> Option<Self> {
        (self.is_cpu && self.saturates).then_some(Self { prices: Prices::DOT_PRODUCTS, ..self })
    }
}
