//! Pools over any number of axes, with dilations and every kind of padding.

use super::call::{Call, extents};
use super::value::Value;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::window::{Axis, Window};

/// The window, and the result's shape.
fn prepare(call: &Call) -> Result<(Window, Vec<usize>)> {
    let x = call.input(0)?;
    let kernel = extents(call.node.ints("kernel_shape").unwrap_or_default())?;
    let window = Window::new(call.node, x.shape.get(2..).unwrap_or_default(), &kernel)?;
    let mut axes = window.axes.iter();
    let is_useful =
        axes.all(|axis| axis.pads.iter().all(|&pad| pad <= (axis.kernel - 1) * axis.dilation));
    ensure!(is_useful, "its pads are as wide as its window");
    let shape = [x.shape[..2].to_vec(), window.sizes(|axis| axis.output)].concat();
    call.reserve(&shape, size_of::<f32>())?;
    call.reserve_patches(&window, 1)?;
    Ok((window, shape))
}

/// Folds `f` over each window of each plane, leaving padding out.
fn fold<T: Copy, U: Copy>(
    window: &Window,
    planes: &[T],
    start: U,
    f: impl Fn(U, T) -> U + Copy,
) -> Vec<U> {
    let (plane, positions, runs) = (window.plane(), window.positions(), window.runs());
    let mut out = vec![start; planes.len() / plane * positions];
    for (out, plane) in out.chunks_mut(positions).zip(planes.chunks(plane)) {
        runs.iter()
            .for_each(|run| window.along(run, &mut out[run.position..][..run.len], plane, f));
    }
    out
}

pub(super) fn max_pool(call: &mut Call) -> Result<Vec<Value>> {
    let ((window, shape), element) = (prepare(call)?, call.input(0)?.element);
    let x = call.take(0)?.cast(Element::F32);
    let largest =
        fold(&window, x.floats()?, f32::NEG_INFINITY, |best, x| if x > best { x } else { best });
    let mut outputs = vec![Tensor::new(Element::F32, &shape, largest).cast(element).into()];
    if call.node.output_at(1).is_some() {
        call.reserve(&x.shape, 16)?;
        let sizes = window.sizes(|axis| axis.input);
        let place = |index: usize| {
            let (mut rest, mut reversed) = (index, 0);
            for size in sizes.iter().rev() {
                (rest, reversed) = (rest / size, reversed * size + rest % size);
            }
            rest * window.plane() + reversed
        };
        // Column-major order has the first axis changing fastest.
        let place = |index| if call.node.flag("storage_order") { place(index) } else { index };
        let pairs = Vec::from_iter(
            x.floats()?.iter().enumerate().map(|(index, &x)| (x, place(index) as i64)),
        );
        let best = fold(&window, &pairs, (0.0, -1), |best, next| {
            if best.1 < 0 || next.0 > best.0 { next } else { best }
        });
        outputs.push(
            Tensor::wrapping(Element::I64, &shape, best.into_iter().map(|(_, index)| index)).into(),
        );
    }
    Ok(outputs)
}

pub(super) fn average_pool(call: &mut Call) -> Result<Tensor> {
    let ((window, shape), x) = (prepare(call)?, call.input(0)?);
    let mut sums = fold(&window, x.floats()?, 0.0, |sum, x| sum + x);
    let counts_pads = call.node.flag("count_include_pad");
    // ONNX's reference counts what `ceil_mode` adds past the pads. PyTorch and ONNX Runtime do not,
    // and that settles it only for the windows that exporters write.
    if counts_pads
        && call.node.flag("ceil_mode")
        && window.axes.iter().any(|axis| axis.dilation > 1 && axis.overhangs())
    {
        return call.unsupported("count_include_pad with a dilated window that ends past the pads");
    }
    let counted = |axis: &Axis, position: i64| {
        let [front, back] = if counts_pads { axis.pads } else { [0, 0] };
        let taps =
            (0..axis.kernel).map(|tap| position * axis.stride + tap * axis.dilation - axis.pads[0]);
        taps.filter(|at| (-front..axis.input + back).contains(at)).count() as f32
    };
    let counts = window.axes.iter().fold(vec![1f32], |outer, axis| {
        let own = Vec::from_iter((0..axis.output).map(|position| counted(axis, position)));
        outer.iter().flat_map(|outer| own.iter().map(move |own| outer * own)).collect()
    });
    for plane in sums.chunks_mut(counts.len()) {
        plane.iter_mut().zip(&counts).for_each(|(sum, count)| *sum /= count.max(1.0));
    }
    Ok(Tensor::new(x.element, &shape, sums))
}

pub(super) fn lp_pool(call: &mut Call) -> Result<Tensor> {
    let ((window, shape), x) = (prepare(call)?, call.input(0)?);
    let power = call.node.int("p").unwrap_or(2) as f32;
    let sums = fold(&window, x.floats()?, 0.0, |sum, x| sum + x.abs().powf(power));
    Ok(Tensor::new(x.element, &shape, sums).map_floats(|sum| sum.powf(power.recip())))
}
