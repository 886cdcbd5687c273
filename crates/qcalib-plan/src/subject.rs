//! What the planner needs of a model.

use std::collections::BTreeMap;

use qcalib::Cpu;

use crate::error::Result;
use crate::fidelity::{Closeness, View};
use crate::network::Network;
use crate::plan::Plan;
use crate::transform::Transform;

/// A float model, or a part of one, with its feeds, which are numbered from 0.
///
/// No result may depend on the threads.
pub trait Subject: Sync {
    /// The model's sites.
    fn network(&self) -> &Network;

    /// Runs the float model, and shows each watcher its tensors, run after run.
    ///
    /// # Errors
    /// If a run or a watcher fails.
    fn observe(&self, doing: &str, runs: &[usize], watchers: Vec<&mut dyn Watcher>) -> Result<()>;

    /// The tensors whose channels [`rescale`](Self::rescale) can scale.
    fn groups(&self) -> Vec<Group> {
        Vec::new()
    }

    /// Divides the channels of each group, given by its index, by these factors, and multiplies the
    /// weights that read them. Sites keep their order, but tensors may get new names.
    ///
    /// Returns false, with nothing changed, if the model would then compute something else.
    ///
    /// # Errors
    /// If a run fails.
    fn rescale(&mut self, factors: &[(usize, Vec<f32>)]) -> Result<bool> {
        Ok(factors.is_empty())
    }

    /// The products whose transform an earlier layer can take into its weights, each with the width
    /// of a head, which a rotation's block must divide.
    fn foldable_widths(&self) -> BTreeMap<usize, usize> {
        BTreeMap::new()
    }

    /// Has the earlier layers apply the transforms of some of those products, whose own weights undo
    /// them. Sites keep their order, but tensors may get new names.
    ///
    /// Returns false, with nothing changed, if the model would then compute something else.
    ///
    /// # Errors
    /// If a run fails, or a transform does not fit its site.
    fn fold_transforms(&mut self, transforms: &[(usize, &Transform)]) -> Result<bool> {
        Ok(transforms.is_empty())
    }
}

/// A subject that is at hand as a whole, so that plans can be tried on it.
pub trait Runnable: Subject {
    /// How close the outputs are to the float model's in each run, once the plan is carried out.
    ///
    /// # Errors
    /// If a run fails.
    fn run(&self, plan: &Plan, runs: &[usize]) -> Result<Vec<Closeness>>;

    /// The same, over all the runs, for each set of sites with that set alone quantized. A subject
    /// can be quicker than this, by computing only what depends on the set.
    ///
    /// # Errors
    /// If a run fails.
    fn probe(&self, plan: &Plan, sets: &[Vec<usize>], runs: &[usize]) -> Result<Vec<Closeness>> {
        let alone = |sites: &Vec<usize>| Ok(Closeness::total(&self.run(&plan.only(sites), runs)?));
        sets.iter().map(alone).collect()
    }
}

/// Tensors whose channels share one list of factors.
#[derive(Clone, Debug)]
pub struct Group {
    /// How many factors.
    pub channels: usize,
    /// Each tensor, with the axis of its channels.
    pub tensors: BTreeMap<String, usize>,
    /// For each channel the index of its factor, if some must share one. Otherwise it is empty.
    /// Only `compensate` heeds it, and `plan` does not.
    pub shared: Vec<usize>,
    /// The sites that read them, in order. Their weights take the factors up.
    pub readers: Vec<usize>,
    /// Whether the nodes before can divide by the factors. If not, that takes a node of its own.
    pub is_folded: bool,
}

/// Learns something about some tensors.
pub trait Watcher: Send {
    /// Their names.
    fn tensors(&self) -> &[String];

    /// Takes in one of them. In a branch or a loop, a run may show a tensor any number of times.
    ///
    /// # Errors
    /// If its values cannot be used.
    fn see(&mut self, cpu: Cpu, seen: Seen) -> Result<()>;
}

/// One tensor in one run.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    /// The run's number.
    pub run: usize,
    /// All of the tensor.
    pub whole: View<'a>,
    /// Its rows along the last axis, without those at padded positions.
    pub rows: &'a [f32],
}

/// Watchers of one type, for [`Subject::observe`].
pub(crate) fn each<'a, W: Watcher + 'a>(
    watchers: impl IntoIterator<Item = &'a mut W>,
) -> impl Iterator<Item = &'a mut dyn Watcher> {
    watchers.into_iter().map(|watcher| watcher as &mut dyn Watcher)
}
