//! Changes to a float model's constants that leave its outputs and its sites as they are.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::prepared::Prepared;
use super::survey::Survey;
use crate::error::Result;
use crate::forms::Slot;
use crate::graph::{Index, Names, rename, rewrite};
use crate::model::Model;

/// A node's own copy of a constant.
pub(super) struct Constant {
    pub(super) shape: Vec<usize>,
    pub(super) values: Vec<f32>,
}

pub(super) struct Changes<'a> {
    prepared: &'a Prepared,
    index: Index<'a>,
    /// Ends the names of all that changes.
    suffix: &'static str,
    constants: BTreeMap<Slot, Constant>,
    /// By the node: a constant that multiplies its first input.
    multipliers: HashMap<usize, Constant>,
    names: Names,
    renamed: HashMap<String, String>,
    survey: Survey,
}

impl<'a> Changes<'a> {
    pub(super) fn new(prepared: &'a Prepared, suffix: &'static str) -> Self {
        Self {
            prepared,
            index: prepared.index(),
            suffix,
            constants: BTreeMap::new(),
            multipliers: HashMap::new(),
            names: Names::of(prepared.model.proto().main()),
            renamed: HashMap::new(),
            survey: prepared.survey.clone(),
        }
    }

    /// The stored floats in this slot, to be changed for its node alone.
    pub(super) fn constant(&mut self, slot: Slot) -> Result<&mut Constant> {
        Ok(match self.constants.entry(slot) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let name = &self.index.nodes[slot.node].input[slot.input];
                let tensor = self.index.stored[name.as_str()].to_tensor()?;
                let values = tensor.as_floats().unwrap_or_default().into();
                entry.insert(Constant { shape: tensor.shape().into(), values })
            }
        })
    }

    /// The weights of a site.
    pub(super) fn weights(&mut self, site: usize) -> Result<&mut Constant> {
        let layer = &self.prepared.layers[site];
        self.constant(Slot { node: layer.node, input: layer.weight_slot })
    }

    /// Puts a `Mul` before a site. All that read one tensor so must have the same constant.
    pub(super) fn multiply_input(&mut self, site: usize, constant: Constant) {
        self.multipliers.insert(self.prepared.layers[site].node, constant);
    }

    /// Gives a tensor whose values change a new name, so that nobody compares it with the old one.
    pub(super) fn rename(&mut self, tensor: &str) {
        let new = self.names.fresh(&format!("{tensor}_{}", self.suffix));
        self.survey.copy(tensor, &new);
        self.renamed.insert(tensor.into(), new);
    }

    pub(super) fn apply(mut self, idle_inputs: &[String]) -> Result<Prepared> {
        let (before, suffix) = (self.prepared, self.suffix);
        let mut proto = before.model.proto().clone();
        let graph = proto.main_mut();
        rename(&mut graph.node, &self.renamed);
        rewrite(graph, &mut |editor, at, mut node| {
            for (input, name) in node.input.iter_mut().enumerate() {
                if let Some(constant) = self.constants.remove(&Slot { node: at, input }) {
                    let wish = format!("{name}_{suffix}");
                    *name = editor.floats(&wish, &constant.shape, constant.values);
                }
            }
            if let Some(Constant { shape, values }) = self.multipliers.remove(&at) {
                let input = node.input[0].clone();
                node.input[0] = editor.once(format!("{input} multiplied"), |editor| {
                    let factors = editor.floats(&format!("{input}_factors"), &shape, values);
                    editor.node("Mul", &[&input, &factors], &format!("{input}_{suffix}"))
                });
                self.survey.copy(&input, &node.input[0]);
            }
            editor.push(node);
            Ok(())
        })?;

        let model = Model::new(proto, before.model.files().into());
        let mut after = Prepared::new(model, before.kept.clone(), before.dialect, before.was_half)?;
        for (new, old) in after.network.sites.iter_mut().zip(&before.network.sites) {
            // Sites keep what the plan knows them by. Renaming a tensor would rename a node that goes
            // by its output, and copying constants could change which weights are tied or untouchable.
            new.name.clone_from(&old.name);
            new.untouchable.clone_from(&old.untouchable);
            new.tie = old.tie;
        }
        after.describe(self.survey, idle_inputs);
        Ok(after)
    }
}
