//! Linear layers as the planner sees them.

use qcalib::Cpu;
use qcalib_plan::fidelity::View;
use qcalib_plan::{Kind, Reason, Seen, Site, Watcher};

use crate::decoder::Linear;
use crate::error::Result;

/// `input` names what it reads.
pub(super) fn site(linear: &Linear, input: &str, is_quantized: bool) -> Site {
    Site {
        name: linear.name(),
        operator: "Linear".into(),
        kind: Kind::Product,
        untouchable: (!is_quantized).then_some(Reason::Kept),
        input: input.into(),
        weights: linear.shared(),
        axis: linear.axis(),
        positions: 1,
        groups: 1,
        bias: Vec::new(),
        takes_bias: false,
        tie: None,
        traffic: None,
        unknown_range: None,
    }
}

/// One tensor in one run.
pub(super) struct Shown<'a> {
    pub(super) name: &'a str,
    pub(super) run: usize,
    pub(super) rows: &'a [f32],
    pub(super) tokens: usize,
}

impl Shown<'_> {
    pub(super) fn to(self, cpu: Cpu, watchers: &mut [&mut dyn Watcher]) -> Result<()> {
        let Self { name, run, rows, tokens } = self;
        let whole = View { shape: &[tokens, rows.len() / tokens], values: rows };
        for watcher in watchers {
            if watcher.tensors().iter().any(|wanted| wanted == name) {
                watcher.see(cpu, Seen { run, whole, rows })?;
            }
        }
        Ok(())
    }
}
