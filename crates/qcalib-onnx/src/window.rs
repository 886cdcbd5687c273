//! A window that slides over any number of axes, as convolutions and pools describe it.

use crate::error::{Error, Result, ensure};
use crate::proto::NodeProto;

/// Sizes are far below where their products could overflow.
const MOST: i64 = 1 << 31;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    /// The extent that the window slides over.
    pub(crate) input: i64,
    /// How many positions it takes.
    pub(crate) output: i64,
    pub(crate) kernel: i64,
    pub(crate) stride: i64,
    pub(crate) dilation: i64,
    /// Padding at the front and the back. It is negative only for a transposed convolution.
    pub(crate) pads: [i64; 2],
}

impl Axis {
    fn reach(&self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }

    /// Whether the last window ends past the padding.
    pub(crate) fn overhangs(&self) -> bool {
        (self.output - 1) * self.stride + self.reach() > self.input + self.pads[0] + self.pads[1]
    }

    /// Splits padding between the ends. An odd one goes to the back if `upper`.
    fn share(&mut self, total: i64, upper: bool) {
        let half = total / 2;
        self.pads = if upper { [half, total - half] } else { [total - half, half] };
    }

    /// The first position at which this tap is inside the input, how many follow, and where it is.
    fn inside(&self, tap: i64) -> (usize, usize, usize) {
        let offset = tap * self.dilation - self.pads[0];
        let first = (-offset + self.stride - 1).div_euclid(self.stride).max(0);
        let end = ((self.input - 1 - offset).div_euclid(self.stride) + 1).min(self.output);
        (first as usize, (end - first).max(0) as usize, (first * self.stride + offset) as usize)
    }
}

/// Where one tap of the window reads for consecutive positions along the last axis.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) tap: usize,
    pub(crate) position: usize,
    /// The first element read. The next is a stride further.
    pub(crate) element: usize,
    pub(crate) len: usize,
}

pub(crate) struct Window {
    /// At least one.
    pub(crate) axes: Vec<Axis>,
}

impl Window {
    /// The node's attributes, with ONNX's defaults. The caller sets `output` and settles the padding.
    fn read(node: &NodeProto, input: &[usize], kernel: &[usize]) -> Result<Vec<Axis>> {
        let rank = input.len();
        ensure!(rank > 0 && kernel.len() == rank, "a window of {kernel:?} does not suit {input:?}");
        let list = |name, len, least: i64| {
            let listed = node.ints(name).filter(|values| !values.is_empty());
            let values = listed.map_or_else(|| vec![least; len], Vec::from);
            let is_valid =
                values.len() == len && values.iter().all(|value| (least..MOST).contains(value));
            ensure!(is_valid, "the {name} {values:?} do not suit {rank} axes");
            Ok::<_, Error>(values)
        };
        let (strides, dilations, pads) =
            (list("strides", rank, 1)?, list("dilations", rank, 1)?, list("pads", 2 * rank, 0)?);
        let is_valid = input.iter().chain(kernel).all(|extent| (1..MOST as usize).contains(extent));
        ensure!(is_valid, "a window of {kernel:?} does not suit {input:?}");
        let is_explicit = node.text("auto_pad") != Some("VALID");
        let axes = (0..rank).map(|axis| Axis {
            input: input[axis] as i64,
            output: 0,
            kernel: kernel[axis] as i64,
            stride: strides[axis],
            dilation: dilations[axis],
            pads: if is_explicit { [pads[axis], pads[rank + axis]] } else { [0, 0] },
        });
        Ok(axes.collect())
    }

    /// For `SAME_UPPER` and `SAME_LOWER`, whether it is the first.
    fn same(node: &NodeProto) -> Result<Option<bool>> {
        match node.text("auto_pad") {
            None | Some("" | "NOTSET" | "VALID") => Ok(None),
            Some(mode @ ("SAME_UPPER" | "SAME_LOWER")) => Ok(Some(mode == "SAME_UPPER")),
            Some(mode) => Err(Error::unsupported(node, format!("the auto_pad {mode}"))),
        }
    }

    /// `input` and `kernel` are the extents of the spatial axes.
    pub(crate) fn new(node: &NodeProto, input: &[usize], kernel: &[usize]) -> Result<Self> {
        let mut axes = Self::read(node, input, kernel)?;
        for axis in &mut axes {
            if let Some(upper) = Self::same(node)? {
                let last = (axis.input - 1) / axis.stride * axis.stride;
                axis.share((last + axis.reach() - axis.input).max(0), upper);
            }
            let room = axis.input + axis.pads[0] + axis.pads[1] - axis.reach();
            let rounding = if node.flag("ceil_mode") { axis.stride - 1 } else { 0 };
            axis.output = (room + rounding).div_euclid(axis.stride) + 1;
            // Rounding up adds no window that would start in the padding at the back.
            if node.flag("ceil_mode")
                && (axis.output - 1) * axis.stride >= axis.input + axis.pads[0]
            {
                axis.output -= 1;
            }
            ensure!(axis.output > 0, "a window of {kernel:?} does not fit in {input:?}");
        }
        Ok(Self { axes })
    }

    /// The window of the convolution that gives `positions` from a transposed one's result.
    pub(crate) fn transposed(
        node: &NodeProto,
        positions: &[usize],
        kernel: &[usize],
    ) -> Result<Self> {
        let (mut axes, same) = (Self::read(node, positions, kernel)?, Self::same(node)?);
        let rank = axes.len();
        for (index, axis) in axes.iter_mut().enumerate() {
            let listed = |name| {
                let value = node.ints(name)?.iter().rev().nth(rank - 1 - index)?;
                Some((*value).clamp(0, MOST))
            };
            axis.output = axis.input;
            let full = ((axis.output - 1) * axis.stride + axis.reach()).min(MOST * MOST);
            let full = full + listed("output_padding").unwrap_or(0);
            let wished = listed("output_shape").or(same.map(|_| axis.output * axis.stride));
            // ONNX's text makes up the difference, and ONNX Runtime does not.
            if listed("output_shape").is_none() && wished > Some(full) {
                let cause = "auto_pad with a window that is smaller than its stride";
                return Err(Error::unsupported(node, cause));
            }
            if let Some(wished) = wished {
                axis.share((full - wished).max(0), same == Some(true));
            }
            axis.input = wished.unwrap_or(full - axis.pads[0] - axis.pads[1]);
            ensure!(
                (1..MOST).contains(&axis.input),
                "the result would have an extent of {}",
                axis.input
            );
        }
        Ok(Self { axes })
    }

    pub(crate) fn sizes(&self, size: impl Fn(&Axis) -> i64) -> Vec<usize> {
        self.axes.iter().map(|axis| size(axis) as usize).collect()
    }

    pub(crate) fn positions(&self) -> usize {
        self.sizes(|axis| axis.output).iter().product()
    }

    /// The number of elements that it slides over.
    pub(crate) fn plane(&self) -> usize {
        self.sizes(|axis| axis.input).iter().product()
    }

    pub(crate) fn taps(&self) -> usize {
        self.sizes(|axis| axis.kernel).iter().product()
    }

    pub(crate) fn stride(&self) -> usize {
        self.axes[self.axes.len() - 1].stride as usize
    }

    /// Every read that is not of padding. For each position, the taps come in order.
    pub(crate) fn runs(&self) -> Vec<Run> {
        let mut runs = vec![Run { tap: 0, position: 0, element: 0, len: 1 }];
        for (index, axis) in self.axes.iter().enumerate() {
            let mut deeper = Vec::new();
            for (outer, tap) in
                runs.iter().flat_map(|run| (0..axis.kernel).map(move |tap| (run, tap)))
            {
                let (first, len, element) = axis.inside(tap);
                let starts = if index + 1 == self.axes.len() { len.min(1) } else { len };
                deeper.extend((0..starts).map(|step| Run {
                    tap: outer.tap * axis.kernel as usize + tap as usize,
                    position: outer.position * axis.output as usize + first + step,
                    element: outer.element * axis.input as usize
                        + element
                        + step * axis.stride as usize,
                    len,
                }));
            }
            runs = deeper;
        }
        runs
    }

    /// A matrix with a row for each tap of each plane, and a column for each position.
    pub(crate) fn patches<T: Copy>(&self, planes: &[T], padding: T) -> Vec<T> {
        let (plane, positions, runs) = (self.plane(), self.positions(), self.runs());
        let mut out = vec![padding; planes.len() / plane * self.taps() * positions];
        for (out, plane) in out.chunks_mut(self.taps() * positions).zip(planes.chunks(plane)) {
            for run in &runs {
                let out = &mut out[run.tap * positions + run.position..][..run.len];
                self.along(run, out, plane, |_, x| x);
            }
        }
        out
    }

    /// Updates each of `out` with the element that the run reads for it.
    #[inline]
    pub(crate) fn along<T: Copy, U: Copy>(
        &self,
        run: &Run,
        out: &mut [U],
        plane: &[T],
        f: impl Fn(U, T) -> U,
    ) {
        let read = &plane[run.element..];
        match self.stride() {
            1 => out.iter_mut().zip(read).for_each(|(y, &x)| *y = f(*y, x)),
            stride => out.iter_mut().enumerate().for_each(|(i, y)| *y = f(*y, read[i * stride])),
        }
    }
}
