//! Turns a layer's weights into codes.

use alloc::{vec, vec::Vec};
use core::ops::Range;

use gi_intrinsics::{Cpu, Kernel, Simd, Vector};

use super::feedback::{Added, Feedback};
use super::hessian::Hessian;
use super::moments::non_finite;
use super::on_grid::OnGrid;
use super::pairs::partners;
use super::panel::{Row, WIDTH};
use super::rounded::Rounded;
use super::scales::ChooseSteps;
use super::sweep::sweep;
use super::weights::{Weights, for_each_run, panels};
use crate::{Error, Grid};

/// How to round a layer's weights. By default each output has one scale, which clips nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Rounder {
    pub(super) grid: Grid,
    pub(super) block: usize,
    pub(super) positions: Option<usize>,
    search: bool,
    importance: Vec<f32>,
    least_scales: Vec<f32>,
    pub(super) centred: bool,
    damping: f32,
}

impl Rounder {
    /// For a grid of up to 16 bits. Ties go to the even code.
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            block: usize::MAX,
            positions: None,
            search: false,
            importance: Vec::new(),
            least_scales: Vec::new(),
            centred: false,
            damping: 0.02,
        }
    }

    /// Gives each run of `inputs` weights (at least 1) of an output a scale of its own.
    #[must_use]
    pub fn block(self, inputs: usize) -> Self {
        Self { block: inputs.max(1), ..self }
    }

    /// Tries eight steps for each block, and keeps the one with the least error. It pays at 4 bits.
    #[must_use]
    pub fn search(self, search: bool) -> Self {
        Self { search, ..self }
    }

    /// What a squared error in each input's weight counts for when [`nearest`](Self::nearest)
    /// searches. By default, and if this is empty, all count alike.
    #[must_use]
    pub fn importance(self, importance: Vec<f32>) -> Self {
        Self { importance, ..self }
    }

    /// Keeps the sum of each adjacent pair of codes from −128 to 128. Without VNNI, x86 adds two
    /// `u8` × `i8` products in a saturating `i16`, which such weights cannot overflow.
    ///
    /// `positions` is 1 for a matrix product. For a convolution it is the filter's height times
    /// its width, since engines pair the channels at each position. The grid's zero point must be 0.
    #[must_use]
    pub fn bound_pairs(self, positions: usize) -> Self {
        Self { positions: Some(positions), ..self }
    }

    /// A floor under each output's scales, such as keeps its bias within `i32`.
    #[must_use]
    pub fn least_scales(self, least_scales: Vec<f32>) -> Self {
        Self { least_scales, ..self }
    }

    /// Says that [`bias_correction`](super::bias_correction) will cancel the mean of the error, so
    /// that [`against`](Self::against) can spend the codes on its variance.
    #[must_use]
    pub fn centred(self, centred: bool) -> Self {
        Self { centred, ..self }
    }

    /// The share of its mean diagonal that is added to the Hessian's diagonal: at least 10⁻⁴, and
    /// 0.02 by default. More guards against fitting few rows.
    #[must_use]
    pub fn damping(self, damping: f32) -> Self {
        Self { damping, ..self }
    }

    /// Gives each weight its nearest code.
    ///
    /// # Errors
    /// [`Error::NonFinite`], or [`Error::Parameter`] for options that do not fit the weights or `Q`.
    pub fn nearest<Q>(&self, cpu: Cpu, weights: Weights) -> Result<Rounded<Q>, Error>
    where
        Q: Copy + TryFrom<i32>,
    {
        let (mut out, inputs) = (self.start(weights)?, weights.inputs());
        let (feedback, alike) = ([Feedback::none(inputs)], vec![1.0; inputs]);
        let importance = if self.importance.is_empty() { &alike } else { &self.importance };
        Error::check_length(inputs, importance.len())?;
        self.round(cpu, weights, 0..weights.outputs(), &feedback, importance, &mut out)?;
        Ok(out)
    }

    /// Rounds one input at a time, and has the weights of the others make up for its error as far
    /// as the Hessian says they can. With under 256 rows seen, it rounds to nearest.
    ///
    /// There is one Hessian for each group of a grouped convolution, and otherwise one in all.
    ///
    /// # Errors
    /// Those of [`nearest`](Self::nearest); [`Error::Channels`] if a Hessian has other inputs;
    /// [`Error::Overflow`] if the squares of those left `f32`.
    pub fn against<Q>(
        &self,
        cpu: Cpu,
        weights: Weights,
        hessians: &[Hessian],
    ) -> Result<Rounded<Q>, Error>
    where
        Q: Copy + TryFrom<i32>,
    {
        let (mut out, group_len) = (self.start(weights)?, weights.group_len(hessians.len())?);
        for (first, hessian) in (0..).step_by(group_len).zip(hessians) {
            if hessian.inputs != weights.inputs() {
                return Err(Error::Channels { expected: weights.inputs(), found: hessian.inputs });
            }
            let damping = Added { own: 0.0, common: self.damping };
            let (feedback, importance) = Feedback::of(cpu, hessian, self.centred, damping)?;
            self.round(cpu, weights, first..first + group_len, &feedback, &importance, &mut out)?;
        }
        Ok(out)
    }

    /// Checks the options, and makes room for the result.
    fn start<Q: Copy + TryFrom<i32>>(&self, weights: Weights) -> Result<Rounded<Q>, Error> {
        let (least, greatest) = (self.grid.least(), self.grid.greatest());
        let code = |code: i32| {
            let fitting = Q::try_from(code).ok().filter(|_| code.unsigned_abs() < 1 << 16);
            let allowed = "within the type of the codes, and 16 bits";
            fitting.ok_or(Error::Parameter { name: "the grid", allowed, value: code.into() })
        };
        let (filler, _) = (code(least)?, code(greatest)?);
        let (damping, floors) = (self.damping, &self.least_scales);
        let is_valid = (1e-4..=f32::MAX).contains(&damping);
        Error::check_parameter("the damping", "at least 0.0001", damping.into(), is_valid)?;
        if let Some(positions) = self.positions {
            let divides = positions > 0 && weights.inputs().is_multiple_of(positions);
            let allowed = "a divisor of the inputs";
            Error::check_parameter("the positions", allowed, positions as f64, divides)?;
            let is_centred = self.grid.is_symmetric() && (least + greatest).abs() <= 1;
            let allowed = "symmetric about 0 to bound pairs";
            Error::check_parameter("the grid", allowed, least.into(), is_centred)?;
        }
        if !floors.is_empty() {
            Error::check_length(weights.outputs(), floors.len())?;
        }
        if !floors.iter().all(|floor| floor.is_finite()) {
            return Err(non_finite(floors));
        }
        let block = self.block.min(weights.inputs());
        let blocks = weights.outputs() * weights.inputs().div_ceil(block);
        let (codes, zero_points) = (vec![filler; weights.values.len()], vec![filler; blocks]);
        let (scales, axis) = (vec![0.0; blocks], weights.axis);
        Ok(Rounded { codes, scales, zero_points, axis, block, noise: 0.0 })
    }

    fn round<Q: Copy + TryFrom<i32>>(
        &self,
        cpu: Cpu,
        weights: Weights,
        outputs: Range<usize>,
        feedback: &[Feedback],
        importance: &[f32],
        out: &mut Rounded<Q>,
    ) -> Result<(), Error> {
        let (inputs, grid, block) = (weights.inputs(), self.grid, out.block);
        let partners = &self.positions.map_or_else(Vec::new, |count| partners(inputs, count))[..];
        let importance = self.search.then_some(importance);
        let (mut panel, mut codes) = (vec![Row::ZERO; inputs + 1], vec![Row::ZERO; inputs + 1]);
        let (mut steps, mut errors, mut whole) = (Vec::new(), Vec::new(), Vec::new());
        let filler = out.codes[0];
        let narrow = |code: i32| Q::try_from(code).unwrap_or(filler);
        for outputs in panels(outputs) {
            weights.load(outputs.clone(), &mut panel);
            let mut floors = Row::ZERO;
            if let Some(given) = self.least_scales.get(outputs.clone()) {
                floors[..given.len()].copy_from_slice(given);
            }
            steps.clear();
            for first in (0..inputs).step_by(block) {
                let (inputs, least_scale) = (first..inputs.min(first + block), &floors);
                let choose = ChooseSteps {
                    weights: &panel,
                    inputs,
                    grid,
                    partners,
                    importance,
                    least_scale,
                };
                steps.push(cpu.run(choose).ok_or_else(|| non_finite(weights.values))?);
            }
            if !partners.is_empty() {
                codes.fill(Row::ZERO);
            }
            let (noise, steps) = (Row::ZERO, &steps[..]);
            let mut on_grid = OnGrid { grid, steps, block, partners, codes: &mut codes, noise };
            for feedback in feedback {
                sweep(cpu, &panel, feedback, &mut on_grid, &mut errors);
            }

            for (lane, output) in outputs.clone().enumerate() {
                out.noise += f64::from(on_grid.noise[lane]);
                for (at, steps) in (output * steps.len()..).zip(steps) {
                    out.scales[at] = steps.scale[lane];
                    out.zero_points[at] = narrow(steps.zero_point[lane] as i32);
                }
            }
            whole.resize(inputs, [0; WIDTH]);
            cpu.run(ToIntegers { codes: &codes, out: &mut whole });
            if weights.axis.inner() == 1 {
                for (row, codes) in whole.iter().zip(out.codes.chunks_mut(weights.outputs())) {
                    let codes = codes[outputs.clone()].iter_mut();
                    codes.zip(row).for_each(|(out, &code)| *out = narrow(code));
                }
            } else {
                for_each_run(weights.axis, outputs, |lane, inputs, at| {
                    let codes = out.codes[at..].iter_mut();
                    codes.zip(&whole[inputs]).for_each(|(out, row)| *out = narrow(row[lane]));
                });
            }
        }
        Ok(())
    }
}

struct ToIntegers<'a> {
    codes: &'a [Row],
    out: &'a mut [[i32; WIDTH]],
}

impl Kernel for ToIntegers<'_> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        for (codes, out) in self.codes.iter().zip(self.out) {
            for lane in (0..WIDTH).step_by(simd.lanes::<f32>()) {
                Vector::round_to_i32(simd.load(&codes[..], lane)).store(out, lane);
            }
        }
    }
}
