//! Codes to floats.

use gi_intrinsics::{Cpu, Simd};

use super::channels::{Channel, Constants, PerChannel, map_per_axis, map_per_tensor, narrow_word};
use crate::{
    Axis, Error, Integer, QuantParams, element::load_steps, elementwise::quarters, encode::Encoder,
    target::is_arm,
};

/// `(code − zero_point) as f32 * scale` for each element, as LiteRT and ONNX's `DequantizeLinear`
/// compute it. The result may be infinite. The clamp of `params` plays no part.
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
#[inline]
pub fn dequantize<Q: Integer>(
    cpu: Cpu,
    x: &[Q],
    params: QuantParams<Q>,
    out: &mut [f32],
) -> Result<(), Error> {
    map_per_tensor(cpu, x, Dequantize, channel(&params), out)
}

/// [`dequantize`] with one entry of `params` for each index of `axis`.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis.
pub fn dequantize_per_axis<Q: Integer>(
    cpu: Cpu,
    x: &[Q],
    axis: Axis,
    params: &[QuantParams<Q>],
    out: &mut [f32],
) -> Result<(), Error> {
    map_per_axis(cpu, x, axis, Dequantize, params, channel, out)
}

const SCALE: usize = 0;
const ZERO_POINT: usize = 1;

#[inline]
fn channel<Q: Integer>(params: &QuantParams<Q>) -> Channel {
    let mut words = [0; 4];
    words[SCALE] = params.scale().to_bits() as i32;
    words[ZERO_POINT] = params.zero_point();
    Channel { words, encoder: Encoder::default() }
}

#[derive(Clone, Copy)]
struct Dequantize;

impl<Q: Integer> PerChannel<Q> for Dequantize {
    type Out = f32;

    const STREAMS: bool = true;
    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(self, Channel { words, .. }: Channel, x: &[Q], out: &mut [f32]) {
        for (out, &code) in out.iter_mut().zip(x) {
            *out = (code.into() - words[ZERO_POINT]) as f32 * f32::from_bits(words[SCALE] as u32);
        }
    }

    #[inline(always)]
    fn block<S: Simd>(self, simd: S, constants: impl Constants, x: &[Q], out: &mut [f32]) {
        let steps = if const { is_arm::<S>() && size_of::<Q>() == 1 } {
            let [low, high] = narrow_word(simd, constants, ZERO_POINT);
            let [low_bytes, _] = low.cast::<u8>().deinterleave(high.cast());
            load_steps(x, low_bytes.cast())
        } else {
            quarters!(simd, |at| simd.load_as::<i32, Q>(x, at)
                - constants.word(simd, ZERO_POINT, at))
        };
        for k in 0..4 {
            let at = k * simd.lanes::<f32>();
            (steps[k].round_to_f32() * constants.word(simd, SCALE, at).cast()).store(out, at);
        }
    }
}
