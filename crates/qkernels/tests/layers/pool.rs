//! Average and max pooling.

use qkernels::pool::{Padding, Windows, average, max};
use qkernels::{Code, Cpu, Error};
use testkit::{Rng, cases, check_output, same};

use crate::{clamped, params};

fn check<Q: Code>(rng: &mut Rng) {
    let shape @ [batch, height, width, channels] =
        [rng.int(0..=2), rng.int(3..=7), rng.int(4..=8), rng.pick(&[1, 3, 16, 65])];
    let (size, stride) = ([rng.int(1..=3), rng.int(1..=4)], [rng.int(1..=3), rng.int(1..=3)]);
    let pads = [0, 1, 0, 1].map(|side| rng.int(0..=size[side] - 1));
    let outputs = |side: usize| {
        (shape[side + 1] + pads[side] + pads[side + 2] - size[side]) / stride[side] + 1
    };
    let x = rng.vec((batch * height * width * channels) as usize, Rng::bits::<Q>);
    let whole = params::<Q>(1.0, 0);
    let params = whole.with_clamp(whole.least() + 40, whole.greatest() - 5).unwrap();

    let (mut means, mut maxima) = (Vec::new(), Vec::new());
    for (image, row) in (0..batch).flat_map(|image| (0..outputs(0)).map(move |row| (image, row))) {
        for (column, channel) in
            (0..outputs(1)).flat_map(|column| (0..channels).map(move |channel| (column, channel)))
        {
            let under = |side: usize, index: i32| {
                let start = index * stride[side] - pads[side];
                start.max(0)..(start + size[side]).min(shape[side + 1])
            };
            let pixels = under(0, row)
                .flat_map(|y| under(1, column).map(move |x| (image * height + y) * width + x));
            let codes = Vec::from_iter(pixels.map(|pixel| {
                f64::from(Into::<i32>::into(x[(pixel * channels + channel) as usize]))
            }));
            means.push(clamped((codes.iter().sum::<f64>() / codes.len() as f64).round(), params));
            maxima.push(clamped(codes.into_iter().fold(f64::MIN, f64::max), params));
        }
    }
    let of = |x: i32| x as usize;
    let windows =
        Windows::new(shape.map(of), size.map(of), stride.map(of), Padding::Explicit(pads.map(of)))
            .unwrap();
    check_output(&x, &means, |cpu, x, out| average(cpu, x, windows, params, out).unwrap(), same);
    check_output(&x, &maxima, |cpu, x, out| max(cpu, x, windows, params, out).unwrap(), same);
}

#[test]
fn any_window_stride_and_padding() {
    let mut rng = Rng::new(1);
    for _ in 0..cases(64) {
        check::<i8>(&mut rng);
        check::<u8>(&mut rng);
    }
}

#[test]
fn a_large_window_tells_a_tie_from_its_neighbours() {
    let windows = Windows::new([1, 200, 200, 2], [200, 200], [1, 1], Padding::Valid).unwrap();
    let x = Vec::from_iter(
        (0..40_000).flat_map(|i| [254 + u8::from(i < 20_000), 254 + u8::from(i < 19_999)]),
    );
    check_output(
        &x,
        &[255, 254],
        |cpu, x, out| average(cpu, x, windows, params(1.0, 0), out).unwrap(),
        same,
    );
}

#[test]
fn named_paddings_and_bad_windows() {
    let windows = |size, stride, padding| Windows::new([1, 5, 6, 2], size, stride, padding);
    assert_eq!(
        windows([3, 3], [2, 2], Padding::Same),
        windows([3, 3], [2, 2], Padding::Explicit([1, 0, 1, 1]))
    );
    assert_eq!(windows([9, 1], [1, 4], Padding::Same).unwrap().output_shape(), [1, 5, 2, 2]);
    for (size, stride, padding) in [
        ([0, 1], [1, 1], Padding::Same),
        ([1, 1], [1, 0], Padding::Valid),
        ([6, 1], [1, 1], Padding::Valid),
        ([2, 2], [1, 1], Padding::Explicit([0, 0, 2, 0])),
    ] {
        assert_eq!(windows(size, stride, padding), Err(Error::Window));
    }
    assert_eq!(
        Windows::new([1, 4096, 4096, 1], [4096; 2], [1; 2], Padding::Valid),
        Err(Error::SumOverflow)
    );
    let result = max(
        Cpu::detect(),
        &[0i8; 60],
        windows([5, 6], [1, 1], Padding::Valid).unwrap(),
        params(1.0, 0),
        &mut [0],
    );
    assert_eq!(result, Err(Error::Length { expected: 2, found: 1 }));
}
