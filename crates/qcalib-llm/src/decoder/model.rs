//! A whole decoder, whose parts are read when they are needed.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use qcalib::Cpu;
use qcalib_plan::Supervisor;

use super::batch::Batch;
use super::block::Block;
use super::linear::Linear;
use super::names::Names;
use super::norm::Norm;
use super::shape::Shape;
use super::tensors::Tensors;
use crate::error::{Context, Result, bail, ensure};
use crate::floats::are_finite;

/// A language model that can be run: Llama, Mistral, Qwen2 or Qwen3. It holds no weights.
///
/// It displays as its file.
pub struct Decoder {
    pub(crate) shape: Shape,
    pub(crate) names: &'static Names,
    pub(crate) tensors: Arc<dyn Tensors>,
    vocabulary: usize,
}

impl Decoder {
    /// Fails unless the tensors are exactly those of this shape. One that is not known here might
    /// change what the model computes.
    pub(crate) fn new(
        shape: Shape,
        names: &'static Names,
        tensors: Arc<dyn Tensors>,
    ) -> Result<Self> {
        let table = tensors.shape(&format!("{}.weight", names.embedding));
        let vocabulary = table.and_then(<[_]>::first).map_or(1, |&rows| rows.max(1));
        let decoder = Self { shape, names, tensors, vocabulary };
        decoder.shape.check().and_then(|()| decoder.check_tensors()).at(|| &decoder)?;
        Ok(decoder)
    }

    fn check_tensors(&self) -> Result<()> {
        let Self { shape, names, tensors, vocabulary } = self;
        let &Shape { width, inner_width, head_width, .. } = shape;
        let (queries, keys) = (shape.heads * head_width, shape.key_heads * head_width);
        let mut unknown = BTreeSet::from_iter(tensors.names());
        let mut check = |name: String, wanted: &[usize], is_needed: bool| {
            unknown.remove(&*name);
            match tensors.shape(&name) {
                None if is_needed => bail!("tensor {name} is missing"),
                Some(found) if found != wanted => {
                    bail!(
                        "tensor {name} has the shape {found:?}, but its settings make it {wanted:?}"
                    )
                }
                _ => Ok(()),
            }
        };
        check(format!("{}.weight", names.embedding), &[*vocabulary, width], true)?;
        check(format!("{}.weight", names.head), &[*vocabulary, width], !shape.is_tied)?;
        check(format!("{}.weight", names.last_norm), &[width], true)?;
        let mut norms = vec![(names.attention_norm, width), (names.feed_forward_norm, width)];
        if shape.normalizes_heads {
            norms.extend([(names.query_norm, head_width), (names.key_norm, head_width)]);
        }
        let linears = [
            (names.query, [queries, width]),
            (names.key, [keys, width]),
            (names.value, [keys, width]),
            (names.output, [width, queries]),
            (names.gate, [inner_width, width]),
            (names.up, [inner_width, width]),
            (names.down, [width, inner_width]),
        ];
        for block in 0..shape.blocks {
            for &(module, width) in &norms {
                check(names.in_block(block, module) + ".weight", &[width], true)?;
            }
            for (module, extents) in linears {
                check(names.in_block(block, module) + ".weight", &extents, true)?;
                check(names.in_block(block, module) + ".bias", &extents[..1], false)?;
            }
        }
        match unknown.first() {
            Some(name) => bail!("tensor {name} is no part of a decoder that can be run"),
            None => Ok(()),
        }
    }

    /// Says that a model with this architecture or feature is not among them.
    pub(crate) fn refusal(what: &str) -> String {
        format!(
            "{what} cannot be run on text: only Llama, Mistral, Qwen2 and Qwen3 can. Without --data \
             and --check, it is quantized without being run"
        )
    }

    /// The number of tokens that it knows.
    pub fn vocabulary(&self) -> usize {
        self.vocabulary
    }

    /// The most tokens in a window.
    pub fn context(&self) -> usize {
        self.shape.context
    }

    /// A row of scores for the token after each of `tokens`.
    ///
    /// # Errors
    /// If a token is unknown, or a tensor cannot be read.
    pub fn logits(&self, cpu: Cpu, tokens: &[u32]) -> Result<Vec<f32>> {
        ensure!(!tokens.is_empty(), "there are no tokens to run {self} on");
        let batches = self.run(cpu, &[tokens.to_vec()], &())?;
        Ok(self.head(cpu, 0..self.vocabulary)?.apply(cpu, &batches[0].values))
    }

    /// What the head reads. It advances by a step for each block of each window.
    pub(crate) fn run(
        &self,
        cpu: Cpu,
        windows: &[Vec<u32>],
        supervisor: &dyn Supervisor,
    ) -> Result<Vec<Batch>> {
        let mut batches = self.embed(cpu, windows)?;
        for index in 0..self.shape.blocks {
            let block = self.block(cpu, index)?;
            for batch in &mut batches {
                *batch = block.run(cpu, batch, &mut |_, _| Ok(()))?;
                supervisor.advance(batch.lengths.len())?;
            }
        }
        let norm = self.last_norm(cpu)?;
        let normed = |batch: Batch| Batch { values: norm.apply(cpu, batch.values), ..batch };
        Ok(batches.into_iter().map(normed).collect())
    }

    /// The first hidden states.
    pub(crate) fn embed(&self, cpu: Cpu, windows: &[Vec<u32>]) -> Result<Vec<Batch>> {
        let (table, known) = (format!("{}.weight", self.names.embedding), self.vocabulary);
        let embed = |windows: &[Vec<u32>]| {
            let mut values = Vec::new();
            for token in windows.iter().flatten().map(|&token| token as usize) {
                ensure!(
                    token < known,
                    "{self} has {known} tokens, but the tokenizer gives token {token}"
                );
                values.extend(self.tensors.rows(cpu, &table, token..token + 1)?);
            }
            Ok(Batch { lengths: windows.iter().map(Vec::len).collect(), values })
        };
        Batch::cut(windows).into_iter().map(embed).collect()
    }

    pub(crate) fn block(&self, cpu: Cpu, index: usize) -> Result<Block<'_>> {
        let Self { shape, names, .. } = self;
        let norm = |module| self.norm(cpu, &names.in_block(index, module));
        let head_norm = |module| shape.normalizes_heads.then(|| norm(module)).transpose();
        let linear = |module| self.linear(cpu, names.in_block(index, module), 0..usize::MAX);
        Ok(Block {
            shape,
            reach: shape.reach.get(index).copied().flatten(),
            attention_norm: norm(names.attention_norm)?,
            query: linear(names.query)?,
            key: linear(names.key)?,
            value: linear(names.value)?,
            query_norm: head_norm(names.query_norm)?,
            key_norm: head_norm(names.key_norm)?,
            output: linear(names.output)?,
            feed_forward_norm: norm(names.feed_forward_norm)?,
            gate: linear(names.gate)?,
            up: linear(names.up)?,
            down: linear(names.down)?,
        })
    }

    pub(crate) fn last_norm(&self, cpu: Cpu) -> Result<Norm> {
        self.norm(cpu, self.names.last_norm)
    }

    /// The part of the head that scores these tokens. All of it can be larger than a block.
    pub(crate) fn head(&self, cpu: Cpu, tokens: Range<usize>) -> Result<Linear> {
        let module = if self.shape.is_tied { self.names.embedding } else { self.names.head };
        self.linear(cpu, module.into(), tokens)
    }

    fn norm(&self, cpu: Cpu, module: &str) -> Result<Norm> {
        let name = format!("{module}.weight");
        Ok(Norm { gains: self.finite_rows(cpu, &name, 0..1)?, name, epsilon: self.shape.epsilon })
    }

    /// Those of `outputs` that it has.
    fn linear(&self, cpu: Cpu, module: String, outputs: Range<usize>) -> Result<Linear> {
        let (weight, bias) = (format!("{module}.weight"), format!("{module}.bias"));
        let shape = self.tensors.shape(&weight).expect("it was found when the model was opened");
        let weights = self.finite_rows(cpu, &weight, outputs.start..outputs.end.min(shape[0]))?;
        let bias = self.tensors.shape(&bias).map(|_| self.finite_rows(cpu, &bias, 0..1));
        Ok(Linear {
            module,
            weights: Arc::new(weights),
            bias: bias.transpose()?.unwrap_or_default(),
            inputs: shape[1],
            input_block: self.tensors.input_block(&weight),
        })
    }

    fn finite_rows(&self, cpu: Cpu, name: &str, rows: Range<usize>) -> Result<Vec<f32>> {
        let values = self.tensors.rows(cpu, name, rows)?;
        ensure!(are_finite(&values), "{self}: tensor {name} holds NaN or infinity");
        Ok(values)
    }
}

impl fmt::Display for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.tensors.fmt(f)
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}: {} blocks of width {}", self.shape.blocks, self.shape.width)
    }
}
