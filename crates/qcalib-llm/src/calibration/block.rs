//! One block with its inputs, as a subject for the planner.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use qcalib_plan::{Floats, Group, Network, Subject, Supervisor, Watcher};

use super::divider::Divider;
use super::sites::{Shown, site};
use crate::decoder::{Batch, Block, Input, Linear, Tensors};
use crate::error::{Context, Result};

pub(super) struct BlockSubject<'a> {
    block: Block<'a>,
    tensors: &'a dyn Tensors,
    supervisor: &'a dyn Supervisor,
    /// For each linear layer.
    is_quantized: [bool; 7],
    network: Network,
    /// A batch is a run.
    inputs: &'a [Batch],
    outputs: Vec<OnceLock<Batch>>,
    /// The norms and biases that rescaling changed.
    changed: BTreeMap<String, Floats>,
}

impl<'a> BlockSubject<'a> {
    pub(super) fn new(
        block: Block<'a>,
        tensors: &'a dyn Tensors,
        is_quantized: &dyn Fn(&str) -> bool,
        inputs: &'a [Batch],
        supervisor: &'a dyn Supervisor,
    ) -> Self {
        let is_quantized = block.linears().map(|(linear, _)| is_quantized(&linear.name()));
        let (network, changed) = (network(&block, is_quantized), BTreeMap::new());
        let outputs = vec![OnceLock::new(); inputs.len()];
        Self { block, tensors, supervisor, is_quantized, network, inputs, outputs, changed }
    }

    /// The float outputs of the runs that were observed, and the vectors that were changed.
    pub(super) fn finish(self) -> (Vec<Batch>, BTreeMap<String, Floats>) {
        (self.outputs.into_iter().filter_map(OnceLock::into_inner).collect(), self.changed)
    }

    fn readers(&self, input: Input) -> Vec<usize> {
        let linears = self.block.linears();
        (0..linears.len()).filter(|&site| linears[site].1 == input).collect()
    }

    /// Those whose readers and whose makers will all be written anew.
    fn scalable(&self) -> Vec<Input> {
        let Block { value, up, .. } = &self.block;
        let is_quantized = |linear: &Linear| {
            self.network
                .sites
                .iter()
                .any(|site| site.name == linear.name() && site.untouchable.is_none())
        };
        let is_scalable = |&input: &Input| {
            let has_free_maker = match input {
                Input::Output => is_quantized(value),
                Input::Down => is_quantized(up),
                Input::Attention | Input::FeedForward => true,
            };
            has_free_maker && self.readers(input).into_iter().all(|site| self.is_quantized[site])
        };
        Input::ALL.into_iter().filter(is_scalable).collect()
    }

    /// For each channel of the attention's output, the channel of the values that it is a mix of.
    fn value_channels(&self) -> Vec<usize> {
        let shape = self.block.shape;
        let (width, sharing) = (shape.head_width, shape.heads / shape.key_heads);
        (0..shape.heads * width).map(|at| at / width / sharing * width + at % width).collect()
    }

    fn rescale_input(&mut self, input: Input, factors: &[f32]) -> Result<()> {
        let channels = self.value_channels();
        let (cpu, block) = (self.supervisor.cpu(), &mut self.block);
        let mut divider =
            Divider { cpu, tensors: self.tensors, factors, changed: &mut self.changed };
        let (factors, readers) = match input {
            Input::Attention => {
                let exact = divider.divide_gains(&mut block.attention_norm)?;
                (exact, vec![&mut block.query, &mut block.key, &mut block.value])
            }
            Input::FeedForward => {
                let exact = divider.divide_gains(&mut block.feed_forward_norm)?;
                (exact, vec![&mut block.gate, &mut block.up])
            }
            Input::Output => {
                divider.divide_outputs(&mut block.value);
                let of_inputs = channels.into_iter().map(|channel| factors[channel]);
                (of_inputs.collect(), vec![&mut block.output])
            }
            Input::Down => {
                divider.divide_outputs(&mut block.up);
                (factors.to_vec(), vec![&mut block.down])
            }
        };
        for reader in readers {
            for row in Arc::make_mut(&mut reader.weights).chunks_exact_mut(factors.len()) {
                row.iter_mut().zip(&factors).for_each(|(weight, factor)| *weight *= factor);
            }
        }
        Ok(())
    }
}

fn name(input: Input) -> String {
    format!("{input:?}")
}

fn network(block: &Block, is_quantized: [bool; 7]) -> Network {
    let linears = block.linears().into_iter().zip(is_quantized);
    let sites =
        linears.map(|((linear, input), is_quantized)| site(linear, &name(input), is_quantized));
    Network { sites: sites.collect(), ..Network::default() }
}

impl Subject for BlockSubject<'_> {
    fn network(&self) -> &Network {
        &self.network
    }

    fn observe(
        &self,
        _: &str,
        runs: &[usize],
        mut watchers: Vec<&mut dyn Watcher>,
    ) -> qcalib_plan::Result<()> {
        let cpu = self.supervisor.cpu().parallel();
        for &run in runs {
            let batch = &self.inputs[run];
            let tokens = batch.lengths.iter().sum();
            let output = self.block.run(cpu, batch, &mut |input, rows| -> Result<()> {
                let reader = &self.network.sites[self.readers(input)[0]].name;
                let shown = Shown { name: &name(input), run, rows, tokens };
                shown.to(cpu, &mut watchers).at(|| format!("the input of {reader}"))
            })?;
            self.outputs[run].get_or_init(|| output);
            self.supervisor.advance(tokens * self.block.shape.width)?;
        }
        Ok(())
    }

    fn groups(&self) -> Vec<Group> {
        let group = |input| {
            let readers = self.readers(input);
            let shared = if input == Input::Output { self.value_channels() } else { Vec::new() };
            let channels =
                shared.last().map_or(self.network.sites[readers[0]].inputs(), |last| last + 1);
            Group { channels, tensors: [(name(input), 1)].into(), shared, readers, is_folded: true }
        };
        self.scalable().into_iter().map(group).collect()
    }

    fn rescale(&mut self, factors: &[(usize, Vec<f32>)]) -> qcalib_plan::Result<bool> {
        let scalable = self.scalable();
        // The sites let go of the weights, which can then change in place.
        self.network = Network::default();
        for (group, factors) in factors {
            self.rescale_input(scalable[*group], factors)?;
        }
        self.network = network(&self.block, self.is_quantized);
        Ok(true)
    }
}
