//! The paths that a source file names, in `use` items and anywhere else.

use std::collections::BTreeSet;
use std::iter::Peekable;

use proc_macro2::{Delimiter, TokenStream, TokenTree, token_stream::IntoIter};

/// A path's segments.
pub(crate) type Names = Vec<String>;

#[derive(Default)]
pub(crate) struct Imports {
    /// The modules that it declares, and that have files of their own.
    pub(crate) children: Names,
    /// Each path of two segments or more, as seen from the top of the file.
    pub(crate) paths: Vec<Names>,
    /// Those that a `use` brings in, by the name that it gives them.
    pub(crate) aliases: Vec<(String, Names)>,
    /// The first segments of the paths outside its `use` items.
    words: BTreeSet<String>,
}

impl Imports {
    pub(crate) fn of(source: &str) -> Self {
        let mut imports = Self::default();
        imports.scan(source.parse().expect("the source is not Rust"), 0);
        // To pass an item on is not to depend on it, unless the file also uses it.
        let used = imports.aliases.iter().filter(|(alias, _)| imports.words.contains(alias));
        imports.paths.extend(used.map(|(_, path)| path.clone()));
        imports
    }

    /// `depth` counts the inline modules around `tokens`.
    fn scan(&mut self, tokens: TokenStream, depth: usize) {
        let mut tokens = tokens.into_iter().peekable();
        let mut is_public = false;
        while let Some(token) = tokens.next() {
            match token {
                // The parentheses of `pub(crate)`.
                TokenTree::Group(_) if is_public => {}
                TokenTree::Group(group) => self.scan(group.stream(), depth),
                TokenTree::Ident(word) if word == "pub" => is_public = true,
                TokenTree::Ident(word) if word == "mod" => match (tokens.next(), tokens.next()) {
                    // A file's own tests may use anything.
                    (Some(name), _) if name.to_string() == "tests" => {}
                    (_, Some(TokenTree::Group(body))) => self.scan(body.stream(), depth + 1),
                    (name, _) => self.children.extend(name.map(|name| name.to_string())),
                },
                TokenTree::Ident(word) if word == "use" => {
                    for (alias, path) in tree(Vec::new(), &mut tokens) {
                        if !is_public {
                            self.add(&path, depth);
                        }
                        self.aliases.extend((depth == 0).then_some((alias, path)));
                    }
                }
                TokenTree::Ident(word) => {
                    is_public = false;
                    self.words.insert(word.to_string());
                    let paths = after(vec![word.to_string()], &mut tokens);
                    paths.iter().for_each(|(_, path)| self.add(path, depth));
                }
                _ => is_public = false,
            }
        }
    }

    fn add(&mut self, path: &[String], depth: usize) {
        let within = path.iter().take(depth).take_while(|name| *name == "super").count();
        self.paths.extend((path.len() > within + 1).then(|| path[within..].to_vec()));
    }
}

/// Reads a use tree, and gives each leaf's name and path.
fn tree(mut path: Names, tokens: &mut Peekable<IntoIter>) -> Vec<(String, Names)> {
    match tokens.next() {
        Some(TokenTree::Ident(word)) => {
            if word != "self" || path.is_empty() {
                path.push(word.to_string());
            }
            after(path, tokens)
        }
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            let (mut inner, mut leaves) = (group.stream().into_iter().peekable(), Vec::new());
            while inner.peek().is_some() {
                leaves.extend(tree(path.clone(), &mut inner));
                inner.next();
            }
            leaves
        }
        _ => vec![("*".into(), [path, vec!["*".into()]].concat())],
    }
}

/// Reads the rest of a tree that begins with `path`.
fn after(path: Names, tokens: &mut Peekable<IntoIter>) -> Vec<(String, Names)> {
    let mut skip = |text: &str| tokens.next_if(|token| token.to_string() == text).is_some();
    if skip(":") && skip(":") {
        return tree(path, tokens);
    }
    let alias = if skip("as") { tokens.peek().map(ToString::to_string) } else { None };
    vec![(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path)]
}
