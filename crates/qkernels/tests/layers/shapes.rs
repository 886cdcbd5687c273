//! Padding, resizing and broadcasting.

use qkernels::{
    Adder, Alignment, Border, Broadcast, Cpu, Error, MulParams, add, add_broadcast, mul,
    mul_broadcast, pad, resize_bilinear,
};
use testkit::{Rng, cases, check_output, same};

use crate::params;

/// Each index of a row-major tensor, in order.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |outer, &extent| {
        outer.iter().flat_map(|outer| (0..extent).map(|at| [outer, &[at][..]].concat())).collect()
    })
}

fn offset(shape: &[usize], index: impl IntoIterator<Item = usize>) -> usize {
    shape.iter().zip(index).fold(0, |offset, (extent, at)| offset * extent + at)
}

#[test]
fn pads_of_every_kind() {
    let mut rng = Rng::new(1);
    for case in 0..90 {
        let border = [Border::Constant(-7), Border::Reflect, Border::Symmetric][case % 3];
        let shape = rng.vec(case % 5, |rng| rng.int(1..=3) as usize);
        let skipped = usize::from(border == Border::Reflect);
        let pads = Vec::from_iter(
            shape
                .iter()
                .map(|&extent| [0; 2].map(|_| rng.int(0..=(extent - skipped) as i32) as usize)),
        );
        let x: Vec<i8> = rng.vec(shape.iter().product(), Rng::bits);
        let padded =
            Vec::from_iter(shape.iter().zip(&pads).map(|(extent, pad)| extent + pad[0] + pad[1]));
        let plain = |index: Vec<usize>| {
            let source =
                index.iter().zip(&shape).zip(&pads).map(|((&at, &extent), &[before, _])| match at
                    .checked_sub(before)
                {
                    Some(at) if at < extent => Some(at),
                    _ if border == Border::Constant(-7) => None,
                    Some(at) => Some(2 * extent - 1 - skipped - at),
                    None => Some(before - at - 1 + skipped),
                });
            source.collect::<Option<Vec<_>>>().map_or(-7, |source| x[offset(&shape, source)])
        };
        let want = Vec::from_iter(indices(&padded).into_iter().map(plain));
        let mut out = vec![0; want.len()];
        pad(Cpu::detect(), &x, &shape, &pads, border, &mut out).unwrap();
        assert_eq!(out, want, "{shape:?} {pads:?} {border:?}");
    }
}

#[test]
fn empty_and_bad_pads() {
    let (cpu, mut out) = (Cpu::detect(), [0u8; 4]);
    assert_eq!(pad(cpu, &[], &[0, 2], &[[1, 1], [0, 0]], Border::Constant(9), &mut out), Ok(()));
    assert_eq!(out, [9; 4]);
    assert_eq!(
        pad(cpu, &[1, 2], &[2], &[[2, 0]], Border::Reflect, &mut out),
        Err(Error::Mirror { axis: 0 })
    );
    assert_eq!(
        pad(cpu, &[1], &[1], &[[usize::MAX, 0]], Border::Constant(0), &mut out),
        Err(Error::ShapeOverflow)
    );
    assert_eq!(
        pad(cpu, &[1], &[1; 9], &[[0; 2]; 9], Border::Reflect, &mut out),
        Err(Error::Rank(9))
    );
    assert_eq!(
        pad(cpu, &[1], &[1], &[[1, 1]], Border::Symmetric, &mut out),
        Err(Error::Length { expected: 3, found: 4 })
    );
}

/// Where output pixel `index` lies, in input pixels.
fn position(index: usize, from: usize, to: usize, alignment: Alignment) -> f64 {
    let less = if alignment == Alignment::Corners && to > 1 { 1 } else { 0 };
    let step = (1024.0 * (from - less) as f64 / (to - less) as f64).round();
    let first = if alignment == Alignment::HalfPixel { (step / 2.0).floor() - 512.0 } else { 0.0 };
    ((first + index as f64 * step) / 1024.0).clamp(0.0, (from - 1) as f64)
}

#[test]
fn resized_pixels_are_rounded_blends() {
    let mut rng = Rng::new(2);
    let mut extent = |most| rng.int(1..=most) as usize;
    let random = (0..cases(48))
        .map(|_| ([extent(2), extent(5), extent(5), extent(70)], [extent(7), extent(7)]));
    // In the last, the rounded step carries pixels past the image.
    for (case, (shape, size)) in random.chain([([1, 1, 2, 1], [1, 4000]); 3]).enumerate() {
        let alignment = [Alignment::HalfPixel, Alignment::Corners, Alignment::Origin][case % 3];
        let x: Vec<i8> = Rng::new(3).vec(shape.iter().product(), Rng::bits);
        let plain = |index: Vec<usize>| {
            let [y, across] =
                [1, 2].map(|axis| position(index[axis], shape[axis], size[axis - 1], alignment));
            let around = |at: f64| [(at.floor(), 1.0 - at.fract()), (at.ceil(), at.fract())];
            let terms =
                around(y).into_iter().flat_map(|row| around(across).map(|column| (row, column)));
            let terms = terms.map(|((y, down), (column, across))| {
                f64::from(x[offset(&shape, [index[0], y as usize, column as usize, index[3]])])
                    * down
                    * across
            });
            terms.sum::<f64>().round() as i8
        };
        let want =
            Vec::from_iter(indices(&[shape[0], size[0], size[1], shape[3]]).into_iter().map(plain));
        check_output(
            &x,
            &want,
            |cpu, x, out| resize_bilinear(cpu, x, shape, size, alignment, out).unwrap(),
            same,
        );
    }
    let empty =
        resize_bilinear(Cpu::detect(), &[], [1, 0, 2, 1], [1, 1], Alignment::Origin, &mut [0]);
    assert_eq!(empty, Err(Error::EmptyAxis));
}

#[test]
fn broadcasting_equals_spelling_the_inputs_out() {
    let (mut rng, cpu) = (Rng::new(4), Cpu::detect());
    let (of_a, of_b, output) = (params::<i8>(0.03, 5), params(0.02, -9), params(0.07, 1));
    let (adder, factors) =
        (Adder::new(of_a, of_b, output).unwrap(), MulParams::new(of_a, of_b, output).unwrap());
    // Every choice of axes to lack, on tensors longer than a tile.
    for case in (0..64).step_by(if cases(2) == 2 { 1 } else { 11 }) {
        let own = |lacks: usize| {
            Vec::from_iter(
                [3, 50, 31]
                    .iter()
                    .enumerate()
                    .map(|(axis, &extent)| if lacks >> axis & 1 == 1 { 1 } else { extent }),
            )
        };
        let (a_shape, b_shape) = (own(case % 8), own(case / 8));
        let shapes = Broadcast::new(&a_shape, &b_shape[usize::from(b_shape[0] == 1)..]).unwrap();
        let [a, b] =
            [&a_shape, &b_shape].map(|shape| rng.vec(shape.iter().product(), Rng::bits::<i8>));
        let spelt = |x: &[i8], shape: &[usize]| {
            let element = |index: Vec<usize>| {
                x[offset(shape, index.iter().zip(shape).map(|(at, extent)| at % extent))]
            };
            Vec::from_iter(indices(shapes.output_shape()).into_iter().map(element))
        };
        let (whole_a, whole_b) = (spelt(&a, &a_shape), spelt(&b, &b_shape));
        let (mut got, mut want) = (vec![0; whole_a.len()], vec![0; whole_a.len()]);
        add_broadcast(cpu, &a, &b, &shapes, &adder, &mut got).unwrap();
        add(cpu, &whole_a, &whole_b, &adder, &mut want).unwrap();
        assert!(got == want, "{a_shape:?} + {b_shape:?}");
        mul_broadcast(cpu, &a, &b, &shapes, &factors, &mut got).unwrap();
        mul(cpu, &whole_a, &whole_b, &factors, &mut want).unwrap();
        assert!(got == want, "{a_shape:?} × {b_shape:?}");
    }

    let empty = Broadcast::new(&[0, 1], &[2]).unwrap();
    assert_eq!(add_broadcast(cpu, &[], &[1, 2], &empty, &adder, &mut []), Ok(()));
    assert_eq!(
        add_broadcast(cpu, &[], &[1], &empty, &adder, &mut []),
        Err(Error::Length { expected: 2, found: 1 })
    );
    assert_eq!(Broadcast::new(&[2, 3], &[2]), Err(Error::Broadcast { a: 3, b: 2 }));
    assert_eq!(Broadcast::new(&[usize::MAX, 1], &[2]), Err(Error::ShapeOverflow));
}
