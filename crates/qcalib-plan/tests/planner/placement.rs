//! Which tensors between convolutions become codes.

use qcalib_plan::Input::{Fixed, Float};
use qcalib_plan::{Link, LinkKind, LinkedTensor, Network, Placement, Processor, Runtime, Target};

/// 0 → convolution → 1 → convolution → 2; 1 + 2 → 3 → convolution → 4 → pool → 5.
fn residual() -> Network {
    let link = |kind, inputs: &[usize], output| Link { kind, inputs: inputs.into(), output };
    let links = vec![
        link(LinkKind::Site(0), &[0], 1),
        link(LinkKind::Site(1), &[1], 2),
        link(LinkKind::Joint, &[1, 2], 3),
        link(LinkKind::Site(2), &[3], 4),
        link(LinkKind::Move, &[4], 5),
    ];
    let tensor = |index: usize| LinkedTensor { name: index.to_string(), values: 1.0, readers: 1 };
    Network { links, tensors: (0..6).map(tensor).collect(), ..Network::default() }
}

#[test]
fn a_joint_reads_codes_only_between_convolutions_that_do() {
    let target = Target::new(Runtime::OnnxRuntime, Processor::Any);
    let place = |inputs: [_; 3]| Placement::of(&residual(), &target, &inputs);
    assert_eq!(place([Fixed; 3]).is_integer, [true, true, true, true, false]);
    assert_eq!(place([Fixed; 3]).is_only_codes, [false, true, true, true, true, false]);
    assert_eq!(place([Fixed, Fixed, Float]).is_integer, [true, true, false, false, false]);
    assert_eq!(place([Fixed, Float, Fixed]).is_integer, [true, false, false, true, false]);
}

#[test]
fn other_runtimes_get_codes_at_inputs_alone() {
    let placement =
        Placement::of(&residual(), &Target::new(Runtime::OpenVino, Processor::Any), &[Fixed; 3]);
    assert!(placement.is_integer[2] && !placement.is_only_codes.contains(&true));
}
