//! How a key is declared, and how a declared key is read.
//!
//! ```text
//! keys! {
//!     /// What the table is for.
//!     KAFKA: Kafka {
//!         /// What the key means, in sentences for a user.
//!         partitions: Defaulted<u32> = 12 { change: Free, example: 24, "maximum": 960 },
//!     }
//! }
//! ```
//!
//! This makes the typed [`Key`] `KAFKA.partitions`, which is read with `table.or_default(KAFKA.partitions)`.
//! A key is [`Required`], [`Optional`] or [`Defaulted`]. Its default and its example are written as JSON, and any
//! further entries are keywords for its JSON Schema.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::toml::{Location, Node, Value, decode, rename_unknown};

/// What it costs to change a key of a pipeline that has stored state. This decides which fingerprints hold the key.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// No fingerprint holds it.
    Free,
    /// The output may differ, but all state stays valid. Only the pipeline's fingerprint holds it.
    Output,
    /// State becomes invalid. The fingerprint of whatever stores that state holds the key's text.
    Reset,
    /// As `Reset`, but only for the scopes that use what changed. Their fingerprints hold that part alone.
    ResetIfUsed,
}

/// All that is declared of a key, with its type erased.
#[derive(Clone, Copy)]
pub(crate) struct KeySpec {
    pub name: &'static str,
    pub doc: &'static str,
    pub is_required: bool,
    pub change: Change,
    /// Its `default`, its `examples` and its other keywords of JSON Schema.
    pub keywords: fn() -> serde_json::Value,
    pub type_schema: fn(&mut SchemaGenerator) -> Schema,
}

/// A declared key whose value is a `T`. `P` is [`Required`], [`Optional`] or [`Defaulted`].
pub(crate) struct Key<T, P> {
    pub(super) spec: KeySpec,
    types: PhantomData<(T, P)>,
}

pub(crate) enum Required {}
pub(crate) enum Optional {}
pub(crate) enum Defaulted {}

impl<T, P> Key<T, P> {
    /// A key that is a word of Rust, such as `where`, is declared as a raw identifier.
    pub(super) const fn new(mut spec: KeySpec) -> Self {
        if let [b'r', b'#', ..] = spec.name.as_bytes() {
            spec.name = spec.name.split_at(2).1;
        }
        Self { spec, types: PhantomData }
    }

    pub fn name(&self) -> &'static str {
        self.spec.name
    }

    pub fn is_required(&self) -> bool {
        self.spec.is_required
    }
}

impl<T, P> Clone for Key<T, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, P> Copy for Key<T, P> {}

/// Declares a table. `with FUNCTION` names a function that adds the keys which it shares with another table.
macro_rules! keys {
    ($(#[doc = $about:literal])+ $TABLE:ident: $Table:ident $(with $share:ident)? {$(
        $(#[doc = $doc:literal])+
        $name:ident: $Presence:ident<$Value:ty> $(= $default:tt)?
            { change: $change:ident $(, example: $example:tt)? $(, $keyword:literal: $argument:tt)* },
    )+}) => {
        $(#[doc = $about])+
        pub(crate) struct $Table {
            $($(#[doc = $doc])+ pub $name: super::declare::Key<$Value, super::declare::$Presence>,)+
        }

        pub(crate) const $TABLE: $Table = $Table {$(
            $name: super::declare::Key::new(super::declare::KeySpec {
                name: stringify!($name),
                doc: concat!($($doc),+),
                is_required: matches!(stringify!($Presence).as_bytes(), b"Required"),
                change: super::declare::Change::$change,
                keywords: || serde_json::json!({
                    $("default": $default,)? $("examples": [$example],)? $($keyword: $argument,)*
                }),
                type_schema: schemars::SchemaGenerator::subschema_for::<$Value>,
            }),
        )+};

        impl super::declare::TableKeys for $Table {
            fn specs(&self) -> Vec<super::declare::KeySpec> {
                $($share)?(vec![$(self.$name.spec),+])
            }
        }

        impl schemars::JsonSchema for $Table {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($Table).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                super::declare::TableKeys::schema(&$TABLE, concat!($($about),+), generator)
            }
        }
    };
}
pub(super) use keys;

/// The keys of one kind of table.
pub(crate) trait TableKeys {
    /// In the order in which messages and the reference list them.
    fn specs(&self) -> Vec<KeySpec>;

    fn names(&self) -> Vec<&'static str> {
        self.specs().iter().map(|key| key.name).collect()
    }

    /// The names of the keys whose change costs this.
    fn costing(&self, change: Change) -> Vec<&'static str> {
        self.specs().iter().filter(|key| key.change == change).map(|key| key.name).collect()
    }

    /// Checks that `node` is a table of these keys. See [`Allowed::open`].
    fn open(&self, node: &Node) -> Option<Node> {
        Allowed::keys(self.names()).open(node)
    }

    /// The table without these keys. What is left of a scope or a role belongs to its operator.
    fn rest_of(&self, table: &Node) -> Node {
        let own = self.names();
        table.with_entries(table.children().iter().filter(|entry| !own.contains(&&*entry.name)).cloned().collect())
    }

    fn schema(&self, about: &str, generator: &mut SchemaGenerator) -> Schema {
        let (mut properties, specs) = (serde_json::Map::new(), self.specs());
        for key in &specs {
            let mut schema = (key.type_schema)(generator);
            schema.insert("description".to_owned(), key.doc.trim().into());
            schema.insert("x-change".to_owned(), serde_json::json!(key.change));
            schema.ensure_object().extend((key.keywords)().as_object().cloned().unwrap_or_default());
            properties.insert(key.name.to_owned(), schema.into());
        }
        let required: Vec<_> = specs.iter().filter(|key| key.is_required).map(|key| key.name).collect();
        json_schema!({
            "description": about.trim(),
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        })
    }
}

/// The keys that one table may have, and where those go that are often written in it by mistake.
pub(crate) struct Allowed {
    /// `None` allows any key.
    names: Option<Vec<&'static str>>,
    misplaced: Vec<(Vec<&'static str>, &'static str)>,
}

impl Allowed {
    pub fn keys(names: Vec<&'static str>) -> Self {
        Self { names: Some(names), misplaced: Vec::new() }
    }

    /// Also allows an operator's keys. If those are not known, any key may be one of them.
    pub fn and_operator(self, keys: Option<&[&'static str]>) -> Self {
        Self { names: self.names.zip(keys).map(|(own, keys)| [&own, keys].concat()), ..self }
    }

    /// Names keys of another table, with the `help` that says where they go.
    pub fn misplaced(mut self, names: &[&'static str], help: &'static str) -> Self {
        self.misplaced.push((names.to_vec(), help));
        self
    }

    /// The table with only allowed keys. The others are reported, and a misspelt one is read as the key meant.
    pub fn open(&self, node: &Node) -> Option<Node> {
        let mut entries = node.entries()?.to_vec();
        let Some(allowed) = &self.names else { return Some(node.clone()) };
        for index in 0..entries.len() {
            let name = entries[index].name.as_str();
            match self.misplaced.iter().find(|(names, _)| names.contains(&name)) {
                _ if allowed.contains(&name) => {}
                Some((_, help)) => entries[index].at_name().error("this key is in the wrong table", *help),
                None => _ = rename_unknown(&mut entries, index, allowed),
            }
        }
        entries.retain(|entry| allowed.contains(&entry.name.as_str()));
        Some(node.with_entries(entries))
    }
}

/// Reading a table. A value that cannot be read is reported and counts as absent, so the caller can carry on.
impl Node {
    pub fn get<T, P>(&self, key: Key<T, P>) -> Option<&Node> {
        self.child(key.name())
    }

    pub fn has<T, P>(&self, key: Key<T, P>) -> bool {
        self.get(key).is_some()
    }

    /// The key's value if it is text, with no report if it is not.
    pub fn text_of<T, P>(&self, key: Key<T, P>) -> Option<&str> {
        self.get(key)?.text()
    }

    /// The items or entries of the key's value, with no report if it has none.
    pub fn children_of<T, P>(&self, key: Key<T, P>) -> &[Node] {
        self.get(key).map_or(&[], Node::children)
    }

    /// The entries of a key whose value must be a table.
    pub fn entries_of<T, P>(&self, key: Key<T, P>) -> &[Node] {
        self.get(key).and_then(|table| table.entries()).unwrap_or_default()
    }

    /// Where the key's value is or, if the table lacks the key, where the table is.
    pub fn locate<T, P>(&self, key: Key<T, P>) -> &Location {
        &self.get(key).unwrap_or(self).at
    }

    pub fn set_text<T, P>(&mut self, key: Key<T, P>, text: impl Into<String>) {
        self.set(key.name(), Value::Text(text.into()));
    }

    /// The value as it was written, whatever the declaration says of its absence.
    pub fn optional<T: DeserializeOwned, P>(&self, key: Key<T, P>) -> Option<T> {
        decode(self.get(key)?).intact()
    }

    pub fn required<T: DeserializeOwned>(&self, key: Key<T, Required>) -> Option<T> {
        self.demand(key);
        self.optional(key)
    }

    pub fn or_default<T: DeserializeOwned>(&self, key: Key<T, Defaulted>) -> T {
        self.optional(key).unwrap_or_else(|| key.default())
    }

    /// Reports the key if it is missing. This is for a key that is needed only beside certain others.
    pub fn demand<T, P>(&self, key: Key<T, P>) -> Option<&Node> {
        if !self.has(key) {
            self.at.missing_key(key.name());
        }
        self.get(key)
    }
}

impl<T: DeserializeOwned> Key<T, Defaulted> {
    pub fn default(&self) -> T {
        T::deserialize(&(self.spec.keywords)()["default"]).expect("a declared default fits its key's type")
    }
}

/// A name that goes into the names of files and topics.
#[derive(Deserialize, JsonSchema)]
#[schemars(title = "Name")]
pub(crate) struct Name(#[schemars(pattern("^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$"))] pub String);
