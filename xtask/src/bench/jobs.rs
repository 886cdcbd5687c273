//! The jobs that are counted on aarch64.

/// One or more steps of `benches/devices`.
pub(super) struct Job {
    pub(super) name: String,
    pub(super) steps: Vec<String>,
    /// The least ratio of XNNPACK's instructions to ours that we aim at.
    pub(super) target: f64,
    /// How far a byte of XNNPACK's output may be from ours.
    pub(super) tolerance: u8,
}

impl Job {
    /// Whether XNNPACK does it in vector code. Its 8-bit softmax is a scalar loop over a table.
    pub(super) fn has_vector_peer(&self) -> bool {
        self.name != "softmax_i8"
    }
}

pub(super) fn all() -> Vec<Job> {
    let job = |name: &str, steps: Vec<String>, target, tolerance| Job {
        name: name.to_owned(),
        steps,
        target,
        tolerance,
    };
    let single =
        |name, step: &str, target, tolerance| job(name, vec![step.into()], target, tolerance);
    let product = |[m, k, n]: [usize; 3]| {
        job(&format!("matmul_i8/{m}x{k}x{n}"), vec![format!("matmul:{m},{k},{n}")], 0.9, 0)
    };
    let layers = mobilenet_v2();
    let steps = |name, wanted: fn(&&Convolution) -> bool| {
        layers.iter().filter(wanted).map(|layer| layer.step(name)).collect()
    };
    let mut jobs =
        Vec::from([[48, 128, 64], [1, 768, 3072], [64, 384, 1536], [3136, 576, 64]].map(product));
    jobs.extend([
        single("conv_i8", "conv:56,64,64,3,1,1", 0.8, 0),
        job("depthwise_i8", steps("conv", |layer| layer.groups > 1), 0.8, 0),
        job("mobilenet_v2", steps("conv", |_| true), 0.8, 0),
        job("mobilenet_v2/fixed", steps("conv-fixed", |_| true), 0.8, 1),
        // Small enough for their cycles to be modelled.
        single("conv_i8/small", "conv:8,32,32,3,1,1", 0.8, 0),
        single("depthwise_i8/small", "conv:8,144,144,3,1,144", 0.8, 0),
        single("dequantize", "dequantize:4096", 0.9, 0),
        single("add", "add:4096", 0.9, 1),
        single("mean_i8", "mean:49,1280", 0.9, 1),
        single("quantize", "quantize:4096", 0.7, 1),
        single("requantize", "requantize:4096", 0.7, 1),
        single("softmax_i8", "softmax:4,1000", 3.0, 1),
    ]);
    jobs
}

/// Of a square image.
struct Convolution {
    side: usize,
    channels: usize,
    outputs: usize,
    size: usize,
    stride: usize,
    groups: usize,
}

impl Convolution {
    fn pointwise(side: usize, channels: usize, outputs: usize) -> Self {
        Self { side, channels, outputs, size: 1, stride: 1, groups: 1 }
    }

    fn step(&self, name: &str) -> String {
        let Self { side, channels, outputs, size, stride, groups } = self;
        format!("{name}:{side},{channels},{outputs},{size},{stride},{groups}")
    }
}

/// Its convolutions and its classifier, at 224 × 224.
fn mobilenet_v2() -> Vec<Convolution> {
    /// Expansion, outputs, repeats and first stride, from table 2 of its paper.
    const STAGES: [[usize; 4]; 7] = [
        [1, 16, 1, 1],
        [6, 24, 2, 2],
        [6, 32, 3, 2],
        [6, 64, 4, 2],
        [6, 96, 3, 1],
        [6, 160, 3, 2],
        [6, 320, 1, 1],
    ];
    let mut layers = vec![Convolution { size: 3, stride: 2, ..Convolution::pointwise(224, 3, 32) }];
    let (mut side, mut channels) = (112, 32);
    for [expansion, outputs, repeats, first_stride] in STAGES {
        for block in 0..repeats {
            let (wide, stride) = (expansion * channels, if block == 0 { first_stride } else { 1 });
            if expansion > 1 {
                layers.push(Convolution::pointwise(side, channels, wide));
            }
            layers.push(Convolution {
                size: 3,
                stride,
                groups: wide,
                ..Convolution::pointwise(side, wide, wide)
            });
            (side, channels) = (side / stride, outputs);
            layers.push(Convolution::pointwise(side, wide, outputs));
        }
    }
    layers.extend([
        Convolution::pointwise(side, channels, 1280),
        Convolution::pointwise(1, 1280, 1000),
    ]);
    layers
}

/// The last column of a table.
pub(super) fn verdict(agrees: bool, is_met: bool) -> &'static str {
    match (agrees, is_met) {
        (false, _) => "OUTPUTS DIFFER",
        (true, true) => "met",
        (true, false) => "missed",
    }
}
