//! Decides which tensors a command works on, and checks that their batches belong together.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Batch, Kind};
use crate::args::Selection;
use crate::console::Console;
use crate::limits;
use crate::text::{counted, listed, natural_key};

/// Names of what was left out, each with the reason.
pub(crate) type Skipped = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub(crate) selection: Selection,
    pub(crate) axis: Option<isize>,
    pub(crate) least_rank: usize,
}

pub(crate) struct Catalog {
    rules: Rules,
    entries: HashMap<String, Entry>,
}

pub(crate) struct Entry {
    role: Role,
    /// The file that gave the tensor its role.
    file: Arc<Path>,
    /// Its place in the output.
    pub(crate) order: usize,
    pub(crate) batches: usize,
    /// Whether some of its values are known only from a histogram.
    pub(crate) from_histogram: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Role {
    Used { channels: Option<usize> },
    Skipped(String),
    Empty,
}

impl Catalog {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, entries: HashMap::new() }
    }

    pub(crate) fn axis(&self) -> Option<isize> {
        self.rules.axis
    }

    /// Records a batch, and says whether its values are wanted.
    pub(crate) fn add(&mut self, batch: &Batch) -> Result<bool> {
        if !self.rules.selection.takes(&batch.name) {
            return Ok(false);
        }
        let role = self.role(batch);
        if let Role::Used { channels: Some(channels) } = role {
            limits::CHANNELS.check(channels).with_context(|| batch.place())?;
        }
        let used = matches!(role, Role::Used { .. });
        self.record(&batch.file, &batch.name, role)?.batches += usize::from(used);
        Ok(used)
    }

    pub(crate) fn add_histogram(&mut self, file: &Arc<Path>, name: &str) -> Result<bool> {
        let used = self.rules.selection.takes(name);
        if used {
            self.record(file, name, Role::Used { channels: None })?.from_histogram = true;
        }
        Ok(used)
    }

    pub(crate) fn add_skipped(&mut self, file: &Arc<Path>, name: &str, reason: &str) -> Result<()> {
        if self.rules.selection.takes(name) {
            self.record(file, name, Role::Skipped(reason.into()))?;
        }
        Ok(())
    }

    /// Whether [`Self::add`] wanted this batch.
    pub(crate) fn wants(&self, batch: &Batch) -> bool {
        self.used(&batch.name).is_some_and(|entry| entry.role == self.role(batch))
    }

    pub(crate) fn used(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name).filter(|entry| matches!(entry.role, Role::Used { .. }))
    }

    pub(crate) fn used_names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str).filter(|name| self.used(name).is_some())
    }

    /// Orders the tensors by name instead of by first appearance.
    pub(crate) fn sort(&mut self) {
        let mut entries = Vec::from_iter(&mut self.entries);
        entries.sort_by_cached_key(|(name, _)| natural_key(name.as_bytes()));
        for (order, (_, entry)) in entries.into_iter().enumerate() {
            entry.order = order;
        }
    }

    pub(crate) fn skipped(&self) -> Skipped {
        let reasons = self.entries.iter().filter(|(name, _)| self.used(name).is_none());
        reasons.map(|(name, entry)| (name.clone(), entry.role.to_string())).collect()
    }

    /// Fails if nothing in `inputs` is left to work on.
    pub(crate) fn ensure_work(&self, inputs: &str) -> Result<()> {
        if self.used_names().next().is_some() {
            return Ok(());
        }
        let skipped = self.skipped();
        ensure!(
            !skipped.is_empty() || self.rules.selection.takes_all(),
            "{inputs}: --include and --exclude leave no tensor: a glob must match the whole name"
        );
        let found = listed(skipped.iter().map(|(name, reason)| format!("tensor {name} {reason}")));
        bail!("{inputs}: no floating-point tensors to work on (found: {found})")
    }

    /// Says what was left out, one line for each reason.
    pub(crate) fn tell(console: Console, verb: &str, skipped: &Skipped) {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (name, reason) in skipped {
            by_reason.entry(reason).or_default().push(name);
        }
        for (reason, names) in by_reason {
            let each = if names.len() == 1 { "it" } else { "each" };
            console.note(format_args!("{verb} {}: {each} {reason}", listed(names)));
        }
    }

    fn role(&self, batch: &Batch) -> Role {
        let Rules { axis, least_rank, .. } = self.rules;
        let reason = match (batch.kind(), axis) {
            _ if batch.len() == 0 => return Role::Empty,
            (Kind::Integer, _) => "holds integers".into(),
            (Kind::Boolean, _) => "holds booleans".into(),
            (Kind::Other, _) => format!("holds {} values", batch.dtype),
            _ if batch.shape.len() < least_rank => format!("has a rank below {least_rank}"),
            (Kind::Float, None) => return Role::Used { channels: None },
            (Kind::Float, Some(axis)) => match batch.axis(axis) {
                Some(index) => return Role::Used { channels: Some(batch.shape[index]) },
                None => format!("has no axis {axis}"),
            },
        };
        Role::Skipped(reason)
    }

    fn record(&mut self, file: &Arc<Path>, name: &str, role: Role) -> Result<&mut Entry> {
        let order = self.entries.len();
        if !self.entries.contains_key(name) {
            limits::TENSORS.check(order + 1).with_context(|| file.display().to_string())?;
        }
        let entry = self.entries.entry(name.into()).or_insert_with(|| {
            let file = Arc::clone(file);
            Entry { role: Role::Empty, file, order, batches: 0, from_histogram: false }
        });
        match (&entry.role, role) {
            (_, Role::Empty) | (Role::Skipped(_), Role::Skipped(_)) => {}
            (Role::Empty, role) => (entry.role, entry.file) = (role, Arc::clone(file)),
            (earlier, role) => ensure!(
                *earlier == role,
                "{}: tensor {name} {role}, but in {} it {earlier}",
                file.display(),
                entry.file.display()
            ),
        }
        Ok(entry)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Used { channels: Some(count) } => write!(f, "has {}", counted(*count, "channel")),
            Self::Used { channels: None } => f.write_str("holds floats"),
            Self::Skipped(reason) => f.write_str(reason),
            Self::Empty => f.write_str("is empty"),
        }
    }
}
