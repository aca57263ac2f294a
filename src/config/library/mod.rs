//! Reads `[lists]` and `[macros]`, which conditions name as `@NAME`, and knows which of them a setting depends on.

mod list;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use corrflow_dataflows::condition::{Definitions, Names};

use super::keys::{PIPELINE, SOURCE};
use super::toml::{Location, Node, decode};

/// The keys, in any table, whose values are conditions.
const CONDITION_KEYS: [&str; 4] = ["where", "provided", "having", "removed"];
const MAX_MACRO_DEPTH: usize = 32;

/// A hash of what a list or a macro stands for. The order of a list's values does not count, nor does its file.
pub(super) type Digest = [u8; 32];

#[derive(Default)]
pub(super) struct Library {
    pub definitions: Arc<Definitions>,
    entries: HashMap<String, Entry>,
    pub has_faults: bool,
}

struct Entry {
    /// That of a macro covers the lists and macros that it uses.
    digest: Digest,
    /// For a macro, what its text names.
    names: Names,
    at: Location,
}

impl Library {
    /// Takes the two sections out of the pipeline's tree, since a list can be far larger than all the rest.
    pub fn take_from(root: &mut Node) -> Self {
        let sections = root.take(&[PIPELINE.lists.name(), PIPELINE.macros.name()]);
        let (lists, macros) = (sections.entries_of(PIPELINE.lists), sections.entries_of(PIPELINE.macros));
        let mut reader = Reader::default();
        for node in lists.iter().filter(|node| has_usable_name(node)) {
            reader.read_list(node);
        }
        for node in macros.iter().filter(|node| has_usable_name(node)) {
            match reader.entries.get(&node.name) {
                Some(list) => {
                    node.at_name().error(format!("a list has this name, at {}", list.at.place()), "rename one")
                }
                None => _ = reader.unread.insert(&node.name, node),
            }
        }
        macros.iter().for_each(|node| reader.read_macro(&node.name));
        Self { definitions: reader.definitions.into(), entries: reader.entries, has_faults: !reader.faulty.is_empty() }
    }

    /// The values of a list, as text.
    pub fn texts(&self, name: &str) -> Option<Vec<String>> {
        let (texts, numbers) = self.definitions.list(name)?;
        Some(texts.iter().map(ToString::to_string).chain(numbers.iter().map(ToString::to_string)).collect())
    }

    /// The digests of the lists and macros that a condition names.
    pub fn used_by(&self, condition: &str) -> BTreeSet<Digest> {
        let names = if condition.contains('@') { Names::of(condition).definitions } else { Vec::new() };
        names.iter().filter_map(|name| Some(self.entries.get(name)?.digest)).collect()
    }

    /// The same for all conditions and derived fields in a table, and in the tables below it.
    pub fn used_in(&self, table: &Node) -> BTreeSet<Digest> {
        let of_child = |child: &Node| match child.text() {
            Some(text) if CONDITION_KEYS.contains(&&*child.name) || table.name == SOURCE.derive.name() => {
                self.used_by(text)
            }
            _ => self.used_in(child),
        };
        table.children().iter().flat_map(of_child).collect()
    }

    /// The macro through which a condition names each field, for those that it does not name itself.
    pub fn macros_naming(&self, condition: &str) -> HashMap<&str, &Location> {
        let own = if condition.contains('@') { Names::of(condition) } else { Names::default() };
        let (mut places, mut seen) = (HashMap::new(), BTreeSet::new());
        let mut waiting: Vec<_> = own.definitions.iter().collect();
        while let Some(name) = waiting.pop() {
            let Some(entry) = self.entries.get(name).filter(|_| seen.insert(name)) else { continue };
            let fields = entry.names.fields.iter().filter(|field| !own.fields.contains(field));
            places.extend(fields.map(|field| (field.as_str(), &entry.at)));
            waiting.extend(&entry.names.definitions);
        }
        places
    }
}

fn has_usable_name(node: &Node) -> bool {
    let is_usable = !node.name.is_empty() && node.name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if !is_usable {
        let help = "use letters, digits and _; conditions then name it as @NAME";
        node.at_name().error(format!("{:?} cannot be the name of a list or a macro", node.name), help);
    }
    is_usable
}

#[derive(Default)]
struct Reader<'a> {
    definitions: Definitions,
    entries: HashMap<String, Entry>,
    unread: HashMap<&'a str, &'a Node>,
    /// The macros that are being read, each of which uses the next.
    open: Vec<&'a str>,
    /// What uses one of these is faulty too, and gets no message of its own.
    faulty: BTreeSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn read_list(&mut self, node: &'a Node) {
        let Some((texts, numbers)) = list::read(node) else {
            self.faulty.insert(&node.name);
            return;
        };
        self.definitions.add_list(&node.name, texts, numbers);
        let (texts, numbers) = self.definitions.list(&node.name).unwrap_or_default();
        let mut hasher = hasher(&node.name, "list");
        texts.iter().for_each(|text| add(&mut hasher, text));
        hasher.update(&u64::MAX.to_le_bytes());
        numbers.iter().for_each(|number| add(&mut hasher, &number.to_string()));
        let entry = Entry { digest: hasher.finalize().into(), names: Names::default(), at: node.at_name() };
        self.entries.insert(node.name.clone(), entry);
    }

    /// Reads a macro after those that it uses, unless it has been read already.
    fn read_macro(&mut self, name: &str) {
        let Some(node) = self.unread.remove(name) else { return };
        self.open.push(&node.name);
        match self.entry_of_macro(node) {
            Some(entry) => _ = self.entries.insert(node.name.clone(), entry),
            None => _ = self.faulty.insert(&node.name),
        }
        self.open.pop();
    }

    fn entry_of_macro(&mut self, node: &Node) -> Option<Entry> {
        let text = decode::<String>(node).intact()?;
        let (names, mut hasher) = (Names::of(&text), hasher(&node.name, "macro"));
        add(&mut hasher, &text);
        for used in &names.definitions {
            if let Some(start) = self.open.iter().position(|open| open == used) {
                let circle = format!("@{} uses @{used}", self.open[start..].join(" uses @"));
                node.at.error(format!("a macro cannot use itself: {circle}"), "take one out of the circle");
                return None;
            } else if self.open.len() > MAX_MACRO_DEPTH {
                node.at.error(format!("macros are more than {MAX_MACRO_DEPTH} deep"), "join some of them");
                return None;
            }
            self.read_macro(used);
            if self.faulty.contains(used.as_str()) {
                return None;
            }
            self.entries.get(used).into_iter().for_each(|entry| _ = hasher.update(&entry.digest));
        }
        let added = self.definitions.add_macro(&node.name, &text, node.at.place());
        if let Some(warning) = added.map_err(|error| node.at.error(error.message, error.help)).ok()? {
            node.at.warn(warning.message, warning.help);
        }
        Some(Entry { digest: hasher.finalize().into(), names, at: node.at.clone() })
    }
}

/// Digests are part of stored fingerprints, so what goes into them must stay as it is.
fn hasher(name: &str, kind: &str) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    [kind, name].into_iter().for_each(|text| add(&mut hasher, text));
    hasher
}

fn add(hasher: &mut blake3::Hasher, text: &str) {
    hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
}
