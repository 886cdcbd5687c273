//! ONNX's blocks of 4-bit codes.

use qkernels::int4::{Blocks, Layout, dequantize, pack, pack_zero_points, quantize};
use qkernels::{Axis, Cpu, Error, Float, bf16, f16};
use testkit::{Rng, Setup, check_output, same};

use crate::weights;

/// Shapes and block lengths: ragged, odd, empty, and larger than what is worked on together.
fn cuts() -> impl Iterator<Item = (Layout, [usize; 3], usize)> {
    let both = [
        ([3, 64, 1], 32),
        ([3, 37, 1], 16),
        ([1, 2100, 1], 16),
        ([2, 300, 1], 256),
        ([1, 77, 5], 64),
        ([2, 33, 131], 32),
        ([1, 48, 16], 16),
        ([0, 5, 2], 16),
        ([2, 0, 2], 16),
    ];
    let odd = [([3, 11, 1], 3), ([2, 7, 3], 1), ([2, 135, 1], usize::MAX)];
    let layouts = [Layout::MatMulNBits, Layout::DequantizeLinear];
    let both =
        both.into_iter().flat_map(move |(shape, len)| layouts.map(|layout| (layout, shape, len)));
    both.chain(odd.map(|(shape, len)| (Layout::DequantizeLinear, shape, len)))
}

/// The places in the tensor of each block's elements, with the blocks in the order of the scales.
fn members(layout: Layout, [outer, extent, inner]: [usize; 3], len: usize) -> Vec<Vec<usize>> {
    let mut blocks = Vec::new();
    for o in 0..outer {
        for i in 0..inner {
            let line = Vec::from_iter((0..extent).map(|k| (o * extent + k) * inner + i));
            blocks.extend(line.chunks(len).map(<[usize]>::to_vec));
        }
    }
    if layout == Layout::DequantizeLinear {
        blocks.sort();
    }
    blocks
}

/// Rows of codes as bytes, each row padded to `padded` codes.
fn nibbles(layout: Layout, rows: impl Iterator<Item = Vec<i8>>, padded: usize) -> Vec<u8> {
    let mut all = Vec::new();
    for row in rows {
        let stored = row.iter().map(|code| code.clamp(&-8, &7));
        if layout == Layout::MatMulNBits {
            all.extend(stored.map(|code| (code + 8) as u8).chain(vec![0; padded - row.len()]));
        } else {
            all.extend(stored.map(|&code| code as u8 & 15));
        }
    }
    all.chunks(2).map(|pair| pair[0] | pair.get(1).unwrap_or(&0) << 4).collect()
}

fn stored_codes(codes: &[i8], layout: Layout, shape: [usize; 3], len: usize) -> Vec<u8> {
    if layout == Layout::DequantizeLinear {
        return nibbles(layout, [codes.to_vec()].into_iter(), 0);
    }
    let blocks = members(layout, shape, len);
    nibbles(layout, blocks.iter().map(|block| block.iter().map(|&at| codes[at]).collect()), len)
}

fn stored_zero_points(zeros: &[i8], layout: Layout, shape: [usize; 3], len: usize) -> Vec<u8> {
    let along = shape[1].div_ceil(len).max(1);
    nibbles(layout, zeros.chunks(along).map(<[i8]>::to_vec), along.next_multiple_of(2))
}

#[test]
fn chosen_codes_are_packed() {
    let mut rng = Rng::new(1);
    for (layout, shape, len) in cuts() {
        let blocks = Blocks::new(layout, Axis::of(&shape, 1).unwrap(), len).unwrap();
        let codes = rng.vec(shape.iter().product(), |rng| rng.int(-9..=8) as i8);
        let want = stored_codes(&codes, layout, shape, len);
        check_output(&codes, &want, |cpu, x, out| pack(cpu, x, blocks, out).unwrap(), same);
        let zeros = rng.vec(blocks.count(), |rng| rng.int(-9..=8) as i8);
        let want = stored_zero_points(&zeros, layout, shape, len);
        check_output(
            &zeros,
            &want,
            |cpu, x, out| pack_zero_points(cpu, x, blocks, out).unwrap(),
            same,
        );
    }
}

/// A block's scale, and its zero point plus 8.
fn choose(x: &[f32], symmetric: bool) -> (f32, f32) {
    let (low, high) = x.iter().fold((0f32, 0f32), |(low, high), &x| (low.min(x), high.max(x)));
    if !x.iter().all(|x| x.is_finite()) {
        return (f32::NAN, 0.0);
    } else if symmetric {
        return (if high > -low { high } else { low } / -8.0, 8.0);
    }
    let scale =
        if (high - low).is_finite() { (high - low) / 15.0 } else { high / 15.0 - low / 15.0 };
    (scale, if scale == 0.0 { 0.0 } else { (-low / scale).round().min(15.0) })
}

fn check<F: Float + PartialOrd>(narrow: fn(f32) -> F, symmetric: bool) {
    let mut rng = Rng::new(2);
    for (layout, shape, len) in cuts() {
        let blocks = Blocks::new(layout, Axis::of(&shape, 1).unwrap(), len).unwrap();
        let (mut x, mut restored) =
            (vec![narrow(0.0); shape.iter().product()], vec![narrow(0.0); shape.iter().product()]);
        let (mut codes, mut scales, mut zeros) = (vec![0; x.len()], Vec::new(), Vec::new());
        for block in members(layout, shape, len) {
            let values = Vec::from_iter(
                weights(&mut rng, 1, block.len()).into_iter().map(|x| narrow(x).into()),
            );
            let (scale, zero) = choose(&values, symmetric);
            let scale: f32 = narrow(scale).into();
            let gain = if (1.0 / scale).is_infinite() { 0.0 } else { 1.0 / scale };
            for (&at, value) in block.iter().zip(values) {
                let code = (value * gain + zero).round().clamp(0.0, 15.0);
                (x[at], codes[at], restored[at]) =
                    (narrow(value), code as i8 - 8, narrow((code - zero) * scale));
            }
            scales.push(narrow(scale));
            zeros.push(zero as i8 - 8);
        }
        let (codes, zeros) = (
            stored_codes(&codes, layout, shape, len),
            stored_zero_points(&zeros, layout, shape, len),
        );
        for setup in Setup::all() {
            let context = format!("{setup:?} {blocks:?}");
            let (mut got_codes, mut got_scales, mut got_zeros) =
                (setup.output(codes.len()), setup.output(scales.len()), setup.output(zeros.len()));
            let wanted = (!symmetric).then_some(&mut got_zeros[..]);
            quantize(setup.cpu, &setup.input(&x), blocks, &mut got_codes, &mut got_scales, wanted)
                .unwrap();
            assert!(got_scales.iter().zip(&scales).all(|(got, want)| same(got, want)), "{context}");
            assert!(*got_codes == codes && (symmetric || *got_zeros == zeros), "{context}");

            let (mut out, zeros) = (setup.output(x.len()), (!symmetric).then_some(&got_zeros[..]));
            dequantize(setup.cpu, &got_codes, &got_scales, zeros, blocks, &mut out).unwrap();
            assert!(out.iter().zip(&restored).all(|(got, want)| same(got, want)), "{context}");
        }
    }
}

#[test]
fn blocks_of_every_kind_go_there_and_back() {
    check(|x| x, true);
    check(|x| x, false);
    check(f16::from_f32, false);
    check(bf16::from_f32, true);
}

#[test]
fn bad_parameters() {
    let axis = Axis::new(3, 40, 1).unwrap();
    assert_eq!(Blocks::new(Layout::DequantizeLinear, axis, 0), Err(Error::BlockLen(0)));
    for len in [8, 48] {
        assert_eq!(Blocks::new(Layout::MatMulNBits, axis, len), Err(Error::BlockLen(len)));
    }
    assert_eq!(
        Blocks::new(Layout::MatMulNBits, axis, 1 << (usize::BITS - 1)),
        Err(Error::ShapeOverflow)
    );
    let blocks = Blocks::new(Layout::MatMulNBits, axis, 16).unwrap();
    let result = quantize(
        Cpu::detect(),
        &[0f32; 120],
        blocks,
        &mut [0; 72],
        &mut [0.0; 9],
        Some(&mut [0; 5]),
    );
    assert_eq!(result, Err(Error::Length { expected: 6, found: 5 }));
}
