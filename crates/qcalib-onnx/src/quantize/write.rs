//! Walks the graph, and has each node's rule write its forms.

use std::collections::{HashMap, HashSet};

use qcalib_plan::{LinkKind, Placement, Plan, Scale, Target};

use super::halves::narrow_constants;
use super::prepared::Prepared;
use super::shared_floats::share_floats;
use crate::error::{Error, Result};
use crate::forms::{MICROSOFT, Planned, fence, fence_float_layers, round_input, round_output};
use crate::graph::rewrite;
use crate::model::Model;
use crate::proto::{ModelProto, OperatorSetIdProto};
use crate::rules::rule_for;

/// The Q/DQ pairs around the links that run in integers.
#[derive(Default)]
struct Pairs<'a> {
    /// By the node: for each of its first inputs, the scale to round it with, unless it is codes already.
    inputs: HashMap<usize, Vec<Option<Scale>>>,
    /// The tensors that exist only as codes.
    outputs: HashMap<&'a str, Scale>,
    /// By the site: the scale of its input.
    site_scales: HashMap<usize, Scale>,
}

impl Prepared {
    /// The quantized model.
    ///
    /// # Errors
    /// If the plan is not for this model and this target.
    pub fn write(&self, plan: &Plan, target: &Target) -> Result<Model> {
        let mut proto = self.rewritten(plan, target)?;
        share_floats(proto.main_mut(), &self.network.sites, &self.layers, plan);
        if target.coded_outputs {
            fence_float_layers(proto.main_mut())?;
        }
        if self.was_half {
            narrow_constants(proto.main_mut())?;
        }
        Ok(Model::new(proto, Vec::new()))
    }

    pub(super) fn rewritten(&self, plan: &Plan, target: &Target) -> Result<ModelProto> {
        let pairs = self.pairs(plan, target)?;
        let (mut sites_at, mut later_biases) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for planned in (0..self.layers.len()).filter_map(|site| self.planned(site, plan, &pairs)) {
            sites_at.entry(planned.layer.node).or_default().push(planned);
            let later = planned.layer.bias.filter(|slot| slot.node != planned.layer.node);
            if let Some((slot, bias)) = later.zip(planned.corrected_bias()) {
                later_biases.insert(slot.node, (slot.input, bias));
            }
        }
        let pools = self
            .model
            .proto()
            .main()
            .all_nodes()
            .filter(|node| node.is("MaxPool") && target.coded_outputs);
        let pooled: HashSet<_> = pools.filter_map(|node| node.output_at(0)).collect();
        let mut proto = self.model.proto().clone();
        rewrite(proto.main_mut(), &mut |editor, at, mut node| {
            if let Some((slot, bias)) = later_biases.remove(&at) {
                let wish = format!("{}_corrected", node.input[slot]);
                node.input[slot] = editor.floats(&wish, &[bias.len()], bias);
            }
            for (input, scale) in
                node.input.iter_mut().zip(pairs.inputs.get(&at).into_iter().flatten())
            {
                if let Some(scale) = *scale {
                    // ONNX Runtime would move the rounding before a float pool, and pool codes in
                    // a layout for which it has only a plain loop. That is 16 times as slow, and
                    // takes 7 % of ResNet-50's time.
                    let is_pooled = pooled.contains(&**input);
                    let source = if is_pooled { fence(editor, input) } else { input.clone() };
                    *input = round_input(editor, self.dialect, &source, scale);
                }
            }
            let output_scale = node.output_at(0).and_then(|name| pairs.outputs.get(name).copied());
            match sites_at.get(&at).zip(rule_for(&node)) {
                Some((sites, rule)) => (rule.write)(editor, node, sites)?,
                None => editor.push(node),
            }
            if let Some(scale) = output_scale {
                round_output(editor, self.dialect, scale);
            }
            Ok(())
        })?;
        let is_used = proto.main().all_nodes().any(|node| node.domain() == MICROSOFT);
        if is_used && !proto.opset_import.iter().any(|set| set.domain() == MICROSOFT) {
            proto.opset_import.push(OperatorSetIdProto::new(MICROSOFT, 1));
        }
        Ok(proto)
    }

    /// `None` if the site stays as it is.
    fn planned<'a>(&'a self, index: usize, plan: &'a Plan, pairs: &Pairs) -> Option<Planned<'a>> {
        let (site, form) = (&self.network.sites[index], &plan.forms[index]);
        Some(Planned {
            codes: form.codes.as_deref()?,
            layer: &self.layers[index],
            owner: &self.layers[site.tie.unwrap_or(index)],
            input_scale: pairs.site_scales.get(&index).copied().unwrap_or(form.scale),
            dialect: self.dialect,
            site,
            form,
        })
    }

    fn pairs(&self, plan: &Plan, target: &Target) -> Result<Pairs<'_>> {
        let (network, mut pairs) = (&self.network, Pairs::default());
        let placement = Placement::of(network, target, &plan.inputs());
        // What only moves codes keeps their scale.
        let mut scales = HashMap::clone(&plan.scales);
        let links = network.links.iter().zip(&self.link_nodes).zip(&placement.is_integer);
        for ((link, &node), _) in links.filter(|(_, is_integer)| **is_integer) {
            let scale_of = |scales: &HashMap<usize, Scale>, tensor: usize| {
                let missing = || {
                    format!("the plan has no scale for the tensor {}", network.tensors[tensor].name)
                };
                scales.get(&tensor).copied().ok_or_else(|| Error::Invalid(missing()))
            };
            let first_input = scale_of(&scales, link.inputs[0])?;
            match link.kind {
                LinkKind::Site(site) => drop(pairs.site_scales.insert(site, first_input)),
                LinkKind::Move => drop(scales.insert(link.output, first_input)),
                LinkKind::Joint | LinkKind::Gate => {}
            }
            let to_round = |&tensor: &usize| {
                (!placement.is_only_codes[tensor]).then(|| scale_of(&scales, tensor)).transpose()
            };
            pairs.inputs.insert(node, link.inputs.iter().map(to_round).collect::<Result<_>>()?);
            if placement.is_only_codes[link.output] {
                pairs
                    .outputs
                    .insert(&network.tensors[link.output].name, scale_of(&scales, link.output)?);
            }
        }
        Ok(pairs)
    }
}
