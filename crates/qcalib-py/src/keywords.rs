//! A call's keyword arguments. A job takes those that it uses, and any that are left are an error.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, value_error};

/// Those that were given: none is `None` or `False`.
#[derive(FromPyObject)]
pub(crate) struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    pub(crate) fn has(&self, name: &str) -> Result<bool> {
        Ok(self.0.contains(name)?)
    }

    pub(crate) fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        self.0.del_item(name)?;
        let invalid = |_| value_error(format!("invalid value {value:?} for {}", flag(name)));
        Ok(Some(value.extract::<T>().map_err(invalid)?))
    }

    /// False or empty if it was not given.
    pub(crate) fn take_or_default<T: FromPyObjectOwned<'py> + Default>(
        &self,
        name: &str,
    ) -> Result<T> {
        Ok(self.take(name)?.unwrap_or_default())
    }

    /// The value that the given word stands for.
    pub(crate) fn choose<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(word) = self.take::<String>(name)? else { return Ok(None) };
        if let Some(&(_, value)) =
            choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(&word))
        {
            return Ok(Some(value));
        }
        let known = Vec::from_iter(choices.iter().map(|&(known, _)| known)).join(", ");
        Err(value_error(format!("invalid value '{word}' for {}: expected {known}", flag(name)))
            .into())
    }

    /// Fails if any was not taken.
    pub(crate) fn finish(self, purpose: &str) -> Result<()> {
        let left = Vec::from_iter(self.0.keys().iter().map(|name| flag(&name.to_string())));
        if left.is_empty() {
            Ok(())
        } else {
            Err(qcalib_pipeline::Error::unused(&left, purpose).into())
        }
    }
}

/// Messages call options by their flags, as the pipeline's do.
fn flag(keyword: &str) -> String {
    format!("--{}", keyword.replace('_', "-"))
}
