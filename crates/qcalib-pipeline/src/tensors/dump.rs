//! A set of tensor files that can be read again and again, a group of files at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use qcalib_io::{Array, Contents, Files};
use rayon::prelude::*;

use super::catalog::{Catalog, Rules};
use crate::error::{Result, ensure};
use crate::job::Skipped;

/// A group ends with the file that takes it to this many batches.
const GROUP_BATCHES: usize = 2048;
/// Headers parsed at once by each thread.
const HEADERS_PER_THREAD: usize = 4;

pub(crate) struct Dump {
    pub(crate) files: Files,
    pub(crate) catalog: Catalog,
    /// The `.qcal` files, whose tensors are not yet in the catalog.
    pub(crate) histograms: Vec<Arc<Path>>,
    /// How many values the wanted batches hold.
    pub(crate) values: u64,
    groups: Vec<Range<usize>>,
    /// Kept from the scan, so that a small job parses each header once.
    first_group: Vec<Array>,
    last_groups: HashMap<String, usize>,
}

impl Dump {
    /// Reads every header, so that a bad file is found before the long work starts.
    pub(crate) fn scan(files: Files, rules: Rules) -> Result<Self> {
        let _span = tracing::info_span!("scan", files = files.paths().len()).entered();
        let mut catalog = Catalog::new(rules);
        let (mut histograms, mut groups, mut first_group) = (Vec::new(), Vec::new(), Vec::new());
        let mut last_groups = HashMap::new();
        let (mut values, mut group_start, mut group_batches) = (0, 0, 0);
        for (index, contents) in headers(&files, files.paths()).enumerate() {
            let (path, contents) = (&files.paths()[index], contents?);
            if contents.holds_histograms {
                ensure!(
                    catalog.axis().is_none(),
                    "{}: a .qcal file holds histograms of whole tensors, so it has no axis",
                    path.display()
                );
                histograms.push(Arc::clone(path));
            }
            for (name, reason) in &contents.unreadable {
                catalog.add_skipped(path, name, reason)?;
            }
            for batch in contents.arrays {
                if catalog.add(&batch)? {
                    values += batch.len() as u64;
                    group_batches += 1;
                    last_groups.insert(batch.name().to_owned(), groups.len());
                    if groups.is_empty() {
                        first_group.push(batch);
                    }
                }
            }
            if group_batches >= GROUP_BATCHES || index + 1 == files.paths().len() {
                groups.push(group_start..index + 1);
                (group_start, group_batches) = (index + 1, 0);
            }
        }
        if histograms.is_empty() {
            catalog.ensure_work(&files)?;
        }
        catalog.sort();
        Ok(Self { files, catalog, histograms, values, groups, first_group, last_groups })
    }

    /// The wanted batches, in the order of the files.
    pub(crate) fn groups(&self) -> impl Iterator<Item = Result<Cow<'_, [Array]>>> {
        let later = self.groups[1..].iter().map(|group| {
            let mut batches = Vec::new();
            for contents in headers(&self.files, &self.files.paths()[group.clone()]) {
                batches.extend(contents?.arrays.into_iter().filter(|b| self.catalog.wants(b)));
            }
            Ok(Cow::Owned(batches))
        });
        [Ok(Cow::Borrowed(&self.first_group[..]))].into_iter().chain(later)
    }

    /// Whether no group after this one holds a batch of the tensor.
    pub(crate) fn ends_in(&self, name: &str, group: usize) -> bool {
        self.last_groups.get(name) == Some(&group)
    }

    /// Stray files, and tensors that are left out.
    pub(crate) fn skipped(&self) -> Skipped {
        self.files.strays().clone().into_iter().chain(self.catalog.skipped()).collect()
    }
}

fn headers<'a>(
    files: &'a Files,
    paths: &'a [Arc<Path>],
) -> impl Iterator<Item = Result<Contents>> + 'a {
    paths.chunks(HEADERS_PER_THREAD * rayon::current_num_threads()).flat_map(|paths| {
        paths.par_iter().map(|path| Ok(files.contents(path)?)).collect::<Vec<_>>()
    })
}
