//! `Resize` in every mode, one axis at a time.

use super::call::{Call, around, distinct, extents};
use super::movement::pick;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::tensor::Tensor;

/// How one axis is resized.
struct Stretch {
    axis: usize,
    from: usize,
    to: usize,
    scale: f32,
    /// Whether `to` is less than `scale` asks for.
    is_rounded: bool,
    /// The part that `tf_crop_and_resize` takes, from 0 to 1.
    part: [f32; 2],
}

fn stretches(call: &Call, shape: &[usize]) -> Result<Vec<Stretch>> {
    let axes = call.node.ints("axes").map_or_else(|| (0..shape.len() as i64).collect(), Vec::from);
    let axes = distinct(&axes, shape.len())?;
    let given = |index| call.optional(index).filter(|input| input.len() > 0);
    let lengths = Vec::from_iter(axes.iter().map(|&axis| shape[axis] as f32));
    let (mut scales, mut sizes);
    if let Some(given) = given(3) {
        sizes = extents(&given.integers()?)?;
        scales =
            Vec::from_iter(sizes.iter().zip(&lengths).map(|(&size, length)| size as f32 / length));
        if let Some(policy @ ("not_larger" | "not_smaller")) =
            call.node.text("keep_aspect_ratio_policy")
        {
            let common = scales.iter().copied().reduce(if policy == "not_larger" {
                f32::min
            } else {
                f32::max
            });
            scales.fill(common.unwrap_or(1.0));
            sizes = lengths
                .iter()
                .zip(&scales)
                .map(|(length, scale)| (length * scale).round() as usize)
                .collect();
        }
    } else {
        scales = call.input(2)?.floats()?.to_vec();
        ensure!(
            scales.iter().all(|&scale| scale > 0.0),
            "the scales {scales:?} are not all positive"
        );
        sizes =
            lengths.iter().zip(&scales).map(|(length, scale)| (length * scale) as usize).collect();
    }
    let count = axes.len();
    ensure!(
        sizes.len() == count && scales.len() == count,
        "expected a scale or a size for {count} axes"
    );
    let part = given(1).and_then(Tensor::as_floats).filter(|part| part.len() == 2 * count);
    let stretches = axes.into_iter().enumerate().map(|(index, axis)| Stretch {
        axis,
        from: shape[axis],
        to: sizes[index],
        scale: scales[index],
        is_rounded: (lengths[index] * scales[index] - sizes[index] as f32).abs() > 0.01,
        part: part.map_or([0.0, 1.0], |part| [part[index], part[count + index]]),
    });
    Ok(stretches.collect())
}

impl Stretch {
    /// Where each output lies among the inputs. In f32, as ONNX Runtime, so that ties fall alike.
    fn coordinates(&self, call: &Call, mode: &str) -> Result<Vec<f32>> {
        let Self { scale, part: [start, end], .. } = *self;
        let (from, to) = (self.from as f32, self.to as f32);
        let map: &dyn Fn(f32) -> f32 = match mode {
            // ONNX's text uses the unrounded length here, and ONNX Runtime the rounded one.
            "align_corners" if self.is_rounded => {
                return call.unsupported("align_corners with a scale that gives no whole size");
            }
            "align_corners" | "pytorch_half_pixel" if self.to == 1 => &|_| 0.0,
            "align_corners" => &|x| x * (from - 1.0) / (to - 1.0),
            "half_pixel" | "pytorch_half_pixel" => &|x| (x + 0.5) / scale - 0.5,
            "half_pixel_symmetric" => {
                &|x| from / 2.0 * (1.0 - to / (scale * from)) + (x + 0.5) / scale - 0.5
            }
            "asymmetric" => &|x| x / scale,
            "tf_half_pixel_for_nn" => &|x| (x + 0.5) / scale,
            "tf_crop_and_resize" if self.to == 1 => &|_| 0.5 * (start + end) * (from - 1.0),
            "tf_crop_and_resize" => {
                &|x| start * (from - 1.0) + x * (end - start) * (from - 1.0) / (to - 1.0)
            }
            _ => return call.unsupported(format!("the coordinate_transformation_mode {mode}")),
        };
        Ok((0..call.reserve(&[self.to], 128)?).map(|x| map(x as f32)).collect())
    }

    fn nearest(&self, call: &Call, coordinates: &[f32]) -> Result<Vec<usize>> {
        let round: fn(f32) -> f32 =
            match call.node.text("nearest_mode").unwrap_or("round_prefer_floor") {
                "round_prefer_floor" => |x| (x - 0.5).ceil(),
                "round_prefer_ceil" => |x| (x + 0.5).floor(),
                "floor" => f32::floor,
                "ceil" => f32::ceil,
                mode => return call.unsupported(format!("the nearest_mode {mode}")),
            };
        Ok(coordinates.iter().map(|&x| (round(x) as usize).min(self.from - 1)).collect())
    }

    /// The inputs that make the output at `x`, each with its weight.
    fn taps(&self, call: &Call, x: f32, is_cubic: bool) -> Vec<(usize, f32)> {
        let a = call.node.float("cubic_coeff_a").unwrap_or(-0.75);
        let filter = |d: f32| match d {
            _ if !is_cubic => (1.0 - d).max(0.0),
            ..=1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            ..2.0 => ((a * d - 5.0 * a) * d + 8.0 * a) * d - 4.0 * a,
            _ => 0.0,
        };
        let squeeze = if call.node.flag("antialias") { self.scale.min(1.0) } else { 1.0 };
        let (reach, last) = (if is_cubic { 2.0 } else { 1.0 } / squeeze, self.from as i64 - 1);
        let x = x.clamp(-1.0, self.from as f32);
        let near = (x - reach).ceil() as i64..=(x + reach).floor() as i64;
        let near = near.filter(|at| !call.node.flag("exclude_outside") || (0..=last).contains(at));
        let taps =
            near.map(|at| (at.clamp(0, last) as usize, filter((at as f32 - x).abs() * squeeze)));
        let taps = Vec::from_iter(taps.filter(|&(_, weight)| weight != 0.0));
        let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
        taps.into_iter().map(|(at, weight)| (at, weight / total)).collect()
    }

    fn interpolate(&self, call: &Call, x: &Tensor, taps: &[Vec<(usize, f32)>]) -> Result<Tensor> {
        let (inner, mut shape) = (around(&x.shape, self.axis).2, x.shape.clone());
        shape[self.axis] = self.to;
        let mut out = vec![0f32; call.reserve(&shape, size_of::<f32>())?];
        for (out, block) in
            out.chunks_mut(self.to * inner).zip(x.floats()?.chunks(self.from * inner))
        {
            for (out, taps) in out.chunks_mut(inner).zip(taps) {
                for &(at, weight) in taps {
                    out.iter_mut().zip(&block[at * inner..]).for_each(|(y, x)| *y += weight * x);
                }
            }
        }
        Ok(Tensor::new(x.element, &shape, out))
    }
}

pub(super) fn resize(call: &mut Call) -> Result<Tensor> {
    let mut x = call.take(0)?;
    let transform = call.node.text("coordinate_transformation_mode").unwrap_or("half_pixel");
    let (mode, is_crop) =
        (call.node.text("mode").unwrap_or("nearest"), transform == "tf_crop_and_resize");
    let (stretches, mut shape) = (stretches(call, &x.shape)?, x.shape.clone());
    stretches.iter().for_each(|stretch| shape[stretch.axis] = stretch.to);
    if call.reserve(&shape, x.width())? == 0 {
        return Ok(Tensor::new(Element::F32, &shape, Vec::<f32>::new()).cast(x.element));
    }
    ensure!(x.len() > 0, "an empty tensor cannot be resized to {shape:?}");
    if !x.element.is_float() && (mode != "nearest" || is_crop) {
        return call.unsupported("interpolating integers");
    }
    // ONNX's text shrinks the result by the crop, and ONNX Runtime does not.
    if is_crop && call.optional(3).is_none() {
        return call.unsupported("tf_crop_and_resize by scales");
    }
    let mut outside = Vec::new();
    for stretch in
        stretches.iter().rev().filter(|s| s.scale != 1.0 || is_crop && s.part != [0.0, 1.0])
    {
        let coordinates = stretch.coordinates(call, transform)?;
        x = match mode {
            "nearest" => pick(call, &x, stretch.axis, &stretch.nearest(call, &coordinates)?)?,
            "linear" | "cubic" => {
                let taps = Vec::from_iter(
                    coordinates.iter().map(|&x| stretch.taps(call, x, mode == "cubic")),
                );
                stretch.interpolate(call, &x, &taps)?
            }
            _ => return call.unsupported(format!("the mode {mode}")),
        };
        let is_outside =
            |&at: &usize| is_crop && !(0.0..=stretch.from as f32 - 1.0).contains(&coordinates[at]);
        outside.extend((0..stretch.to).filter(is_outside).map(|at| (stretch.axis, at)));
    }
    if !outside.is_empty() {
        let (mut values, filling) =
            (x.floats()?.to_vec(), call.node.float("extrapolation_value").unwrap_or(0.0));
        for (axis, at) in outside {
            let (_, extent, inner) = around(&x.shape, axis);
            values
                .chunks_mut(extent * inner)
                .for_each(|block| block[at * inner..][..inner].fill(filling));
        }
        x.data = values.into();
    }
    Ok(x)
}
