//! The techniques for one layer with weights: a matrix product or a convolution.
//!
//! | To | Use |
//! |---|---|
//! | learn each input channel's extremes and power | [`Moments`] |
//! | move range from the input to the weights (smoothing, equalization) | [`Smoother`] |
//! | spread huge values over a block of channels | [`Rotation`] |
//! | learn how the inputs vary together | [`Hessian`] |
//! | round weights, to nearest or against that Hessian | [`Rounder`] |
//! | do so in a format with scales and levels of its own | [`Compensation`] |
//! | learn what that costs on other inputs | [`output_noise()`] |
//! | cancel the mean of the error | [`bias_correction`] |
//!
//! Every result has the same bits on every back end.
//!
//! ```
//! use qcalib::layer::{Hessian, Rounder, Weights, bias_correction};
//! use qcalib::{Axis, Cpu, Grid};
//!
//! let cpu = Cpu::detect();
//! let w: Vec<f32> = (0..8 * 16).map(|i| (i as f32).sin()).collect();
//! let x: Vec<f32> = (0..500 * 16).map(|i| (0.01 * i as f32).cos() + 1.0).collect();
//! let weights = Weights::new(&w, Axis::of(&[8, 16], 0)?)?; // 8 outputs, 16 inputs
//!
//! let mut seen = Hessian::new(16);
//! seen.observe(cpu, &x)?; // as many batches as you like
//! let rounder = Rounder::new(Grid::I8_SYMMETRIC).bound_pairs(1).centred(true);
//! let rounded = rounder.against::<i8>(cpu, weights, std::slice::from_ref(&seen))?;
//! let add_to_bias = bias_correction(cpu, weights, &rounded.restore(), &seen.mean())?;
//! assert_eq!((rounded.scales().len(), add_to_bias.len()), (8, 8));
//! # Ok::<(), qcalib::Error>(())
//! ```

mod bias;
mod compensation;
mod feedback;
mod hessian;
mod moments;
mod noise;
mod on_grid;
mod on_levels;
mod output_noise;
mod pairs;
mod panel;
mod product;
mod reader;
mod rotation;
mod rounded;
mod rounder;
mod scales;
mod smoother;
mod sweep;
mod triangle;
mod weights;

pub use bias::bias_correction;
pub use compensation::{Compensation, Damping, Lattice};
pub use hessian::Hessian;
pub use moments::Moments;
pub use output_noise::output_noise;
pub use rotation::Rotation;
pub use rounded::Rounded;
pub use rounder::Rounder;
pub use smoother::{InputScale, Smoother, Smoothing};
pub use weights::Weights;
