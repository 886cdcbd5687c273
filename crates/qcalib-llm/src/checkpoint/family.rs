//! The families of models that transformers was seen to load, and what each of them needs.

use super::config::Config;
use super::experts::Experts;

/// Its head explains it, and `cargo xtask huggingface families` checks it.
const TABLE: &str = include_str!("families.txt");

/// What holds for a model and its parts together.
#[derive(Default)]
pub(super) struct Family {
    /// Why it is not known to load, if it is not.
    pub(super) doubt: Option<String>,
    /// How the loader takes the experts one by one, if it does.
    pub(super) experts: Option<Experts>,
    /// Modules that the loader takes only in float.
    float: Vec<&'static str>,
    /// Modules that the loader rearranges, which it cannot do in float beside packed codes.
    rearranged: Vec<&'static str>,
}

impl Family {
    pub(super) fn of(config: &Config) -> Self {
        let mut family = Self::default();
        let Some(name) = config.family() else {
            let doubt = "its config.json names no model_type, as those of transformers do";
            return Self { doubt: Some(doubt.into()), ..family };
        };
        if rules(name).is_none() {
            family.doubt = Some(format!("transformers is not known to load a quantized {name}"));
        }
        // The names of parts vary with the age of a checkpoint, so an unknown one is no reason.
        for name in [name].into_iter().chain(config.parts()) {
            for rule in rules(name).into_iter().flatten() {
                family.add(name, rule);
            }
        }
        family
    }

    fn add(&mut self, name: &str, rule: &'static str) {
        match rule.split_once('=') {
            Some(("experts", form)) => self.experts = self.experts.or(Experts::named(form)),
            Some(("float", module)) => self.float.push(module),
            Some(("rearranged", module)) => self.rearranged.push(module),
            _ => self.doubt = Some(format!("transformers fails to load a quantized {name}")),
        }
    }

    pub(super) fn needs_float(&self, weight: &str) -> bool {
        has_step(weight, &self.float)
    }

    pub(super) fn rearranges(&self, weight: &str) -> bool {
        let is_expert = weight
            .split_once(".experts.")
            .is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()));
        is_expert || has_step(weight, &self.rearranged)
    }
}

fn rules(family: &str) -> Option<impl Iterator<Item = &'static str>> {
    let mut lines = TABLE.lines().filter(|line| !line.starts_with('#'));
    lines.find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next() == Some(family)).then_some(words)
    })
}

fn has_step(weight: &str, steps: &[&str]) -> bool {
    weight.split('.').any(|step| steps.contains(&step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_order_and_has_only_known_rules() {
        let lines = Vec::from_iter(TABLE.lines().filter(|line| !line.starts_with('#')));
        let names = Vec::from_iter(lines.iter().map(|line| line.split(' ').next().unwrap()));
        assert!(names.is_sorted_by(|a, b| a < b));
        for rule in lines.iter().flat_map(|line| line.split(' ').skip(1)) {
            match rule.split_once('=') {
                Some(("experts", form)) => assert!(Experts::named(form).is_some(), "{rule}"),
                Some((key, _)) => assert!(["float", "rearranged"].contains(&key), "{rule}"),
                None => assert_eq!(rule, "fails"),
            }
        }
    }
}
