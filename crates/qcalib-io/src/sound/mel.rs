//! Whisper's log-mel bands.

use std::f64::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

/// The bands end here, in Hz, whatever the rate.
const TOP: f64 = 8000.0;
const LEAST_POWER: f64 = 1e-10;
/// What is this many powers of ten below a clip's loudest value is raised to there.
const RANGE: f32 = 8.0;

/// Slaney's mel scale is linear up to this frequency, and logarithmic above it.
const KNEE_HZ: f64 = 1000.0;
const KNEE_MEL: f64 = 15.0;
/// 27 mels span a factor of 6.4 above the knee.
fn mels_per_log() -> f64 {
    27.0 / 6.4_f64.ln()
}

#[derive(Clone, Debug)]
pub(super) struct Mel {
    /// The samples from one frame to the next.
    pub(super) hop: usize,
    /// Hann's, as long as a frame.
    window: Vec<f64>,
    bands: Vec<Band>,
}

/// A triangle over the bins of the spectrum from `first` on.
#[derive(Clone, Debug)]
struct Band {
    first: usize,
    weights: Vec<f64>,
}

impl Mel {
    pub(super) fn new(rate: u32, frame: usize, hop: usize, bands: usize) -> Self {
        let window = (0..frame).map(|at| 0.5 - 0.5 * (TAU * at as f64 / frame as f64).cos());
        let top_mel = KNEE_MEL + (TOP / KNEE_HZ).ln() * mels_per_log();
        let edge = |index: usize| hertz(top_mel * index as f64 / (bands + 1) as f64);
        let last_bin = frame / 2;
        let bin_width = f64::from(rate / 2) / last_bin as f64;
        let band = |index: usize| {
            let [low, peak, high] = [0, 1, 2].map(|step| edge(index + step));
            let first = ((low / bin_width).ceil() as usize).min(last_bin);
            let last = ((high / bin_width) as usize).min(last_bin);
            let weight = |bin: usize| {
                let at = bin as f64 * bin_width;
                let height = ((at - low) / (peak - low)).min((high - at) / (high - peak));
                // Each triangle has an area of 1.
                height.max(0.0) * 2.0 / (high - low)
            };
            Band { first, weights: (first..=last).map(weight).collect() }
        };
        Self { hop, window: window.collect(), bands: (0..bands).map(band).collect() }
    }

    pub(super) fn bands(&self) -> usize {
        self.bands.len()
    }

    /// A row for each band, with a value for each `hop` samples.
    pub(super) fn apply(&self, samples: &[f32]) -> Vec<f32> {
        let (frames, width) = (samples.len() / self.hop, self.window.len());
        let transform = FftPlanner::<f64>::new().plan_fft_forward(width);
        let mut spectrum = vec![Complex::default(); width];
        let mut scratch = vec![Complex::default(); transform.get_inplace_scratch_len()];
        let mut logs = vec![0.0; self.bands() * frames];
        for frame in 0..frames {
            for (at, (value, weight)) in spectrum.iter_mut().zip(&self.window).enumerate() {
                // Frames are centred, and the clip is mirrored at its ends.
                let place = (frame * self.hop + at).abs_diff(width / 2);
                let place = place.min((2 * (samples.len() - 1)).saturating_sub(place));
                *value = (f64::from(samples[place]) * weight).into();
            }
            transform.process_with_scratch(&mut spectrum, &mut scratch);
            for (row, Band { first, weights }) in logs.chunks_mut(frames).zip(&self.bands) {
                let bins = spectrum[*first..].iter().zip(weights);
                let power: f64 = bins.map(|(bin, weight)| bin.norm_sqr() * weight).sum();
                row[frame] = power.max(LEAST_POWER).log10() as f32;
            }
        }
        let floor = logs.iter().copied().fold(f32::MIN, f32::max) - RANGE;
        // Whisper's own shift and scale, which bring the values to about −1 to 1.
        logs.iter_mut().for_each(|log| *log = (log.max(floor) + 4.0) / 4.0);
        logs
    }
}

fn hertz(mel: f64) -> f64 {
    match mel < KNEE_MEL {
        true => mel * KNEE_HZ / KNEE_MEL,
        false => KNEE_HZ * ((mel - KNEE_MEL) / mels_per_log()).exp(),
    }
}
