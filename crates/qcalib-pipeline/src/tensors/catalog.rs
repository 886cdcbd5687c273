//! Decides which tensors a job works on, and checks that their batches belong together.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use qcalib_io::{Array, Kind, Limit, natural_key};

use crate::error::{Context, Result, bail, ensure};
use crate::job::Skipped;
use crate::selection::Selection;
use crate::text::{counted, listed};

const CHANNELS: Limit = Limit::new(1 << 22, "channels");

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

impl Role {
    const WHOLE: Self = Self::Used { channels: None };
}

impl Catalog {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, entries: HashMap::new() }
    }

    pub(crate) fn axis(&self) -> Option<isize> {
        self.rules.axis
    }

    /// The axis of a tensor's channels, unless their number has varied between its batches.
    pub(crate) fn axis_of(&self, name: &str) -> Option<isize> {
        self.rules.axis.filter(|_| self.entries[name].role != Role::WHOLE)
    }

    /// The number of a tensor's channels, if it has an axis.
    pub(crate) fn channels(&self, name: &str) -> Option<usize> {
        if let Role::Used { channels } = self.entries[name].role { channels } else { None }
    }

    /// Records a batch, and says whether its values are wanted.
    pub(crate) fn add(&mut self, batch: &Array) -> Result<bool> {
        if !self.rules.selection.takes(batch.name()) {
            return Ok(false);
        }
        let role = self.role(batch);
        if let Role::Used { channels: Some(channels) } = role {
            CHANNELS.check(channels).at(|| batch)?;
        }
        let used = matches!(role, Role::Used { .. });
        self.record(batch.file(), batch.name(), role)?.batches += usize::from(used);
        Ok(used)
    }

    pub(crate) fn add_histogram(&mut self, file: &Arc<Path>, name: &str) -> Result<bool> {
        let used = self.rules.selection.takes(name);
        if used {
            self.record(file, name, Role::WHOLE)?.from_histogram = true;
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
    pub(crate) fn wants(&self, batch: &Array) -> bool {
        let (Some(entry), role @ Role::Used { .. }) = (self.used(batch.name()), self.role(batch))
        else {
            return false;
        };
        entry.role == role || entry.role == Role::WHOLE
    }

    pub(crate) fn used(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name).filter(|entry| matches!(entry.role, Role::Used { .. }))
    }

    pub(crate) fn used_names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str).filter(|name| self.used(name).is_some())
    }

    /// The tensors that hold floats or nothing at all, in order.
    pub(crate) fn float_names(&self) -> Vec<&str> {
        let floats = self.entries.iter().filter(|(_, e)| !matches!(e.role, Role::Skipped(_)));
        let mut names = Vec::from_iter(floats.map(|(name, entry)| (entry.order, name.as_str())));
        names.sort_unstable();
        names.into_iter().map(|(_, name)| name).collect()
    }

    #[cfg(feature = "model")]
    pub(crate) fn selects(&self, name: &str) -> bool {
        self.rules.selection.takes(name)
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
    pub(crate) fn ensure_work(&self, inputs: &dyn Display) -> Result<()> {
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

    fn role(&self, batch: &Array) -> Role {
        let Rules { axis, least_rank, .. } = self.rules;
        let reason = match (batch.element().kind(), axis) {
            _ if batch.is_empty() => return Role::Empty,
            (Kind::Integer, _) => "holds integers".into(),
            (Kind::Boolean, _) => "holds booleans".into(),
            (kind, _) if kind != Kind::Float => format!("holds {} values", batch.element()),
            _ if batch.shape().len() < least_rank => format!("has a rank below {least_rank}"),
            (_, None) => return Role::WHOLE,
            (_, Some(axis)) => match batch.axis(axis) {
                Some(index) => return Role::Used { channels: Some(batch.shape()[index]) },
                None => format!("has no axis {axis}"),
            },
        };
        Role::Skipped(reason)
    }

    fn record(&mut self, file: &Arc<Path>, name: &str, role: Role) -> Result<&mut Entry> {
        let order = self.entries.len();
        if !self.entries.contains_key(name) {
            Limit::TENSORS.check(order + 1).at(|| file.display())?;
        }
        let entry = self.entries.entry(name.into()).or_insert_with(|| {
            let file = Arc::clone(file);
            Entry { role: Role::Empty, file, order, batches: 0, from_histogram: false }
        });
        match (&entry.role, role) {
            (_, Role::Empty) | (Role::Skipped(_), Role::Skipped(_)) => {}
            (Role::Empty, role) => (entry.role, entry.file) = (role, Arc::clone(file)),
            (earlier @ Role::Used { .. }, role @ Role::Used { .. }) if *earlier != role => {
                entry.role = Role::WHOLE;
            }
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

impl Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Used { channels: Some(count) } => write!(f, "has {}", counted(*count, "channel")),
            Self::Used { channels: None } => f.write_str("holds floats"),
            Self::Skipped(reason) => f.write_str(reason),
            Self::Empty => f.write_str("is empty"),
        }
    }
}
