//! The files of a crate that import each other in a circle.
//!
//! What the root of a crate exports is its common vocabulary, and does not count: a type and the
//! trait that makes it must name each other. Any other re-export is followed to its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::imports::{Imports, Names};

/// A crate's files, by the paths of their modules.
pub(crate) struct Crate(BTreeMap<Names, (PathBuf, Imports)>);

impl Crate {
    /// `read` gives a file's text, if there is such a file.
    pub(crate) fn load(root: &Path, read: &dyn Fn(&Path) -> Option<String>) -> Self {
        let (mut files, mut waiting) = (BTreeMap::new(), vec![(Names::new(), root.to_owned())]);
        while let Some((module, file)) = waiting.pop() {
            let Some(imports) = read(&file).map(|source| Imports::of(&source)) else { continue };
            for child in &imports.children {
                let child = [&module[..], std::slice::from_ref(child)].concat();
                let stem = root.with_file_name(child.join("/"));
                waiting.push((child.clone(), stem.with_extension("rs")));
                waiting.push((child, stem.join("mod.rs")));
            }
            files.insert(module, (file, imports));
        }
        Self(files)
    }

    /// Each largest set of files that all reach each other.
    pub(crate) fn circles(&self) -> BTreeSet<Vec<&Path>> {
        let reach: BTreeMap<_, _> = self.0.keys().map(|from| (from, self.reach(from))).collect();
        let circle = |(from, reached): (&&Names, &BTreeSet<Names>)| {
            let mutual = reached.iter().filter(|to| reach[to].contains(*from));
            mutual.map(|module| self.0[module].0.as_path()).collect::<Vec<_>>()
        };
        reach.iter().map(circle).filter(|files| files.len() > 1).collect()
    }

    fn reach(&self, from: &Names) -> BTreeSet<Names> {
        let (mut reached, mut waiting) = (BTreeSet::new(), vec![from.clone()]);
        while let Some(module) = waiting.pop() {
            let targets =
                self.0[&module].1.paths.iter().filter_map(|path| self.home(&module, path));
            let targets = targets.filter(|to| !to.is_empty());
            waiting.extend(targets.filter(|to| reached.insert(to.clone())));
        }
        reached
    }

    /// The file that defines what `path` names in `module`, unless it is another crate's or the root
    /// exports it.
    fn home(&self, module: &Names, path: &[String]) -> Option<Names> {
        let mut at = module.clone();
        for (index, name) in path.iter().enumerate() {
            let imports = &self.0.get(&at)?.1;
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if imports.children.contains(name) => at.push(name.clone()),
                _ if index == 0 || at.is_empty() => return None,
                _ => {
                    let is_it = |(alias, to): &&(String, Names)| {
                        alias == name && alias != "*" && to != path
                    };
                    let Some((_, to)) = imports.aliases.iter().find(is_it) else { break };
                    return self.home(&at, &[to, &path[index + 1..]].concat());
                }
            }
        }
        self.0.contains_key(&at).then_some(at)
    }
}
