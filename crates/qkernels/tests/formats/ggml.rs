//! Q8_0, Q4_0 and MXFP4.

use qkernels::ggml::{Format, dequantize, quantize};
use qkernels::{Cpu, Error, bf16, f16};
use testkit::{Rng, cases, check_output, same};

use crate::{minifloat_values, nearest, weights};

const FORMATS: [Format; 3] = [Format::Q8_0, Format::Q4_0, Format::Mxfp4];

fn encode(x: &[f32], format: Format) -> Vec<u8> {
    if !x.iter().all(|x| x.is_finite()) {
        let mut block = if format == Format::Mxfp4 { vec![0xff] } else { vec![0, 0x7e] };
        block.resize(format.bytes_for(32).unwrap(), 0);
        return block;
    }
    let peak = x.iter().fold(0f32, |peak, &x| if x.abs() > peak.abs() { x } else { peak });
    let nibbles = |code: &dyn Fn(f32) -> u8| {
        Vec::from_iter((0..16).map(|j| code(x[j]) | code(x[j + 16]) << 4))
    };
    if format == Format::Mxfp4 {
        let exponent = (f64::from(peak.abs()).log2().floor() - 2.0).max(-127.0);
        let values = minifloat_values(1, 1, 8);
        let code = |x: f32| {
            nearest(&values, f64::from(x.abs()) / exponent.exp2())
                | u8::from(x.is_sign_negative()) << 3
        };
        return [vec![(exponent + 127.0) as u8], nibbles(&code)].concat();
    }
    let scale = if format == Format::Q8_0 { peak.abs() / 127.0 } else { peak / -8.0 };
    let gain = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    let byte = |x: f32| if x.is_finite() { x as i8 as u8 } else { 0 };
    let codes = match format {
        Format::Q8_0 => x.iter().map(|x| byte((x * gain).round())).collect(),
        _ => nibbles(&|x| byte(x * gain + 8.5).min(15)),
    };
    [f16::from_f32_const(scale).to_le_bytes().to_vec(), codes].concat()
}

fn decode(block: &[u8], format: Format) -> Vec<f32> {
    let nibble = |j: usize| block[block.len() - 16 + j % 16] >> (j / 16 * 4) & 15;
    let (scale, values) =
        (f16::from_le_bytes([block[0], block[1]]).to_f32(), minifloat_values(1, 1, 8));
    let value = |j: usize| match format {
        Format::Q8_0 => f32::from(block[2 + j] as i8) * scale,
        Format::Q4_0 => (f32::from(nibble(j)) - 8.0) * scale,
        _ if block[0] == 0xff => f32::NAN,
        _ => {
            let size = values[usize::from(nibble(j) % 8)] * 2f64.powi(i32::from(block[0]) - 127);
            (if nibble(j) < 8 { size } else { -size }) as f32
        }
    };
    (0..32).map(value).collect()
}

fn encoded(x: &[f32], format: Format) -> Vec<u8> {
    x.chunks(32).flat_map(|x| encode(x, format)).collect()
}

#[test]
fn blocks_of_every_kind_and_number() {
    let mut rng = Rng::new(1);
    for blocks in [0, 1, 2, 15, 16, 17, 33, cases(2000)] {
        let x = weights(&mut rng, blocks, 32);
        let halves = Vec::from_iter(x.iter().map(|&x| f16::from_f32(x)));
        let widened = Vec::from_iter(halves.iter().map(|x| x.to_f32()));
        for format in FORMATS {
            check_output(
                &x,
                &encoded(&x, format),
                |cpu, x, out| quantize(cpu, x, format, out).unwrap(),
                same,
            );
            check_output(
                &halves,
                &encoded(&widened, format),
                |cpu, x, out| quantize(cpu, x, format, out).unwrap(),
                same,
            );
        }
    }
}

#[test]
fn any_bytes_decode() {
    let mut rng = Rng::new(2);
    for format in FORMATS {
        let size = format.bytes_for(32).unwrap();
        let mut bytes = rng.vec(256 * size, Rng::bits::<u8>);
        bytes.iter_mut().step_by(size).zip(0..=255).for_each(|(byte, scale)| *byte = scale);
        let want = Vec::from_iter(bytes.chunks(size).flat_map(|block| decode(block, format)));
        check_output(&bytes, &want, |cpu, x, out| dequantize(cpu, x, format, out).unwrap(), same);
        let rounded = |got: &bf16, want: &f32| same(got, &bf16::from_f32(*want));
        check_output(
            &bytes,
            &want,
            |cpu, x, out| dequantize(cpu, x, format, out).unwrap(),
            rounded,
        );
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_nothing() {
    let (x, format) = (weights(&mut Rng::new(3), 101, 32).repeat(50), Format::Q4_0);
    let [alone, shared] = [Cpu::detect(), Cpu::detect().parallel()].map(|cpu| {
        let (mut bytes, mut restored) = (vec![0; x.len() / 32 * 18], vec![0f32; x.len()]);
        quantize(cpu, &x, format, &mut bytes).unwrap();
        dequantize(cpu, &bytes, format, &mut restored).unwrap();
        (bytes, Vec::from_iter(restored.iter().map(|x| x.to_bits())))
    });
    assert!(alone == shared);
}

#[test]
fn bad_lengths() {
    let cpu = Cpu::detect();
    assert_eq!(FORMATS.map(|format| format.bytes_for(64)), [Ok(68), Ok(36), Ok(34)]);
    assert_eq!(
        quantize(cpu, &[0f32; 33], Format::Q8_0, &mut [0; 34]),
        Err(Error::PartialRow { len: 33, row_len: 32 })
    );
    assert_eq!(
        dequantize(cpu, &[0; 18], Format::Mxfp4, &mut [0f32; 32]),
        Err(Error::Length { expected: 17, found: 18 })
    );
}
