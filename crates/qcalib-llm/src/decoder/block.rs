//! One block of a decoder: attention, and then a gated feed-forward layer.

use qcalib::Cpu;
use rten_simd::SimdUnaryOp;
use rten_vecmath::Silu;

use super::attention::Attention;
use super::batch::Batch;
use super::linear::Linear;
use super::norm::Norm;
use super::shape::Shape;
use crate::error::Result;

/// The values that a thread takes at a time.
const GRAIN: usize = 1 << 16;

/// The tensors that a block's linear layers read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Input {
    Attention,
    Output,
    FeedForward,
    Down,
}

impl Input {
    pub(crate) const ALL: [Self; 4] =
        [Self::Attention, Self::Output, Self::FeedForward, Self::Down];
}

pub(crate) struct Block<'a> {
    pub(crate) shape: &'a Shape,
    /// How many tokens each token sees, if not all before it.
    pub(super) reach: Option<usize>,
    pub(crate) attention_norm: Norm,
    pub(crate) query: Linear,
    pub(crate) key: Linear,
    pub(crate) value: Linear,
    pub(super) query_norm: Option<Norm>,
    pub(super) key_norm: Option<Norm>,
    pub(crate) output: Linear,
    pub(crate) feed_forward_norm: Norm,
    pub(crate) gate: Linear,
    pub(crate) up: Linear,
    pub(crate) down: Linear,
}

impl Block<'_> {
    /// Its linear layers in order, each with what it reads.
    pub(crate) fn linears(&self) -> [(&Linear, Input); 7] {
        [
            (&self.query, Input::Attention),
            (&self.key, Input::Attention),
            (&self.value, Input::Attention),
            (&self.output, Input::Output),
            (&self.gate, Input::FeedForward),
            (&self.up, Input::FeedForward),
            (&self.down, Input::Down),
        ]
    }

    /// The next hidden states. `see` is shown each of the linear layers' inputs.
    pub(crate) fn run(
        &self,
        cpu: Cpu,
        batch: &Batch,
        see: &mut dyn FnMut(Input, &[f32]) -> Result<()>,
    ) -> Result<Batch> {
        let normed = self.attention_norm.apply(cpu, batch.values.clone());
        see(Input::Attention, &normed)?;
        let mixed = self.attention(cpu, batch, &normed).run(batch)?;
        see(Input::Output, &mixed)?;
        let hidden = sum(self.output.apply(cpu, &mixed), &batch.values);

        let normed = self.feed_forward_norm.apply(cpu, hidden.clone());
        see(Input::FeedForward, &normed)?;
        let (mut inner, up) = (self.gate.apply(cpu, &normed), self.up.apply(cpu, &normed));
        cpu.for_each_part(&mut inner, GRAIN, |start, gates| {
            Silu {}.map_mut(gates);
            gates.iter_mut().zip(&up[start..]).for_each(|(gate, up)| *gate *= up);
        });
        drop(up);
        see(Input::Down, &inner)?;
        let values = sum(self.down.apply(cpu, &inner), &hidden);
        Ok(Batch { lengths: batch.lengths.clone(), values })
    }

    fn attention(&self, cpu: Cpu, batch: &Batch, x: &[f32]) -> Attention<'_> {
        let turns = self.shape.rope.turns(batch.lengths.iter().copied().max().unwrap_or_default());
        let turned = |linear: &Linear, norm: &Option<Norm>| {
            let mut heads = linear.apply(cpu, x);
            if let Some(norm) = norm {
                heads = norm.apply(cpu, heads);
            }
            let positions = batch.lengths.iter().flat_map(|&length| 0..length);
            let tokens = heads.chunks_exact_mut(linear.axis().extent());
            positions.zip(tokens).for_each(|(position, heads)| turns.apply(position, heads));
            heads
        };
        Attention {
            shape: self.shape,
            reach: self.reach.unwrap_or(usize::MAX),
            queries: turned(&self.query, &self.query_norm),
            keys: turned(&self.key, &self.key_norm),
            values: self.value.apply(cpu, x),
        }
    }
}

fn sum(mut x: Vec<f32>, residual: &[f32]) -> Vec<f32> {
    x.iter_mut().zip(residual).for_each(|(x, residual)| *x += residual);
    x
}
