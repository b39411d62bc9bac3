//! Which modules of a crate name which others, read from its tokens so that macros count too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// A path's segments. A module's own path starts with `crate`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings into scope.
    imports: BTreeMap<String, Segments>,
    /// The paths in its code. A re-export alone is none.
    mentions: BTreeSet<Segments>,
}

/// A crate's modules, less those that only its tests have.
#[derive(Default)]
pub struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    /// Reads the crate whose top file is `root`.
    pub fn read(root: &Path) -> Self {
        let mut this = Self::default();
        this.add(&["crate".to_owned()], tokens(root), root.parent().unwrap());
        this
    }

    /// Every import that is part of a cycle, as `importer -> imported`.
    ///
    /// An import joins the two branches of the module tree at which its ends part. So two folders
    /// that use each other are a cycle, and so is a parent that uses a child which uses it.
    pub fn cycles(&self) -> BTreeSet<String> {
        let mut edges = BTreeSet::new();
        for (from, module) in &self.0 {
            let mentions = module.mentions.iter();
            let targets = mentions.filter_map(|path| self.resolve(from, path, 0));
            for to in targets.filter(|to| to != from) {
                let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let branch = |path: &[String]| path[..path.len().min(shared + 1)].join("::");
                let import = format!("{} -> {}", from.join("::"), to.join("::"));
                edges.insert((branch(from), branch(&to), import));
            }
        }
        let leads = |start: &String, end: &String| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
            while let Some(node) = pending.pop() {
                let next = edges.iter().filter(|edge| edge.0 == *node);
                pending.extend(next.map(|edge| &edge.1).filter(|&to| seen.insert(to)));
            }
            seen.contains(end)
        };
        let cyclic = edges.iter().filter(|(from, to, _)| leads(to, from));
        cyclic.map(|(.., import)| import.clone()).collect()
    }

    /// The module that defines what `path` names in `module`, unless another crate does.
    fn resolve(
        &self,
        module: &[String],
        path: &[String],
        imports_followed: u8,
    ) -> Option<Segments> {
        // `use name::name` would otherwise lead to itself for ever.
        const MOST_IMPORTS: u8 = 8;
        let mut at = module.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            // A name on its own that matches a child's is a variable.
            let is_child = path.len() > 1 && self.0.contains_key(&child);
            match (segment.as_str(), self.0.get(&at)?.imports.get(segment)) {
                ("crate", _) => at.truncate(1),
                ("super", _) => _ = at.pop(),
                ("self", _) => {}
                _ if is_child => at = child,
                (_, Some(import)) if imports_followed < MOST_IMPORTS => {
                    let path = [import, &path[index + 1..]].concat();
                    return self.resolve(&at, &path, imports_followed + 1);
                }
                _ => return (index > 0).then_some(at),
            }
        }
        Some(at)
    }

    /// Adds `code` to `module`, whose children's files are in `directory`.
    fn add(&mut self, module: &[String], code: TokenStream, directory: &Path) {
        self.0.entry(module.to_vec()).or_default();
        let code: Vec<_> = code.into_iter().collect();
        let (mut rest, mut is_public) = (&code[..], false);
        while let [first, after @ ..] = rest {
            let own = self.0.get_mut(module).unwrap();
            rest = match (first, after) {
                (TokenTree::Group(group), _) if is_cfg_test(group) => {
                    let end = after.iter().position(ends_item);
                    &after[end.map_or(after.len(), |end| end + 1)..]
                }
                (TokenTree::Group(group), _) => {
                    self.add(module, group.stream(), directory);
                    after
                }
                (TokenTree::Ident(word), [TokenTree::Group(scope), after @ ..])
                    if word == "pub" && scope.delimiter() == Delimiter::Parenthesis =>
                {
                    is_public = true;
                    rest = after;
                    continue;
                }
                (TokenTree::Ident(word), [TokenTree::Ident(name), body, after @ ..])
                    if word == "mod" =>
                {
                    let name = name.to_string();
                    let directory = directory.join(&name);
                    let code = match body {
                        TokenTree::Group(body) => body.stream(),
                        _ if directory.join("mod.rs").exists() => tokens(&directory.join("mod.rs")),
                        _ => tokens(&directory.with_extension("rs")),
                    };
                    self.add(&[module, &[name]].concat(), code, &directory);
                    after
                }
                (TokenTree::Ident(word), _) if word == "use" => {
                    let mut found = Vec::new();
                    let after = read_paths(after, Vec::new(), &mut found);
                    for (name, path) in found {
                        // The names of a glob are unknown, so it counts even as a re-export.
                        if !is_public || name == "*" {
                            own.mentions.insert(path.clone());
                        }
                        own.imports.insert(name, path);
                    }
                    after
                }
                (TokenTree::Punct(dot), [TokenTree::Ident(_), after @ ..])
                    if dot.as_char() == '.' && !starts_with_colons(after) =>
                {
                    after
                }
                (TokenTree::Ident(_), _) => {
                    let mut found = Vec::new();
                    let after = read_paths(rest, Vec::new(), &mut found);
                    own.mentions.extend(found.into_iter().map(|(_, path)| path));
                    after
                }
                _ => after,
            };
            is_public = matches!(first, TokenTree::Ident(word) if word == "pub");
        }
    }
}

fn tokens(file: &Path) -> TokenStream {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    text.parse().unwrap()
}

fn is_punct(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == character)
}

fn starts_with_colons(tokens: &[TokenTree]) -> bool {
    matches!(tokens, [first, second, ..] if is_punct(first, ':') && is_punct(second, ':'))
}

fn is_cfg_test(group: &Group) -> bool {
    group.delimiter() == Delimiter::Bracket && group.to_string().replace(' ', "") == "[cfg(test)]"
}

fn ends_item(token: &TokenTree) -> bool {
    is_punct(token, ';')
        || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Reads a path or a `use` tree that continues `path`, and returns the tokens after it. Each whole
/// path goes in `found`, with the name that a `use` would give it.
fn read_paths<'a>(
    tokens: &'a [TokenTree],
    mut path: Segments,
    found: &mut Vec<(String, Segments)>,
) -> &'a [TokenTree] {
    match tokens {
        [TokenTree::Group(group), rest @ ..] if group.delimiter() == Delimiter::Brace => {
            for branch in Vec::from_iter(group.stream()).split(|token| is_punct(token, ',')) {
                if !branch.is_empty() {
                    read_paths(branch, path.clone(), found);
                }
            }
            rest
        }
        [segment, rest @ ..]
            if matches!(segment, TokenTree::Ident(_)) || is_punct(segment, '*') =>
        {
            path.push(segment.to_string());
            if starts_with_colons(rest) {
                return read_paths(&rest[2..], path, found);
            }
            let name = match rest {
                [TokenTree::Ident(word), alias, ..] if word == "as" => Some(alias.to_string()),
                _ => path.iter().rfind(|segment| *segment != "self").cloned(),
            };
            found.push((name.unwrap_or_default(), path));
            rest
        }
        // Generic arguments follow.
        rest => {
            found.push((String::new(), path));
            rest
        }
    }
}
