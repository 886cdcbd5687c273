//! What the steps pass on to each other.

use std::collections::HashMap;
use std::sync::Arc;

use qcalib::Cpu;

use crate::plan::{Form, Input, Plan, Precision, Reason, Scale};
use crate::request::{Request, Split, Technique};
use crate::supervisor::{Stage, Supervisor};
use crate::transform::Transform;

/// What stays the same through all steps.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) request: &'a Request,
    pub(super) split: &'a Split,
    pub(super) supervisor: &'a dyn Supervisor,
    pub(super) cpu: Cpu,
}

impl<'a> Job<'a> {
    /// Whether a technique that needs statistics is on, and there are feeds to take them from.
    pub(super) fn can_fit(self, technique: Technique) -> bool {
        self.request.uses(technique) && !self.split.fitting.is_empty()
    }

    pub(super) fn stage(self, doing: &str, steps: usize) -> Stage<'a> {
        Stage::start(self.supervisor, doing, steps)
    }
}

/// A plan in the making.
#[derive(Clone)]
pub(super) struct Draft {
    /// One for each site.
    pub(super) roles: Vec<Role>,
    /// The sets of products that share a transform and a Hessian.
    pub(super) operands: Vec<Vec<usize>>,
    /// The network's weights, with those that are shared counted once.
    pub(super) weights: usize,
    pub(super) scales: Arc<HashMap<usize, Scale>>,
}

/// One site's form so far, and what is known of it.
#[derive(Clone)]
pub(super) struct Role {
    /// Its input is the fastest that it may have, until the ranges are known.
    pub(super) form: Form,
    pub(super) weights: Precision,
    /// For 4 bits, the weights that share a scale.
    pub(super) block: usize,
    pub(super) can_fix_scale: bool,
    pub(super) can_scale_rows: bool,
    pub(super) transform: Arc<Transform>,
    /// The block by which an earlier layer's weights rotate its input, or 0.
    pub(super) folded_rotation: usize,
    /// Whether smoothing has seen enough of its input to judge its channels.
    pub(super) is_examined: bool,
    pub(super) smoothing: f32,
    pub(super) noise: Noise,
}

/// What each rounding would add to a site's own output, over that output's power.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Noise {
    pub(super) weights: f64,
    /// Of the input, and of any codes for the output.
    pub(super) fixed: f64,
    pub(super) per_row: f64,
}

impl Draft {
    pub(super) fn inputs(&self) -> Vec<Input> {
        self.roles.iter().map(|role| role.form.input).collect()
    }

    pub(super) fn plan(&self) -> Plan {
        let forms = self.roles.iter().map(|role| role.form.clone()).collect();
        Plan { forms, scales: self.scales.clone() }
    }

    pub(super) fn set_transform(&mut self, sites: &[usize], transform: Transform) {
        let transform = Arc::new(transform);
        sites.iter().for_each(|&site| self.roles[site].transform = transform.clone());
    }
}

impl Role {
    /// One that multiplies in float, with weights of this type.
    pub(super) fn in_float(weights: Precision, reason: Option<Reason>) -> Self {
        Self {
            form: Form { reason, row_zero_point: 128, ..Form::default() },
            weights,
            block: 0,
            can_fix_scale: false,
            can_scale_rows: false,
            transform: Arc::default(),
            folded_rotation: 0,
            is_examined: false,
            smoothing: 0.0,
            noise: Noise::default(),
        }
    }

    pub(super) fn is_integer(&self) -> bool {
        self.form.input != Input::Float
    }

    pub(super) fn keep_input_in_float(&mut self, reason: Reason) {
        (self.can_fix_scale, self.can_scale_rows) = (false, false);
        self.form.input = Input::Float;
        self.form.reason = Some(reason);
    }

    /// Gives up a fixed scale, for a scale in each row if it can have one.
    pub(super) fn distrust_range(&mut self, reason: Reason) {
        self.can_fix_scale = false;
        match self.can_scale_rows {
            true => self.form.input = Input::PerRow,
            false => self.keep_input_in_float(reason),
        }
    }

    /// With its present input.
    pub(super) fn noise(&self) -> f64 {
        self.noise.with(self.form.input)
    }
}

impl Noise {
    pub(super) fn with(self, input: Input) -> f64 {
        match input {
            Input::Float => self.weights,
            Input::Fixed => self.weights + self.fixed,
            Input::PerRow => self.weights + self.per_row,
        }
    }
}
