//! Convolutions of every kind.

use qkernels::conv::{Geometry, Padding, convolve, convolve_acc};
use qkernels::linear::{Weights, matmul_acc};
use qkernels::{AccRequantizer, Code, Cpu, Error, Multiplier};
use testkit::{Rng, cases, check_output, same};

use crate::{clamped, ends, params};

#[derive(Clone, Copy, Debug)]
struct Shape {
    image: [usize; 4],
    outputs: usize,
    groups: usize,
    size: [usize; 2],
    stride: [usize; 2],
    dilation: [usize; 2],
    pads: [usize; 4],
}

impl Shape {
    /// 3 × 3, padded to keep the image's size.
    fn usual(image: [usize; 4], outputs: usize, groups: usize) -> Self {
        Self {
            image,
            outputs,
            groups,
            size: [3; 2],
            stride: [1; 2],
            dilation: [1; 2],
            pads: [1; 4],
        }
    }

    fn any(rng: &mut Rng, channels: usize, outputs: usize, groups: usize) -> Self {
        let mut up_to = |most| rng.int(1..=most) as usize;
        let (size, dilation) = ([up_to(4), up_to(5)], [up_to(2), up_to(3).div_ceil(2)]);
        let pads = [up_to(4) - 1, up_to(4) - 1, up_to(3) - 1, up_to(3) - 1];
        let least = |i: usize| ((size[i] - 1) * dilation[i]).saturating_sub(pads[i] + pads[i + 2]);
        let image = [up_to(2), least(0) + up_to(4), least(1) + up_to(5), channels];
        Self { image, outputs, groups, size, stride: [up_to(2), up_to(3)], dilation, pads }
    }

    fn inputs(self) -> usize {
        self.size[0] * self.size[1] * self.image[3] / self.groups
    }

    fn geometry(self) -> Geometry {
        let padding = Padding::Explicit(self.pads);
        Geometry::dilated(self.image, self.size, self.stride, self.dilation, padding).unwrap()
    }
}

struct Layer<Q> {
    shape: Shape,
    x: Vec<Q>,
    x_zero: Q,
    codes: Vec<i8>,
    zeros: Vec<i8>,
    bias: Vec<i32>,
}

impl<Q: Code> Layer<Q> {
    fn any(rng: &mut Rng, shape: Shape) -> Self {
        Self {
            shape,
            x: rng.vec(shape.image.iter().product(), Rng::bits),
            x_zero: rng.bits(),
            codes: rng.vec(shape.outputs * shape.inputs(), Rng::bits),
            zeros: vec![0; shape.outputs],
            bias: rng.vec(shape.outputs, |rng| rng.int(-99_999..=99_999)),
        }
    }

    fn packed(&self) -> qkernels::linear::Packed<Q, Vec<u8>> {
        let Shape { outputs, size, groups, .. } = self.shape;
        let weights = Weights::output_major(&self.codes, outputs, self.shape.inputs()).unwrap();
        let weights = weights.with_zero_points(&self.zeros).unwrap().with_bias(&self.bias).unwrap();
        let weights = weights.for_convolution(size, groups).unwrap();
        weights.pack(params(1.0, self.x_zero.into()), vec![0x5a; weights.packed_bytes()]).unwrap()
    }

    fn sum(&self, image: usize, corner: [usize; 2], output: usize) -> i32 {
        let Shape {
            image: [_, height, width, channels],
            outputs,
            groups,
            size,
            dilation,
            pads,
            ..
        } = self.shape;
        let (group_channels, inputs) = (channels / groups, self.shape.inputs());
        let mut sum = self.bias[output];
        for (index, &code) in self.codes[output * inputs..][..inputs].iter().enumerate() {
            let tap = index / group_channels;
            let y = (corner[0] + tap / size[1] * dilation[0]).wrapping_sub(pads[0]);
            let x = (corner[1] + tap % size[1] * dilation[1]).wrapping_sub(pads[1]);
            let channel = output / (outputs / groups) * group_channels + index % group_channels;
            if y < height && x < width {
                let input = self.x[((image * height + y) * width + x) * channels + channel];
                sum += (input.into() - self.x_zero.into())
                    * (i32::from(code) - i32::from(self.zeros[output]));
            }
        }
        sum
    }

    fn sums(&self) -> Vec<i32> {
        let Shape { image, outputs, size, stride, dilation, pads, .. } = self.shape;
        let corners = |i: usize| {
            (0..image[i + 1] + pads[i] + pads[i + 2] - (size[i] - 1) * dilation[i])
                .step_by(stride[i])
        };
        let mut sums = Vec::new();
        for image in 0..image[0] {
            for corner in corners(0).flat_map(|y| corners(1).map(move |x| [y, x])) {
                sums.extend((0..outputs).map(|output| self.sum(image, corner, output)));
            }
        }
        sums
    }

    fn check(&self) {
        println!("{:?}", self.shape);
        let (packed, geometry) = (self.packed(), self.shape.geometry());
        let kernel =
            |cpu, x: &[Q], out: &mut [i32]| convolve_acc(cpu, x, &geometry, &packed, out).unwrap();
        check_output(&self.x, &self.sums(), kernel, same);
    }
}

#[test]
fn any_window_with_any_groups() {
    let mut rng = Rng::new(1);
    // Channels, outputs and groups: plain, in groups, depthwise, and with two outputs a channel.
    for [channels, outputs, groups] in
        [[3, 9, 1], [17, 33, 1], [6, 10, 2], [5, 5, 5], [70, 70, 70], [3, 6, 3]]
    {
        for _ in 0..cases(24) {
            let shape = Shape::any(&mut rng, channels, outputs, groups);
            Layer::<i8>::any(&mut rng, shape).check();
        }
        let shape = Shape::any(&mut rng, channels, outputs, groups);
        let mut layer = Layer::<u8>::any(&mut rng, shape);
        layer.check();
        layer.zeros = rng.vec(outputs, Rng::bits);
        layer.check();
    }
}

/// On x86, these are read as bands wherever a strip lies within a row.
#[test]
fn wide_images_with_long_rows_of_taps() {
    let mut rng = Rng::new(5);
    for _ in 0..cases(24) {
        let channels = rng.pick(&[32, 48, 112, 208]);
        let mut shape = Shape::any(&mut rng, channels, 3, 1);
        shape.image[2] += rng.int(0..=20) as usize;
        // Some strips then lie wholly in the padding.
        shape.pads[rng.pick(&[1, 3])] += rng.pick(&[0, 12]);
        Layer::<i8>::any(&mut rng, shape).check();
        let mut layer = Layer::<u8>::any(&mut rng, shape);
        layer.zeros = rng.vec(shape.outputs, Rng::bits);
        layer.check();
    }
}

#[test]
fn layers_that_are_cut_into_pieces() {
    let pointwise = Shape { size: [1; 2], pads: [0; 4], ..Shape::usual([2, 3, 3, 40], 36, 2) };
    let (long_patches, many_channels) =
        (Shape::usual([1, 3, 4, 130], 3, 1), Shape::usual([1, 5, 4, 260], 260, 260));
    let lone_pixel = Shape { pads: [0; 4], ..Shape::usual([1, 3, 3, 20], 20, 20) };
    // Some of its strips lie clear of the padding.
    let wide = Shape::usual([1, 3, 20, 24], 3, 1);
    let empty = Shape::usual([0, 2, 2, 2], 2, 2);
    // AMX takes each group's 72 inputs as a block and a rest.
    let in_groups = Shape::usual([1, 7, 5, 16], 6, 2);
    for shape in [pointwise, long_patches, many_channels, lone_pixel, wide, empty, in_groups] {
        Layer::<i8>::any(&mut Rng::new(2), shape).check();
    }
}

#[test]
fn depthwise_products_are_exact_at_the_extremes() {
    let shape = Shape { size: [5, 5], ..Shape::usual([1, 5, 5, 4], 4, 4) };
    for x_zero in ends::<i8>() {
        let x = [-128, 127, -128, 127].repeat(25);
        let codes = [[-128; 50], [127; 50]].concat();
        Layer { x, x_zero, codes, ..Layer::any(&mut Rng::new(3), shape) }.check();
    }
}

#[test]
fn sums_become_codes() {
    let (mut rng, output) = (Rng::new(4), params::<u8>(1.0, 100).with_clamp(20, 250).unwrap());
    for shape in [Shape::usual([1, 3, 3, 4], 70, 2), Shape::usual([1, 3, 3, 24], 24, 24)] {
        let layer = Layer::<i8>::any(&mut rng, shape);
        let multipliers =
            rng.vec(shape.outputs, |rng| Multiplier::new(rng.uniform(1e-4, 2e-3).into()).unwrap());
        let requantizers = Vec::from_iter(
            multipliers.iter().map(|&each| AccRequantizer::from_multiplier(each, output)),
        );
        let plain = |(sum, multiplier): (i32, &Multiplier)| {
            clamped((multiplier.apply(sum) + 100).into(), output)
        };
        let want =
            Vec::from_iter(layer.sums().into_iter().zip(multipliers.iter().cycle()).map(plain));
        let (packed, geometry) = (layer.packed(), shape.geometry());
        let kernel = |cpu, x: &[i8], out: &mut [u8]| {
            convolve(cpu, x, &geometry, &packed, &requantizers, out).unwrap()
        };
        check_output(&layer.x, &want, kernel, same);
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_share_pixels() {
    for shape in [Shape::usual([2, 25, 23, 2], 70, 1), Shape::usual([2, 25, 23, 70], 70, 70)] {
        let layer = Layer::<i8>::any(&mut Rng::new(5), shape);
        let mut out = vec![0; 2 * 25 * 23 * 70];
        convolve_acc(
            Cpu::detect().parallel(),
            &layer.x,
            &shape.geometry(),
            &layer.packed(),
            &mut out,
        )
        .unwrap();
        assert!(out == layer.sums());
    }
}

#[test]
fn bad_shapes() {
    let geometry = |size, stride, dilation| {
        Geometry::dilated([1, 4, 4, 2], size, stride, dilation, Padding::Valid)
    };
    for [size, stride, dilation] in [[0, 1, 1], [1, 0, 1], [1, 1, 0], [3, 1, 2], [3, 1, usize::MAX]]
    {
        assert_eq!(geometry([size; 2], [stride; 2], [dilation; 2]), Err(Error::Window));
    }
    let weights = Weights::output_major(&[0; 16], 4, 4).unwrap();
    assert_eq!(weights.for_convolution([0, 2], 1).unwrap_err(), Error::Window);
    assert_eq!(
        weights.for_convolution([3, 1], 1).unwrap_err(),
        Error::PartialRow { len: 4, row_len: 3 }
    );
    for groups in [0, 3] {
        assert_eq!(weights.for_convolution([2, 2], groups).unwrap_err(), Error::Groups(groups));
    }

    let (cpu, weights) = (Cpu::detect(), weights.for_convolution([2, 2], 2).unwrap());
    let packed = weights.pack(params::<i8>(1.0, 0), vec![0; weights.packed_bytes()]).unwrap();
    let run = |size, x: usize, out: usize| {
        convolve_acc(
            cpu,
            &vec![0; x],
            &geometry(size, [2; 2], [1; 2]).unwrap(),
            &packed,
            &mut vec![0; out],
        )
    };
    assert_eq!(run([2, 2], 32, 16), Ok(()));
    assert_eq!(run([1, 4], 32, 8), Err(Error::Window));
    assert_eq!(run([2, 2], 31, 16), Err(Error::Length { expected: 32, found: 31 }));
    assert_eq!(run([2, 2], 32, 17), Err(Error::Length { expected: 16, found: 17 }));
    assert_eq!(matmul_acc(cpu, &[0; 4], &packed, &mut [0; 4]), Err(Error::Groups(2)));
}
