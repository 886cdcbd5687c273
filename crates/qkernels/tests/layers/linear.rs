//! Dot products, the matrix product and biases.

use qkernels::linear::{Packed, Weights, dot, matmul, matmul_acc, quantize_bias};
use qkernels::{AccRequantizer, Code, Cpu, Error, Multiplier};
use testkit::{Rng, Setup, backends, check_output, lengths, same};

use crate::{clamped, ends, params};

fn plain_dot<Q: Code>(a: &[Q], b: &[i8]) -> i64 {
    a.iter().zip(b).map(|(&a, &b)| i64::from(a.into() * i32::from(b))).sum()
}

fn check_dots<Q: Code>() {
    let mut rng = Rng::new(1);
    for len in lengths() {
        let (a, b) = (rng.vec(len, Rng::bits::<Q>), rng.vec(len, Rng::bits::<i8>));
        for setup in Setup::all() {
            assert_eq!(
                dot(setup.cpu, &setup.input(&a), &setup.input(&b)),
                Ok(plain_dot(&a, &b)),
                "{setup:?}"
            );
        }
    }
    // Long enough to overflow 32 bits.
    for (a, b) in ends::<Q>().into_iter().flat_map(|a| [(a, i8::MIN), (a, i8::MAX)]) {
        for cpu in backends() {
            assert_eq!(
                dot(cpu, &[a; 140_001], &[b; 140_001]),
                Ok(140_001 * plain_dot(&[a], &[b])),
                "{cpu:?}"
            );
        }
    }
}

#[test]
fn dots_of_every_length_and_at_the_extremes() {
    check_dots::<i8>();
    check_dots::<u8>();
}

struct Layer<Q> {
    x: Vec<Q>,
    x_zero: Q,
    /// A row for each output.
    codes: Vec<i8>,
    zeros: Vec<i8>,
    bias: Vec<i32>,
}

impl<Q: Code> Layer<Q> {
    fn any(rng: &mut Rng, [rows, inputs, outputs]: [usize; 3]) -> Self {
        let (x, x_zero) = (rng.vec(rows * inputs, Rng::bits), rng.bits());
        let (codes, zeros) = (rng.vec(outputs * inputs, Rng::bits), rng.vec(outputs, Rng::bits));
        Self { x, x_zero, codes, zeros, bias: rng.vec(outputs, |rng| rng.int(-99_999..=99_999)) }
    }

    fn inputs(&self) -> usize {
        self.codes.len() / self.bias.len()
    }

    fn weights(&self) -> Weights<'_> {
        let weights = Weights::output_major(&self.codes, self.bias.len(), self.inputs()).unwrap();
        weights.with_zero_points(&self.zeros).unwrap().with_bias(&self.bias).unwrap()
    }

    fn sums(&self) -> Vec<i32> {
        let mut sums = Vec::new();
        for x in self.x.chunks(self.inputs()) {
            for (output, codes) in self.codes.chunks(self.inputs()).enumerate() {
                let term = |(&x, &code): (&Q, &i8)| {
                    (x.into() - self.x_zero.into())
                        * (i32::from(code) - i32::from(self.zeros[output]))
                };
                let sum: i64 = x.iter().zip(codes).map(term).map(i64::from).sum();
                sums.push((sum + i64::from(self.bias[output])).try_into().unwrap());
            }
        }
        sums
    }

    fn check(&self, weights: Weights) {
        let packed = weights
            .pack(params::<Q>(1.0, self.x_zero.into()), vec![0x5a; weights.packed_bytes()])
            .unwrap();
        check_output(
            &self.x,
            &self.sums(),
            |cpu, x, out| matmul_acc(cpu, x, &packed, out).unwrap(),
            same,
        );
    }
}

/// Around the sizes of a strip, a panel, a vector and the inputs that are taken at a time.
const SHAPES: [[usize; 3]; 12] = [
    [0, 5, 3],
    [1, 1, 1],
    [1, 70, 300],
    [3, 2, 33],
    [4, 63, 16],
    [8, 64, 32],
    [13, 9, 257],
    [17, 131, 7],
    [9, 1030, 9],
    [5, 1040, 9],
    [14, 48, 24],
    [7, 17, 65],
];

#[test]
fn products_of_every_shape() {
    let mut rng = Rng::new(2);
    for shape @ [_, inputs, outputs] in SHAPES {
        let layer = Layer::<u8>::any(&mut rng, shape);
        layer.check(layer.weights());

        let layer = Layer::<i8> {
            zeros: vec![0; outputs],
            bias: vec![0; outputs],
            ..Layer::any(&mut rng, shape)
        };
        let turned = Vec::from_iter(
            (0..inputs * outputs).map(|i| layer.codes[i % outputs * inputs + i / outputs]),
        );
        layer.check(Weights::input_major(&turned, inputs, outputs).unwrap());
    }
}

/// Around the sizes of AMX's blocks, which take no weights with zero points.
#[test]
fn products_of_many_rows() {
    let mut rng = Rng::new(7);
    for shape @ [.., outputs] in [[32, 64, 32], [41, 130, 5], [9, 64, 290], [33, 1105, 3]] {
        let layer = Layer::<u8> { zeros: vec![0; outputs], ..Layer::any(&mut rng, shape) };
        layer.check(layer.weights());
    }
}

/// Every combination of least and greatest input, weight and zero points.
fn check_extremes<Q: Code>(rows: usize, inputs: usize) {
    for x_zero in ends::<Q>() {
        let x = (0..rows).flat_map(|row| vec![ends::<Q>()[row % 2]; inputs]).collect();
        let codes =
            [i8::MIN, i8::MAX].repeat(3).into_iter().flat_map(|code| vec![code; inputs]).collect();
        let layer =
            Layer { x, x_zero, codes, zeros: vec![-128, -128, 0, 0, 127, 127], bias: vec![0; 6] };
        layer.check(layer.weights());
    }
}

#[test]
fn products_are_exact_at_the_extremes() {
    // The second has the most inputs for which 255 × 255 each fits.
    for (rows, inputs) in [(10, 1100), (2, 33_025)] {
        check_extremes::<i8>(rows, inputs);
        check_extremes::<u8>(rows, inputs);
    }
}

#[test]
fn sums_that_could_overflow_are_refused() {
    let pack = |code: i8, bias: i32| {
        let (codes, bias) = ([code; 4], [bias]);
        let weights = Weights::output_major(&codes, 1, 4)?.with_bias(&bias)?;
        weights.pack(params::<u8>(1.0, 5), [0; 2000]).map(drop)
    };
    for (code, fits, beyond) in
        [(100, i32::MAX - 100_000, 1), (100, i32::MIN + 2000, -1), (-100, i32::MAX - 2000, 1)]
    {
        assert_eq!(
            [pack(code, fits), pack(code, fits + beyond)],
            [Ok(()), Err(Error::SumOverflow)]
        );
    }
}

#[test]
fn each_output_has_its_requantizer() {
    let mut rng = Rng::new(3);
    let output = params::<i8>(1.0, -20).with_clamp(-100, 120).unwrap();
    for (shape, count) in [([9, 20, 300], 300), ([1, 20, 300], 300), ([3, 20, 40], 1)] {
        let (layer, scales) =
            (Layer::<u8>::any(&mut rng, shape), rng.vec(count, |rng| rng.uniform(1e-4, 2e-3)));
        let storage = vec![0; layer.weights().packed_bytes()];
        let packed = layer.weights().pack(params::<u8>(1.0, layer.x_zero.into()), storage).unwrap();
        for fixed in [true, false] {
            let method = if fixed { AccRequantizer::fixed } else { AccRequantizer::float };
            let requantizers =
                Vec::from_iter(scales.iter().map(|&scale| method(1.0, scale, output).unwrap()));
            let plain = |(&sum, &scale): (&i32, &f32)| {
                let steps = if fixed {
                    Multiplier::new(scale.into()).unwrap().apply(sum).into()
                } else {
                    f64::from((sum as f32 * scale).round_ties_even())
                };
                clamped(steps - 20.0, output)
            };
            let want = Vec::from_iter(layer.sums().iter().zip(scales.iter().cycle()).map(plain));
            check_output(
                &layer.x,
                &want,
                |cpu, x, out| matmul(cpu, x, &packed, &requantizers, out).unwrap(),
                same,
            );
        }
    }
}

#[test]
fn multipliers_of_every_size() {
    let (mut rng, output) = (Rng::new(5), params::<i8>(1.0, 3));
    let multipliers = Vec::from_iter(
        (-31..=30).map(|exponent| Multiplier::from_parts(rng.int(0..=i32::MAX), exponent).unwrap()),
    );
    let requantizers = Vec::from_iter(
        multipliers.iter().map(|&each| AccRequantizer::from_multiplier(each, output)),
    );
    for magnitude in (0..32).step_by(3) {
        let bias = rng
            .vec(62, |rng| (rng.bits::<i32>() >> magnitude).clamp(-2_147_000_000, 2_147_000_000));
        let layer = Layer::<i8> {
            bias,
            codes: vec![1; 62],
            zeros: vec![0; 62],
            ..Layer::any(&mut rng, [5, 1, 62])
        };
        let packed =
            layer.weights().pack(params::<i8>(1.0, layer.x_zero.into()), [0; 2000]).unwrap();
        let plain = |(sum, multiplier): (i32, &Multiplier)| {
            clamped(f64::from(multiplier.apply(sum)) + 3.0, output)
        };
        let want =
            Vec::from_iter(layer.sums().into_iter().zip(multipliers.iter().cycle()).map(plain));
        check_output(
            &layer.x,
            &want,
            |cpu, x, out| matmul(cpu, x, &packed, &requantizers, out).unwrap(),
            same,
        );
    }
}

#[test]
fn packed_bytes_work_anywhere_and_are_checked() {
    let layer = Layer::<u8>::any(&mut Rng::new(6), [9, 20, 33]);
    let packed = layer.weights().pack(params::<u8>(1.0, layer.x_zero.into()), [0; 4000]).unwrap();
    let bytes = packed.as_bytes();
    let kernel = |cpu, bytes: &[u8], out: &mut [i32]| {
        matmul_acc(cpu, &layer.x, &Packed::from_bytes(bytes).unwrap(), out).unwrap()
    };
    check_output(bytes, &layer.sums(), kernel, same);

    assert_eq!(Packed::<i8, _>::from_bytes(bytes).unwrap_err(), Error::PackedForm);
    for cut in [&bytes[1..], &bytes[..bytes.len() - 1], &[]] {
        assert_eq!(Packed::<u8, _>::from_bytes(cut).unwrap_err(), Error::PackedForm);
    }
    // A damaged description may still be a valid one, but never leads to a panic.
    for at in bytes.len() - 48..bytes.len() {
        let mut damaged = bytes.to_vec();
        damaged[at] ^= 3;
        if let Ok(packed) = Packed::<u8, _>::from_bytes(&damaged) {
            _ = matmul_acc(
                Cpu::detect(),
                &vec![0; packed.inputs()],
                &packed,
                &mut vec![0; packed.outputs()],
            );
        }
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_share_rows_or_columns() {
    for shape in [[41, 1024, 130], [1, 8192, 600]] {
        let layer = Layer::<u8>::any(&mut Rng::new(4), shape);
        let storage = vec![0; layer.weights().packed_bytes()];
        let packed = layer.weights().pack(params::<u8>(1.0, layer.x_zero.into()), storage).unwrap();
        let mut out = vec![0; shape[0] * shape[2]];
        matmul_acc(Cpu::detect().parallel(), &layer.x, &packed, &mut out).unwrap();
        assert!(out == layer.sums());
    }
}

#[test]
fn bad_shapes() {
    let (cpu, input) = (Cpu::detect(), params::<i8>(1.0, 0));
    let length = |expected, found| Error::Length { expected, found };
    assert_eq!(dot(cpu, &[1u8; 2], &[1]), Err(length(2, 1)));
    assert_eq!(Weights::output_major(&[0; 5], 2, 3).unwrap_err(), length(6, 5));
    assert_eq!(Weights::input_major(&[], 0, 3).unwrap_err(), Error::EmptyAxis);
    let weights = Weights::output_major(&[0; 6], 3, 2).unwrap();
    assert_eq!(weights.with_zero_points(&[0; 2]).unwrap_err(), length(3, 2));
    assert_eq!(weights.pack(input, [0; 9]).unwrap_err(), length(weights.packed_bytes(), 9));
    let packed = weights.pack(input, [0; 2000]).unwrap();
    assert_eq!(
        matmul_acc(cpu, &[0; 3], &packed, &mut [0; 3]),
        Err(Error::PartialRow { len: 3, row_len: 2 })
    );
    assert_eq!(matmul_acc(cpu, &[0; 4], &packed, &mut [0; 3]), Err(length(6, 3)));
    assert_eq!(matmul::<i8, i8, _>(cpu, &[0; 2], &packed, &[], &mut [0; 3]), Err(length(3, 0)));
}

#[test]
fn biases_round_to_even_and_never_clamp() {
    let mut out = [7; 3];
    for (bias, index) in [([0.0, 1_073_741_824.0, 0.0], 1), ([0.0, 0.0, f32::NAN], 2)] {
        assert_eq!(quantize_bias(&bias, 0.5, &[1.0], &mut out), Err(Error::Bias { index }));
    }
    assert_eq!(quantize_bias(&[0f32; 3], 1e-30, &[1e-30], &mut out), Err(Error::Scale(0.0)));
    assert_eq!(out, [7; 3]);
    quantize_bias(&[1.25f32, -1_073_741_824.0, 3.5], 0.5, &[1.0, 1.0, 2.0], &mut out).unwrap();
    assert_eq!(out, [2, i32::MIN, 4]);
}
