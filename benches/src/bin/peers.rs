//! The worker that runs the Rust peers. It is built with fat LTO for the host's own CPU.

use std::mem::MaybeUninit;

use anyhow::{Context, Result};
use argminmax::ArgMinMax;
use benches::call::{BoxedCall, buffer, returning, updating, writing};
use benches::case::Case;
use benches::worker::{Peers, serve};
use bytemuck::Pod;
use ndarray::{Array2, ArrayView3, Axis};
use num_traits::AsPrimitive;
use numkong::{ReduceMinMax, ReduceMoments};
use rten_simd::{Isa, SimdOp};
use rten_vecmath::{MaxNum, MinMax, Quantize, Softmax, Sum, SumSquare};

fn main() -> Result<()> {
    serve(|case| {
        let mut peers = any_shape(case)?;
        if case.problem.reduced() == 1 {
            peers.extend(flat(case));
        }
        Ok(peers)
    })
}

fn any_shape(case: &Case) -> Result<Peers<'_>> {
    let ndarray = match case.problem.operation() {
        "softmax_f32" => return Ok(vec![("rten", rten_softmax(case))]),
        "sum_f32" => along_axis(case, |x: ArrayView3<f32>| {
            if has_wide_rows(x) {
                x.sum_axis(Axis(1))
            } else {
                x.map_axis(Axis(1), |lane| lane.sum())
            }
        })?,
        "max_f32" => along_axis(case, |x| fold(x, f32::NEG_INFINITY, |a: f32, b| a.max(b)))?,
        "max_i8" => along_axis(case, |x| fold(x, i8::MIN, |a: i8, b| a.max(b)))?,
        "mean_i8" => along_axis(case, |x: ArrayView3<i8>| {
            let count = x.len_of(Axis(1)) as f32;
            fold(x, 0, |sum, code| sum + i32::from(code)).mapv(|sum| (sum as f32 / count).round())
        })?,
        _ => return Ok(Vec::new()),
    };
    Ok(vec![("ndarray", ndarray)])
}

/// Peers that take a whole slice.
fn flat(case: &Case) -> Peers<'_> {
    let floats = |index| case.input::<f32>(index);
    let codes = || case.input::<i8>(0);
    let count = case.problem.elements() as f64;
    let mean_std = move |sum: f64, squares: f64| {
        Ok([sum / count, (squares / count - (sum / count).powi(2)).sqrt()])
    };
    match case.problem.operation() {
        "quantize" => vec![("rten", rten_quantize(case))],
        "sum_f32" => {
            let x = floats(0);
            vec![
                ("rten", returning(|| Ok([Sum::new(x).dispatch()]))),
                ("numkong", returning(|| Ok([f32::reduce_moments(x, 4).0]))),
            ]
        }
        "max_f32" => {
            let x = floats(0);
            vec![
                ("rten MinMax", returning(|| Ok([MinMax::new(x).dispatch().1]))),
                ("rten MaxNum", returning(|| Ok([MaxNum::new(x).dispatch()]))),
                ("numkong", returning(|| Ok([f32::reduce_minmax(x, 4).context("no maximum")?.2]))),
            ]
        }
        "min_f32" => {
            let x = floats(0);
            vec![
                ("rten MinMax", returning(|| Ok([MinMax::new(x).dispatch().0]))),
                ("numkong", returning(|| Ok([f32::reduce_minmax(x, 4).context("no minimum")?.0]))),
            ]
        }
        "mean_f32" => {
            let x = floats(0);
            vec![("rten", returning(move || Ok([f64::from(Sum::new(x).dispatch()) / count])))]
        }
        "sum_sqr_f32" => {
            let x = floats(0);
            vec![("rten", returning(|| Ok([SumSquare::new(x).dispatch()])))]
        }
        "sum_i8" => {
            let x = codes();
            vec![("numkong", returning(|| Ok([i8::reduce_moments(x, 1).0])))]
        }
        "argmin_f32" => {
            let x = floats(0);
            vec![("argminmax", returning(move || Ok([x.argmin()])))]
        }
        "argmax_i8" => {
            let x = codes();
            vec![("argminmax", returning(move || Ok([x.argmax()])))]
        }
        "mse" => {
            let (a, b) = (floats(0), floats(1));
            let simsimd = || simsimd::SpatialSimilarity::l2sq(a, b);
            vec![("simsimd", returning(move || Ok([simsimd().context("no distance")? / count])))]
        }
        "argmax_f32" => {
            let x = floats(0);
            vec![
                ("argminmax", returning(move || Ok([x.argmax()]))),
                ("numkong", returning(|| Ok([f32::reduce_minmax(x, 4).context("no maximum")?.3]))),
            ]
        }
        "max_i8" => {
            let x = codes();
            vec![
                ("argminmax", returning(move || Ok([x[x.argmax()]]))),
                ("numkong", returning(|| Ok([i8::reduce_minmax(x, 1).context("no maximum")?.2]))),
            ]
        }
        "mean_i8" => {
            let x = codes();
            vec![("numkong", returning(move || Ok([i8::reduce_moments(x, 1).0 as f64 / count])))]
        }
        "mean_std" => {
            let x = floats(0);
            let rten = move || {
                mean_std(Sum::new(x).dispatch().into(), SumSquare::new(x).dispatch().into())
            };
            let numkong = move || {
                let (sum, squares) = f32::reduce_moments(x, 4);
                mean_std(sum, squares)
            };
            vec![("rten", returning(rten)), ("numkong", returning(numkong))]
        }
        "cosine" => {
            let (a, b) = (floats(0), floats(1));
            let similarity = |distance: Option<f64>| Ok([1.0 - distance.context("no cosine")?]);
            vec![
                ("simsimd", returning(move || similarity(simsimd::SpatialSimilarity::cos(a, b)))),
                ("numkong", returning(move || similarity(numkong::Angular::angular(a, b)))),
            ]
        }
        "dot_i8" => {
            let (a, b) = (codes(), case.input::<i8>(1));
            let simsimd = || simsimd::SpatialSimilarity::dot(a, b);
            vec![
                ("simsimd", returning(move || Ok([simsimd().context("no product")?]))),
                ("numkong", returning(|| Ok([numkong::Dot::dot(a, b).context("no product")?]))),
            ]
        }
        "kld" => {
            let (a, b) = (floats(0), floats(1));
            let simsimd = || simsimd::ProbabilitySimilarity::kullbackleibler(a, b);
            let numkong = || numkong::KullbackLeibler::kullbackleibler(a, b);
            vec![
                ("plain f64 loop", returning(|| Ok([plain_kld(a, b)]))),
                ("simsimd", returning(move || Ok([simsimd().context("no divergence")?]))),
                ("numkong", returning(move || Ok([numkong().context("no divergence")?]))),
            ]
        }
        "quantile" => {
            let x = floats(0);
            // Selection reorders its input, which the caller keeps.
            let mut copy = buffer(x.len(), 0.0);
            let select = move || {
                copy.copy_from_slice(x);
                Ok([*copy.select_nth_unstable_by(x.len() / 2, f32::total_cmp).1])
            };
            vec![("Rust select_nth", returning(select))]
        }
        _ => Vec::new(),
    }
}

fn along_axis<'a, T: Pod, R: AsPrimitive<f32> + Default>(
    case: &'a Case,
    reduce: impl Fn(ArrayView3<'a, T>) -> Array2<R> + 'a,
) -> Result<BoxedCall<'a>> {
    let x = ArrayView3::from_shape(case.problem.shape, case.input(0))?;
    Ok(writing(case.problem.reduced(), move |out| {
        out.copy_from_slice(reduce(x).as_slice().context("not in row-major order")?);
        Ok(())
    }))
}

/// Whether ndarray reduces axis 1 faster row by row than lane by lane.
fn has_wide_rows<T>(x: ArrayView3<T>) -> bool {
    x.len_of(Axis(2)) >= 16
}

fn fold<T: Copy, R: Copy>(x: ArrayView3<T>, start: R, step: impl Fn(R, T) -> R) -> Array2<R> {
    if has_wide_rows(x) {
        x.fold_axis(Axis(1), start, |&a, &b| step(a, b))
    } else {
        x.map_axis(Axis(1), |lane| lane.fold(start, |a, &b| step(a, b)))
    }
}

/// The inputs already sum to 1, so the loop is spared the pass that ours makes to check.
fn plain_kld(a: &[f32], b: &[f32]) -> f64 {
    let term = |(&p, &q): (&f32, &f32)| f64::from(p) * (f64::from(p) / f64::from(q)).ln();
    a.iter().zip(b).map(term).sum()
}

/// All rows under one dispatch.
struct SoftmaxRows<'a> {
    x: &'a [f32],
    row: usize,
    out: &'a mut [MaybeUninit<f32>],
}

impl SimdOp for SoftmaxRows<'_> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(self, isa: I) {
        for (x, out) in self.x.chunks_exact(self.row).zip(self.out.chunks_exact_mut(self.row)) {
            Softmax::new(x, out).eval(isa);
        }
    }
}

fn rten_softmax(case: &Case) -> BoxedCall<'_> {
    let (x, row) = (case.input(0), case.problem.shape[1]);
    into_uninit(x.len(), move |out| SoftmaxRows { x, row, out }.dispatch(), |value| value)
}

/// rten writes `u8` only, so its codes are ours plus 128.
fn rten_quantize(case: &Case) -> BoxedCall<'_> {
    let (x, to) = (case.input(0), case.problem.out);
    let run = move |out: &mut [MaybeUninit<u8>]| {
        Quantize::new(x, out, 1.0 / to.scale, (to.zero_point + 128) as u8).dispatch();
    };
    into_uninit(x.len(), run, |code| f32::from(code) - 128.0)
}

/// A call that writes to `MaybeUninit` elements, as rten's do.
fn into_uninit<'a, T: Pod>(
    len: usize,
    run: impl Fn(&mut [MaybeUninit<T>]) + 'a,
    convert: fn(T) -> f32,
) -> BoxedCall<'a> {
    updating(
        buffer(len, MaybeUninit::new(T::zeroed())),
        move |out| {
            run(out);
            Ok(())
        },
        // SAFETY: the buffer starts initialized, and rten stores only initialized values in it.
        move |out| Ok(out.iter().map(|value| convert(unsafe { value.assume_init() })).collect()),
    )
}
