//! Which tensors to work on.

use glob::Pattern;

use crate::error::{Context, Error, Result};

/// Which tensors to work on, by name. The default takes all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

impl Selection {
    /// Takes the names that match one of `include`, or all if that is empty, and none of `exclude`.
    ///
    /// A glob must match the whole name. `*`, `?` and `[0-3]` are wildcards, and `*` crosses `/`.
    pub fn new(include: &[impl AsRef<str>], exclude: &[impl AsRef<str>]) -> Result<Self> {
        Ok(Self {
            include: globs(include).at(|| "--include")?,
            exclude: globs(exclude).at(|| "--exclude")?,
        })
    }

    pub(crate) fn takes(&self, name: &str) -> bool {
        let any = |globs: &[Pattern]| globs.iter().any(|glob| matches(glob, name));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }

    pub(crate) fn takes_all(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }
}

pub(crate) fn globs(texts: &[impl AsRef<str>]) -> Result<Vec<Pattern>> {
    let parse = |text: &str| {
        Pattern::new(text).map_err(|error| Error::Usage(format!("invalid glob '{text}': {error}")))
    };
    texts.iter().map(|text| parse(text.as_ref())).collect()
}

/// A name always matches itself, even one with brackets in it.
pub(crate) fn matches(glob: &Pattern, name: &str) -> bool {
    glob.as_str() == name || glob.matches(name)
}
