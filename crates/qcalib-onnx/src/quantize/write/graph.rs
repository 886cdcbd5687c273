//! Walks the graph, and gives each layer its form.

use std::collections::HashMap;
use std::mem::take;

use super::pairs::Pairs;
use super::product::{self, Products};
use super::weights::{Weights, integer_bias};
use super::{aside, blocks};
use crate::error::Result;
use crate::model::Model;
use crate::proto::{ModelProto, NodeProto, OperatorSetIdProto};
use crate::quantize::edit::Editor;
use crate::quantize::layer::{Kind, Layer, Place};
use crate::quantize::network::Network;
use crate::quantize::plan::{Codes, Input, Plan, Runtime};
use crate::quantize::prepare::narrow_constants;

impl Network {
    /// The quantized model.
    ///
    /// # Errors
    /// If the plan lacks a scale that it needs.
    pub fn write(&self, plan: &Plan) -> Result<Model> {
        let mut proto = self.rewritten(plan)?;
        if self.was_half {
            narrow_constants(proto.main_mut())?;
        }
        Ok(Model::new(proto, Vec::new()))
    }

    pub(in crate::quantize) fn rewritten(&self, plan: &Plan) -> Result<ModelProto> {
        let mut proto = self.model.proto().clone();
        let planned = self.layers.iter().zip(&plan.layers);
        let planned = planned.filter_map(|(layer, plan)| {
            Some((layer.place, (layer, plan.weights.as_deref()?, plan.input)))
        });
        let mut writer = Writer {
            editor: Editor::of(proto.main()),
            planned: planned.collect(),
            weights: Weights::new(self),
            pairs: Pairs::new(self, plan),
            products: Products::new(proto.opset().unwrap_or_default()),
            runtime: self.runtime,
            biases: HashMap::new(),
            nested: 0,
        };
        for (index, node) in take(&mut proto.main_mut().node).into_iter().enumerate() {
            writer.write(index, node)?;
        }
        writer.editor.finish(proto.main_mut());
        let is_used = proto.main().node.iter().any(|node| node.domain() == blocks::DOMAIN);
        if is_used && !proto.opset_import.iter().any(|set| set.domain() == blocks::DOMAIN) {
            proto.opset_import.push(OperatorSetIdProto::new(blocks::DOMAIN, 1));
        }
        Ok(proto)
    }
}

struct Writer<'a> {
    editor: Editor,
    planned: HashMap<Place, (&'a Layer, &'a Codes, Input)>,
    weights: Weights<'a>,
    pairs: Pairs<'a>,
    products: Products,
    runtime: Runtime,
    /// The corrected biases of `Add` nodes that are still to come, by node and input.
    biases: HashMap<usize, (usize, String)>,
    nested: usize,
}

impl Writer<'_> {
    fn write(&mut self, index: usize, mut node: NodeProto) -> Result<()> {
        self.write_nested(&mut node)?;
        if let Some((slot, bias)) = self.biases.remove(&index) {
            node.input[slot] = bias;
        }
        self.pairs.before(&mut self.editor, index, &mut node)?;
        match self.planned.get(&Place::Main(index)) {
            Some(&(layer, codes, input)) => self.write_layer(index, node, layer, codes, input)?,
            None => self.editor.push(node),
        }
        self.pairs.after(&mut self.editor)
    }

    fn write_layer(
        &mut self,
        index: usize,
        mut node: NodeProto,
        layer: &Layer,
        codes: &Codes,
        input: Input,
    ) -> Result<()> {
        let Self { editor, weights, runtime, .. } = self;
        let is_explicit = *runtime == Runtime::OnnxRuntime && layer.kind == Kind::Product;
        let bias = corrected(layer, codes);
        if let Some((owner, slot)) = layer.bias_slot.filter(|_| !bias.is_empty()) {
            let is_integer = input == Input::Fixed && *runtime != Runtime::TensorRt;
            let wish = format!("{}_bias", node.input[layer.weight_slot]);
            if owner == index && is_integer && !is_explicit {
                let input_scale = self.pairs.scale_of(&layer.input)?.0;
                node.set_input(slot, integer_bias(editor, &wish, &bias, codes, input_scale));
            } else if !codes.bias_shift.is_empty() {
                let name = editor.floats(&wish, &[bias.len()], bias);
                if owner == index {
                    node.set_input(slot, name);
                } else {
                    self.biases.insert(owner, (slot, name));
                }
            }
        }
        match input {
            _ if is_explicit && codes.bits == 4 => blocks::product(editor, &node, layer, codes)?,
            Input::Fixed | Input::PerRow(_) if is_explicit => {
                let rows = match input {
                    Input::PerRow(zero_point) => {
                        self.products.per_row(editor, &layer.input, zero_point)
                    }
                    _ => self.pairs.codes_of(editor, &layer.input)?,
                };
                let matrix = weights.codes(editor, &node, layer, codes, 1);
                product::write(editor, &node, &rows, &matrix, codes);
            }
            _ if layer.kind == Kind::Table && *runtime == Runtime::OnnxRuntime => {
                weights.look_up(editor, node, layer, codes);
            }
            _ => {
                let is_folded = input == Input::Float && *runtime == Runtime::OnnxRuntime;
                node.input[layer.weight_slot] =
                    weights.restored(editor, &node, layer, codes, is_folded)?;
                editor.push(node);
            }
        }
        if !codes.aside.is_empty() {
            aside::add(editor, layer, &codes.aside);
        }
        Ok(())
    }

    /// A subgraph reads its weights from the main graph, which restores them once.
    fn write_nested(&mut self, outer: &mut NodeProto) -> Result<()> {
        for node in outer.subgraphs_mut().flat_map(|body| &mut body.node) {
            if let Some(&(layer, codes, _)) = self.planned.get(&Place::Nested(self.nested)) {
                let is_folded = self.runtime == Runtime::OnnxRuntime;
                node.input[layer.weight_slot] =
                    self.weights.restored(&mut self.editor, node, layer, codes, is_folded)?;
            }
            self.nested += 1;
            self.write_nested(node)?;
        }
        Ok(())
    }
}

fn corrected(layer: &Layer, codes: &Codes) -> Vec<f32> {
    let mut bias = layer.bias.clone();
    bias.resize(bias.len().max(codes.bias_shift.len()), 0.0);
    bias.iter_mut().zip(&codes.bias_shift).for_each(|(bias, shift)| *bias += shift);
    bias
}
