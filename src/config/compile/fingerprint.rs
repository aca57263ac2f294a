//! Hashes of settings, by which stored state is matched with the pipeline that wants to use it.
//!
//! Which keys a fingerprint holds follows from the `change` that each is declared with. Fingerprints are stored, so
//! they must never change for the same settings. Comments, layout and the order of keys do not count, except in
//! `values`, whose order is that of the stored summaries.

use std::collections::BTreeSet;

use crate::config::library::Digest;
use crate::config::toml::{Node, Value};

#[derive(Default)]
pub(crate) struct Fingerprint(blake3::Hasher);

impl Fingerprint {
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
        self
    }

    pub fn texts<'a>(&mut self, texts: impl Iterator<Item = &'a String>) -> &mut Self {
        texts.fold(self, |hash, text| hash.text(text))
    }

    /// Adds lists and macros. With none, the hash stays as it is.
    pub fn definitions(&mut self, used: &BTreeSet<Digest>) -> &mut Self {
        used.iter().for_each(|digest| _ = self.0.update(digest));
        self
    }

    /// Adds those of `keys` that the table has.
    pub fn only(&mut self, table: &Node, keys: &[&str]) -> &mut Self {
        self.entries(table, |key| keys.contains(&key))
    }

    /// Adds all the table's keys but `keys`.
    pub fn without(&mut self, table: &Node, keys: &[&str]) -> &mut Self {
        self.entries(table, |key| !keys.contains(&key))
    }

    fn entries(&mut self, table: &Node, wanted: impl Fn(&str) -> bool) -> &mut Self {
        let mut entries: Vec<_> = table.children().iter().filter(|entry| wanted(&entry.name)).collect();
        if table.name != "values" {
            entries.sort_by_key(|entry| &entry.name);
        }
        self.text(&format!("table of {}", entries.len()));
        entries.into_iter().fold(self, |hash, entry| hash.text(&entry.name).value(entry))
    }

    fn value(&mut self, node: &Node) -> &mut Self {
        match &node.value {
            Value::Text(text) => self.text("text").text(text),
            Value::Integer(number) => self.text(&number.to_string()),
            Value::Float(number) => self.text(&number.to_string()),
            Value::Boolean(switch) => self.text(&switch.to_string()),
            Value::List(items) => items.iter().fold(self.text(&format!("list of {}", items.len())), Self::value),
            Value::Table(_) => self.without(node, &[]),
            Value::Detection(detection) => self.text("detection").text(&detection.to_string()),
            Value::Broken => self,
        }
    }

    pub fn finish(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }
}
