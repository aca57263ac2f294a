//! Which sibling modules of a crate import each other, and which of those imports break the rules.
//!
//! An import counts for the two siblings that hold its ends: one from `a::b::c` to `a::d::e` is one from `b` to `d`
//! inside `a`. A module and its own children may use each other freely.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::source::{self, Modules, Segments};

/// Bounds a chain of re-exports, because globs may lead in a circle.
const MAX_REEXPORTS: usize = 6;

/// The children of one module, and the imports between them.
#[derive(Default)]
pub struct Siblings {
    pub names: BTreeSet<String>,
    /// For each importer and what it imports: the places that do so.
    pub imports: BTreeMap<(String, String), BTreeSet<String>>,
}

/// The children of each module that has any, by its name: `""` for the root, and otherwise such as `"engine::input"`.
pub fn read(folder: &Path) -> BTreeMap<String, Siblings> {
    let (modules, mut parents) = (source::read(folder), BTreeMap::<String, Siblings>::new());
    for (name, module) in &modules {
        let Some((own, parent)) = name.split_last() else { continue };
        parents.entry(parent.join("::")).or_default().names.insert(own.clone());
        let resolver = Resolver { modules: &modules, importer: name };
        // The `use` line stands for all the uses of the name that it brings in.
        let is_covered = |path: &Segments| {
            module.aliases.get(&path[0]).is_some_and(|alias| alias != path && resolver.sibling(alias).is_some())
        };
        for path in module.paths.iter().filter(|path| !is_covered(path)) {
            let Some((depth, sibling)) = resolver.sibling(path) else { continue };
            let imports = &mut parents.entry(name[..depth].join("::")).or_default().imports;
            let places = imports.entry((name[depth].clone(), sibling)).or_default();
            places.insert(format!("{} uses {}", module.file, path.join("::")));
        }
    }
    parents
}

impl Siblings {
    /// What goes against `order`, in which each sibling may import only those before it.
    pub fn against_order(&self, order: &[&str]) -> Vec<String> {
        let unlisted = self.names.iter().filter(|name| !order.contains(&name.as_str()));
        let missing = order.iter().filter(|name| !self.names.contains(**name));
        let mut faults: Vec<_> = unlisted.map(|name| format!("`{name}` has no place in the order")).collect();
        faults.extend(missing.map(|name| format!("`{name}` is in the order, but there is no such module")));
        faults.extend(self.pointing_up(order));
        faults
    }

    pub fn pointing_up(&self, order: &[&str]) -> Vec<String> {
        let rank = |name| order.iter().position(|listed| *listed == name);
        self.describe(|from, to| rank(from).zip(rank(to)).is_some_and(|(from, to)| from < to))
    }

    pub fn in_cycles(&self) -> Vec<String> {
        self.describe(|from, to| self.reachable(to).contains(from))
    }

    fn describe<'a>(&'a self, is_wrong: impl Fn(&'a str, &'a str) -> bool) -> Vec<String> {
        let wrong = self.imports.iter().filter(|((from, to), _)| is_wrong(from, to));
        wrong
            .map(|((from, to), places)| format!("{from} -> {to}: {}", Vec::from_iter(places.clone()).join(", ")))
            .collect()
    }

    fn reachable<'a>(&'a self, start: &'a str) -> BTreeSet<&'a str> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(next) = pending.pop() {
            let imported = self.imports.keys().filter(|(from, _)| from == next).map(|(_, to)| to.as_str());
            pending.extend(imported.filter(|to| found.insert(*to)));
        }
        found
    }
}

/// Finds the modules that the paths in `importer` lead to.
struct Resolver<'a> {
    modules: &'a Modules,
    importer: &'a [String],
}

impl Resolver<'_> {
    /// If `path` leads to a sibling of the importer or of one of its ancestors: how deep that sibling is, and its name.
    fn sibling(&self, path: &[String]) -> Option<(usize, String)> {
        let target = self.walk(self.importer, path, MAX_REEXPORTS)?;
        let depth = self.importer.iter().zip(&target).position(|(ours, theirs)| ours != theirs)?;
        // A lone word that is also the name of a module is a variable or a field.
        let is_variable = path.len() == 1 && target.last() == path.last();
        (!is_variable).then(|| (depth, target[depth].clone()))
    }

    /// The module that `path` leads to from `at`. `None` if it leads out of the crate, or is a local name.
    fn walk(&self, at: &[String], path: &[String], reexports: usize) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else { return Some(at.to_vec()) };
        let (module, child) = (&self.modules[at], [at, &path[..1]].concat());
        match first.as_str() {
            "crate" => self.walk(&[], rest, reexports),
            "self" => self.walk(at, rest, reexports),
            "super" => self.walk(at.split_last()?.1, rest, reexports),
            _ if self.modules.contains_key(&child) => self.walk(&child, rest, reexports),
            _ if module.items.contains(first) => Some(at.to_vec()),
            // The path has left the importer's ancestors, so it is known which sibling it belongs to.
            _ if !self.importer.starts_with(at) => Some(at.to_vec()),
            _ => self.through_use(at, path, reexports.checked_sub(1)?),
        }
    }

    /// Follows the `use` in `at` that brings in the first segment of `path`.
    fn through_use(&self, at: &[String], path: &[String], reexports: usize) -> Option<Segments> {
        let module = &self.modules[at];
        if let Some(alias) = module.aliases.get(&path[0]) {
            return self.walk(at, &[alias, &path[1..]].concat(), reexports);
        }
        self.glob_sources(at, reexports)
            .find(|source| self.provides(source, &path[0], reexports))
            .and_then(|source| self.walk(&source, path, reexports))
    }

    fn glob_sources(&self, at: &[String], reexports: usize) -> impl Iterator<Item = Segments> {
        self.modules[at].globs.iter().filter_map(move |glob| self.walk(at, glob, reexports))
    }

    fn provides(&self, at: &[String], name: &String, reexports: usize) -> bool {
        let module = &self.modules[at];
        module.items.contains(name)
            || module.aliases.contains_key(name)
            || self.modules.contains_key(&[at, std::slice::from_ref(name)].concat())
            || reexports > 0 && self.glob_sources(at, 0).any(|source| self.provides(&source, name, reexports - 1))
    }
}
