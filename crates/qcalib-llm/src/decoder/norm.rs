//! The RMS norm.

use qcalib::Cpu;

/// The rows that a thread takes at a time.
const GRAIN: usize = 64;

pub(crate) struct Norm {
    /// That of its tensor.
    pub(crate) name: String,
    pub(crate) gains: Vec<f32>,
    pub(super) epsilon: f32,
}

impl Norm {
    /// Takes whole rows of as many values as it has gains.
    pub(crate) fn apply(&self, cpu: Cpu, mut x: Vec<f32>) -> Vec<f32> {
        let width = self.gains.len();
        cpu.for_each_part(&mut x, GRAIN * width, |_, rows| {
            for row in rows.chunks_exact_mut(width) {
                let scale = (mean_square(row) + self.epsilon).sqrt().recip();
                row.iter_mut().zip(&self.gains).for_each(|(x, gain)| *x = *x * scale * gain);
            }
        });
        x
    }
}

/// In several sums side by side, whose order is the same on every CPU.
fn mean_square(row: &[f32]) -> f32 {
    let mut sums = [0.0; 16];
    for piece in row.chunks(sums.len()) {
        sums.iter_mut().zip(piece).for_each(|(sum, x)| *sum += x * x);
    }
    sums.iter().sum::<f32>() / row.len() as f32
}
