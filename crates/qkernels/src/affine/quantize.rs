//! Floats to 8-bit codes.

use core::marker::PhantomData;

use bytemuck::must_cast;
use gi_intrinsics::{Backend, Cpu, Simd, Vector};

use super::channels::{Channel, Constants, PerChannel, map_per_axis, map_per_tensor};
use crate::{
    Axis, Code, Error, Float, QuantParams, Rounding,
    elementwise::quarters,
    encode::{Encoder, rarely},
    rescale::{FAR, round_near},
    target::is_arm,
};

/// `clamp(round(x / scale) + zero_point)` for each element.
///
/// The result is exactly that of an `f32` division, on every back end; multiplying by `1 / scale`
/// would differ next to ties. Ties follow [`QuantParams::rounding`]: away from zero by default, as
/// in LiteRT, while ONNX needs [`Rounding::Even`]. Infinities and huge values saturate, and
/// NaN gives the zero point (clamped).
///
/// # Errors
/// [`Error::Length`] if the slices differ in length.
///
/// ```
/// use qkernels::{Cpu, QuantParams, dequantize, quantize};
///
/// let (cpu, params) = (Cpu::detect(), QuantParams::<i8>::from_scale(0.5, -3)?);
/// let (mut codes, mut restored) = ([0; 4], [0.0; 4]);
/// quantize(cpu, &[0.25f32, -1.1, 1e10, f32::NAN], params, &mut codes)?;
/// assert_eq!(codes, [-2, -5, 127, -3]);
/// dequantize(cpu, &codes, params, &mut restored)?;
/// assert_eq!(restored, [0.5, -1.0, 65.0, 0.0]);
/// # Ok::<(), qkernels::Error>(())
/// ```
#[inline]
pub fn quantize<F: Float, Q: Code>(
    cpu: Cpu,
    x: &[F],
    params: QuantParams<Q>,
    out: &mut [Q],
) -> Result<(), Error> {
    map_per_tensor(cpu, x, Quantize(PhantomData), channel(&params), out)
}

/// [`quantize`] with one entry of `params` for each index of `axis`.
///
/// # Errors
/// [`Error::Length`] unless the slices match the axis.
///
/// ```
/// use qkernels::{Axis, Cpu, QuantParams, quantize_per_axis};
///
/// let rows = [QuantParams::<i8>::from_scale(1.0, 0)?, QuantParams::from_scale(0.01, 0)?];
/// let (weights, mut codes) = ([10.0f32, -20.0, 0.1, -0.2], [0; 4]);
/// quantize_per_axis(Cpu::detect(), &weights, Axis::of(&[2, 2], 0)?, &rows, &mut codes)?;
/// assert_eq!(codes, [10, -20, 10, -20]);
/// # Ok::<(), qkernels::Error>(())
/// ```
pub fn quantize_per_axis<F: Float, Q: Code>(
    cpu: Cpu,
    x: &[F],
    axis: Axis,
    params: &[QuantParams<Q>],
    out: &mut [Q],
) -> Result<(), Error> {
    map_per_axis(cpu, x, axis, Quantize(PhantomData), params, channel, out)
}

/// One step, in the 16.16 fixed point of the estimates.
const ONE_STEP: f32 = 65536.0;

/// Bounds the estimate's error, in 65536ths of a step. Quotients that decide a code are below
/// 256, so the rounded gain costs at most 1, and the division that it stands for, the product, the
/// sum and the conversion at most ½ each.
const MARGIN: u8 = 4;

const GAIN: usize = 0;
const OFFSET: usize = 1;
const SCALE: usize = 2;
/// 1 if ties go away from zero, otherwise 0.
const AWAY: usize = 3;

#[inline]
fn channel<Q: Code>(params: &QuantParams<Q>) -> Channel {
    let mut words = [0; 4];
    let gain = ONE_STEP / params.scale();
    // A gain that overflows estimates nothing.
    words[GAIN] = if gain.is_finite() { gain } else { f32::NAN }.to_bits() as i32;
    words[OFFSET] =
        ((params.zero_point() as f32 + 0.5) * ONE_STEP + f32::from(MARGIN)).to_bits() as i32;
    words[SCALE] = params.scale().to_bits() as i32;
    words[AWAY] = (params.rounding() == Rounding::Away).into();
    Channel { words, encoder: Encoder::new(*params) }
}

#[derive(Clone, Copy)]
struct Quantize<Q>(PhantomData<Q>);

impl<F: Float, Q: Code> PerChannel<F> for Quantize<Q> {
    type Out = Q;

    const STREAMS: bool = true;
    const IS_LONG: bool = cfg!(target_arch = "x86_64");
    const HAS_FOURS: bool = true;
    const HAS_PLAIN: bool = true;

    #[inline(always)]
    fn plain(self, Channel { words, encoder }: Channel, x: &[F], out: &mut [Q]) {
        for (out, &x) in out.iter_mut().zip(x) {
            let steps = x.into() / f32::from_bits(words[SCALE] as u32);
            // As in `divide`.
            let steps = if steps.is_nan() { 0.0 } else { steps.clamp(-FAR, FAR) };
            let steps = round_near(f32::from_bits(steps.to_bits() | words[AWAY] as u32));
            *out = must_cast(encoder.encode_one(steps + i32::from(encoder.zero)));
        }
    }

    #[inline(always)]
    fn block<S: Simd>(self, simd: S, constants: impl Constants, x: &[F], out: &mut [Q]) {
        let Estimate { codes, fractions } = estimate(simd, constants, x);
        clamp(codes, constants).store(out, 0);
        if is_near_tie(fractions) {
            rarely();
            write_quotients(simd, constants, x, out);
        }
    }

    /// They share one test for ties, and one for the clamp.
    #[inline(always)]
    fn four_blocks<S: Simd>(self, simd: S, channel: Channel, x: &[F], out: &mut [Q]) {
        let lanes = simd.lanes::<u8>();
        let [a, b, c, d] = if channel.encoder.clamps() {
            write_estimates::<F, Q, S, true>(simd, channel, x, out)
        } else {
            write_estimates::<F, Q, S, false>(simd, channel, x, out)
        };
        if is_near_tie(a.min(b).min(c.min(d))) {
            rarely();
            // Tested before the loop, which would keep the vectors in memory.
            let are_near = [is_near_tie(a), is_near_tie(b), is_near_tie(c), is_near_tie(d)];
            for block in 0..4 {
                if are_near[block] {
                    let at = block * lanes;
                    write_quotients(simd, channel, &x[at..][..lanes], &mut out[at..][..lanes]);
                }
            }
        }
    }
}

/// Writes the estimates of four blocks, and returns the least fractions of each.
#[inline(always)]
fn write_estimates<F: Float, Q: Code, S: Simd, const CLAMPS: bool>(
    simd: S,
    channel: Channel,
    x: &[F],
    out: &mut [Q],
) -> [Vector<u16, S>; 4] {
    // `at` steps by a quarter of a block, so `4 * at` is where each block starts.
    quarters!(simd, |at| {
        let Estimate { codes, fractions } = estimate(simd, channel, &x[4 * at..]);
        if CLAMPS { clamp(codes, channel) } else { codes }.store(out, 4 * at);
        fractions
    })
}

/// The codes of a block, unless it [`is_near_tie`].
struct Estimate<Q: Code, S: Simd> {
    codes: Vector<Q, S>,
    /// The least fractions of the estimates: in all lanes on Arm, and elsewhere in the even ones.
    fractions: Vector<u16, S>,
}

/// Estimates `(code + ½)·65536 + MARGIN`. Its integer part is the code, unless its fraction is
/// under twice the margin. NaN converts to a fraction of 0, and overflow does so or saturates.
#[inline(always)]
fn estimate<F: Float, Q: Code, S: Simd>(
    simd: S,
    constants: impl Constants,
    x: &[F],
) -> Estimate<Q, S> {
    let [a, b, c, d] = quarters!(simd, |at| {
        let (gain, offset) = (constants.word(simd, GAIN, at), constants.word(simd, OFFSET, at));
        let estimate = simd.load_as::<f32, F>(x, at).mul_add(gain.cast(), offset.cast());
        if S::SATURATES { estimate.round_to_i32_saturating() } else { estimate.round_to_i32() }
    });
    let words = [a.cast::<u16>(), b.cast(), c.cast(), d.cast()];
    let least_words = words[0].min(words[1]).min(words[2].min(words[3]));
    if const { !is_arm::<S>() && !matches!(S::BACKEND, Backend::Avx512) } {
        let codes = Q::saturate([a >> 16, b >> 16, c >> 16, d >> 16]);
        return Estimate { codes, fractions: least_words };
    }
    let [low_fractions, low] = words[0].deinterleave(words[1]);
    let [high_fractions, high] = words[2].deinterleave(words[3]);
    Estimate {
        codes: Q::saturate_halves([low.cast(), high.cast()]),
        fractions: if is_arm::<S>() { low_fractions.min(high_fractions) } else { least_words },
    }
}

#[inline(always)]
fn is_near_tie<S: Simd>(fractions: Vector<u16, S>) -> bool {
    let simd = fractions.simd();
    if const { is_arm::<S>() } {
        fractions.lt(simd.splat(2 * u16::from(MARGIN))).any()
    } else {
        let high_bits = fractions.cast() & simd.splat(0x1_0000 - 2 * u32::from(MARGIN));
        high_bits.eq(simd.splat(0)).any()
    }
}

#[inline(always)]
fn clamp<Q: Code, S: Simd>(codes: Vector<Q, S>, constants: impl Constants) -> Vector<Q, S> {
    let simd = codes.simd();
    let ([least, greatest], flip) = (constants.clamp(simd), simd.splat(Q::FLIP).cast());
    codes.max(least.cast() ^ flip).min(greatest.cast() ^ flip)
}

/// Writes a block of codes by their definition.
#[inline(always)]
fn write_quotients<F: Float, Q: Code, S: Simd>(
    simd: S,
    constants: impl Constants,
    x: &[F],
    out: &mut [Q],
) {
    let codes = quarters!(simd, |at| divide(simd.load_as(x, at), constants, at));
    clamp(Q::saturate(codes), constants).store(out, 0);
}

#[inline(always)]
fn divide<S: Simd>(x: Vector<f32, S>, constants: impl Constants, at: usize) -> Vector<i32, S> {
    let simd = x.simd();
    let steps = x / constants.word(simd, SCALE, at).cast();
    let steps = steps.unordered(steps).select(simd.splat(0.0), steps);
    let steps = steps.min(simd.splat(FAR)).max(simd.splat(-FAR));
    // As in `round_away`.
    let steps = steps | constants.word(simd, AWAY, at).cast();
    let zero = constants.word(simd, OFFSET, at).cast::<f32>().round_to_i32() >> 16;
    steps.round_to_i32() + zero
}
