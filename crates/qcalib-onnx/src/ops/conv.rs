//! Convolutions of floats over any number of axes, and their transposes.

use rten::BufferPool;
use rten::ops::Padding;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::{NdTensorView, TensorView};

use super::call::Call;
use super::delegate::in_rten;
use super::packed::{failure, matrix};
use super::winograd;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::window::Window;

/// A convolution's sizes, checked against each other.
pub(super) struct Conv {
    pub(super) window: Window,
    pub(super) groups: usize,
    /// Input channels in a group.
    channels: usize,
    /// The result's.
    pub(super) shape: Vec<usize>,
}

impl Conv {
    pub(super) fn new(call: &Call, x: &[usize], w: &[usize]) -> Result<Self> {
        let groups = groups(call, x, w)?;
        ensure!(
            w[1].checked_mul(groups) == Some(x[1]),
            "weights of {w:?} in {groups} groups do not suit {x:?}"
        );
        let window = Window::new(call.node, &x[2..], &w[2..])?;
        let shape = [vec![x[0], w[0]], window.sizes(|axis| axis.output)].concat();
        call.reserve(&shape, size_of::<f32>())?;
        // rten lists where each position starts.
        call.reserve(&shape[2..], 16)?;
        Ok(Self { window, groups, channels: w[1], shape })
    }

    /// The number of input values in one group of one sample.
    pub(super) fn group_len(&self) -> usize {
        self.channels * self.window.plane()
    }
}

fn groups(call: &Call, x: &[usize], w: &[usize]) -> Result<usize> {
    let groups = call.node.int("group").unwrap_or(1) as usize;
    let suits = x.len() > 2 && w.len() == x.len() && !w.contains(&0) && w[0].is_multiple_of(groups);
    ensure!(suits, "weights of {w:?} in {groups} groups do not suit {x:?}");
    Ok(groups)
}

fn bias<'a>(call: &'a Call, channels: usize) -> Result<Option<&'a [f32]>> {
    let bias = call.optional(2).map(Tensor::floats).transpose()?;
    ensure!(
        bias.is_none_or(|bias| bias.len() == channels),
        "expected a bias for {channels} channels"
    );
    Ok(bias)
}

/// A result that holds each channel's bias.
fn biased(shape: &[usize], bias: Option<&[f32]>) -> Vec<f32> {
    let mut out = vec![0.0; shape.iter().product()];
    let planes = out.chunks_mut(shape[2..].iter().product());
    planes.zip(bias.unwrap_or_default().iter().cycle()).for_each(|(plane, &bias)| plane.fill(bias));
    out
}

/// `out = a × b + beta × out`.
pub(super) fn multiply(
    out: &mut [f32],
    a: NdTensorView<f32, 2>,
    b: NdTensorView<f32, 2>,
    beta: f32,
) -> Result<()> {
    let options = GemmOptions { beta, ..GemmOptions::default() };
    GemmExecutor::<f32>::new()
        .gemm(out, GemmInputA::Unpacked(a), GemmInputB::Unpacked(b), options)
        .map_err(failure)
}

pub(super) fn conv(call: &mut Call) -> Result<Tensor> {
    let (x, w) = (call.input(0)?, call.input(1)?);
    let (conv, bias) = (Conv::new(call, &x.shape, &w.shape)?, bias(call, w.shape[0])?);
    let (inputs, weights) = ((x.floats()?, conv.channels), (w.floats()?, bias));
    if conv.groups == 1
        && let Some(y) = winograd::convolve(call, &conv.window, inputs, weights)?
    {
        return Ok(Tensor::new(x.element, &conv.shape, y));
    }
    convolve(call, &conv, x, w, bias)
}

pub(super) fn convolve(
    call: &Call,
    conv: &Conv,
    x: &Tensor,
    w: &Tensor,
    bias: Option<&[f32]>,
) -> Result<Tensor> {
    let (window, inputs, weights) = (&conv.window, x.floats()?, w.floats()?);
    // rten has one and two axes, and goes wrong where a window can lie wholly in the padding.
    let is_plain = window.axes.iter().all(|axis| {
        axis.pads.iter().all(|&pad| pad <= (axis.kernel - 1) * axis.dilation && pad <= axis.input)
    });
    if window.axes.len() <= 2 && is_plain && !inputs.is_empty() {
        let pads = [window.sizes(|axis| axis.pads[0]), window.sizes(|axis| axis.pads[1])].concat();
        let y = in_rten(call.node, || {
            rten::ops::conv::<f32, f32, f32>(
                &BufferPool::new(),
                TensorView::from_data(&x.shape[..], inputs),
                TensorView::from_data(&w.shape[..], weights),
                bias.map(|bias| NdTensorView::from_data([bias.len()], bias)),
                Padding::Fixed(pads.into()),
                conv.groups,
                &window.sizes(|axis| axis.stride),
                &window.sizes(|axis| axis.dilation),
            )
        })?;
        return Tensor::new(x.element, &conv.shape, y.into_data()).checked();
    }
    call.reserve_patches(window, conv.channels)?;
    let (filters, depth, positions) =
        (w.shape[0] / conv.groups, w.len() / w.shape[0], window.positions());
    let mut out = biased(&conv.shape, bias);
    let groups = inputs.chunks(conv.group_len()).zip(weights.chunks(filters * depth).cycle());
    for (out, (planes, weights)) in out.chunks_mut(filters * positions).zip(groups) {
        let patches = window.patches(planes, 0.0);
        multiply(
            out,
            matrix(weights, [filters, depth], false),
            matrix(&patches, [depth, positions], false),
            1.0,
        )?;
    }
    Ok(Tensor::new(x.element, &conv.shape, out))
}

pub(super) fn conv_transpose(call: &mut Call) -> Result<Tensor> {
    let (x, w) = (call.input(0)?, call.input(1)?);
    let groups = groups(call, &x.shape, &w.shape)?;
    ensure!(w.shape[0] == x.shape[1], "weights of {:?} do not suit {:?}", w.shape, x.shape);
    let window = Window::transposed(call.node, &x.shape[2..], &w.shape[2..])?;
    let (channels, filters) = (w.shape[0] / groups, w.shape[1]);
    let shape = [vec![x.shape[0], groups * filters], window.sizes(|axis| axis.input)].concat();
    call.reserve(&shape, size_of::<f32>())?;
    call.reserve_patches(&window, filters)?;
    let (rows, positions, plane) = (filters * window.taps(), window.positions(), window.plane());
    let (mut out, mut patches) =
        (biased(&shape, bias(call, shape[1])?), vec![0.0; rows * positions]);
    let groups =
        x.floats()?.chunks(channels * positions).zip(w.floats()?.chunks(channels * rows).cycle());
    let (runs, stride) = (window.runs(), window.stride());
    for (out, (planes, weights)) in out.chunks_mut(filters * plane).zip(groups) {
        multiply(
            &mut patches,
            matrix(weights, [rows, channels], true),
            matrix(planes, [channels, positions], false),
            0.0,
        )?;
        for (out, patches) in out.chunks_mut(plane).zip(patches.chunks(window.taps() * positions)) {
            for run in &runs {
                let terms = &patches[run.tap * positions + run.position..][..run.len];
                out[run.element..].iter_mut().step_by(stride).zip(terms).for_each(|(y, x)| *y += x);
            }
        }
    }
    Ok(Tensor::new(x.element, &shape, out))
}
