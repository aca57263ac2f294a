//! Reads the modules of a crate from its source: what each one defines, and every path that it mentions.
//!
//! It works on tokens rather than on a syntax tree, so that it also sees the paths inside macro calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::tokens::{self, Token};

/// The segments of a path. For a module they start below the crate's root, so the root has none.
pub type Segments = Vec<String>;
pub type Modules = BTreeMap<Segments, Module>;

#[derive(Default)]
pub struct Module {
    /// The file that holds it, relative to the crate's source folder.
    pub file: String,
    /// The names of its own items.
    pub items: BTreeSet<String>,
    /// The path behind each name that it brings in with `use`.
    pub aliases: BTreeMap<String, Segments>,
    /// The paths before `::*`.
    pub globs: Vec<Segments>,
    /// Every path, in `use` or in code, as written.
    pub paths: BTreeSet<Segments>,
}

const ITEM_KEYWORDS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];

/// Follows the `mod` declarations from `lib.rs` down. Modules under `#[cfg(test)]` are left out, since they are no part
/// of the program.
pub fn read(folder: &Path) -> Modules {
    let mut reader = Reader { folder, modules: Modules::new() };
    reader.read_file(&[], "lib.rs");
    reader.modules
}

struct Reader<'a> {
    folder: &'a Path,
    modules: Modules,
}

impl Reader<'_> {
    fn read_file(&mut self, name: &[String], file: &str) {
        let path = self.folder.join(file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        self.read_module(name, file, &tokens::split(&mut text.as_str()));
    }

    fn read_module(&mut self, name: &[String], file: &str, tokens: &[Token]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        let mut own = Vec::new();
        for item in tokens.split_inclusive(|token| matches!(token, Token::Sign(';') | Token::Group('{', _))) {
            if let [.., keyword, Token::Word(child), body] = item
                && keyword.is("mod")
            {
                if !item.iter().any(is_test_attribute) {
                    self.read_child(&[name, std::slice::from_ref(child)].concat(), file, body);
                }
                continue;
            }
            module.items.extend(item.windows(2).filter_map(|pair| match pair {
                [Token::Word(keyword), Token::Word(name)] if ITEM_KEYWORDS.contains(&&**keyword) => Some(name.clone()),
                _ => None,
            }));
            own.extend_from_slice(item);
        }
        module.scan(&own);
        self.modules.insert(name.to_vec(), module);
    }

    fn read_child(&mut self, name: &[String], parent_file: &str, body: &Token) {
        let stem = name.join("/");
        match body {
            Token::Group(_, tokens) => self.read_module(name, parent_file, tokens),
            _ if self.folder.join(&stem).join("mod.rs").exists() => self.read_file(name, &format!("{stem}/mod.rs")),
            _ => self.read_file(name, &format!("{stem}.rs")),
        }
    }
}

impl Module {
    fn scan(&mut self, mut tokens: &[Token]) {
        while let [first, rest @ ..] = tokens {
            tokens = match (first, rest) {
                (Token::Group(_, inside), _) => {
                    self.scan(inside);
                    rest
                }
                (_, [Token::Word(_), ..]) if first.is("use") => {
                    let end = rest.iter().position(|token| token.is(";")).unwrap_or(rest.len());
                    self.scan_use(&[], &rest[..end]);
                    &rest[end..]
                }
                // The two dots of a range may be followed by a path. After one dot comes a field or a method.
                (_, [second, after @ ..]) if first.is(".") && second.is(".") => after,
                (_, [Token::Word(_), after @ ..]) if first.is(".") => after,
                (Token::Word(_), _) => {
                    let (path, after) = leading_path(tokens);
                    self.paths.insert(path);
                    after
                }
                _ => rest,
            };
        }
    }

    /// `tree` is what follows `use`, or one entry of a group in braces below `prefix`.
    fn scan_use(&mut self, prefix: &[String], tree: &[Token]) {
        let (segments, rest) = leading_path(tree);
        let mut path = [prefix, &segments].concat();
        if !prefix.is_empty() && segments == ["self"] {
            path.pop();
        }
        match (rest.last(), path.last()) {
            (Some(Token::Group(_, entries)), _) => {
                for entry in entries.split(|token| token.is(",")).filter(|entry| !entry.is_empty()) {
                    self.scan_use(&path, entry);
                }
                return;
            }
            (Some(Token::Word(new_name)), _) => drop(self.aliases.insert(new_name.clone(), path.clone())),
            (Some(_star), _) => self.globs.push(path.clone()),
            (None, Some(name)) => drop(self.aliases.insert(name.clone(), path.clone())),
            (None, None) => return,
        }
        self.paths.insert(path);
    }
}

/// Splits off `a::b::c`.
fn leading_path(tokens: &[Token]) -> (Segments, &[Token]) {
    let [Token::Word(first), rest @ ..] = tokens else { return (Segments::new(), tokens) };
    let (mut path, mut rest) = (vec![first.clone()], rest);
    while let [colon, second_colon, Token::Word(next), after @ ..] = rest
        && colon.is(":")
        && second_colon.is(":")
    {
        path.push(next.clone());
        rest = after;
    }
    (path, rest)
}

/// Whether this is the `[cfg(test)]` or `[cfg(all(test, ..))]` of an attribute.
fn is_test_attribute(token: &Token) -> bool {
    let Token::Group(_, inside) = token else { return false };
    match &inside[..] {
        [name, arguments] if name.is("cfg") || name.is("all") => is_test_attribute(arguments),
        [first, ..] => first.is("test"),
        [] => false,
    }
}
