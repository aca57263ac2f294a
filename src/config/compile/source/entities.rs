//! Reads how a source's records name their entities: the keys `entities`, `identifiers` and `unresolved`.

use std::collections::BTreeMap;

use corrflow_dataflows::FieldNames;

use super::fields::Fields;
use crate::base::suggest;
use crate::config::compile::fingerprint::Fingerprint;
use crate::config::compile::names;
use crate::config::keys::{Key, Optional, SOURCE, Unresolved};
use crate::config::toml::{Node, decode};
use crate::plan::{Class, Identifiers, Subject};

/// How one source names the entities of one class.
pub(crate) struct EntityKeys {
    pub class: String,
    /// `None` unless the class has an `[entities.CLASS]` table.
    resolved: Option<Resolved>,
    /// By kind of identifier. A class that is not resolved has one key, of kind 0.
    keys: BTreeMap<u8, WrittenKey>,
}

struct Resolved {
    /// The position of the class in the plan.
    class: usize,
    fingerprint: String,
    quarantines: bool,
}

/// One entry of `entities` or `identifiers`, and the fields that it names unless it is faulty.
#[derive(Clone)]
struct WrittenKey {
    setting: Node,
    fields: Option<FieldNames>,
}

impl EntityKeys {
    /// A key that needs no resolving. Messages about its fields point at `setting`.
    pub fn plain(class: &str, fields: Option<FieldNames>, setting: &Node) -> Self {
        let key = WrittenKey { setting: setting.clone(), fields };
        Self { class: class.to_owned(), resolved: None, keys: [(0, key)].into() }
    }

    pub fn subject(&self, fields: &mut Fields) -> Option<Subject> {
        let slots = |(kind, key): (&u8, &WrittenKey)| Some((*kind, fields.slots(key.fields.as_ref()?, &key.setting)));
        let mut fields: Vec<_> = self.keys.iter().map(slots).collect::<Option<_>>()?;
        Some(match self.resolved {
            Some(Resolved { class, quarantines, .. }) => {
                Subject::Identifiers(Identifiers { class, fields, quarantines })
            }
            None => Subject::Key(fields.pop()?.1),
        })
    }

    pub fn add_to(&self, hash: &mut Fingerprint) {
        for (kind, key) in &self.keys {
            if let Some(Resolved { fingerprint, quarantines, .. }) = &self.resolved {
                hash.text(&format!("{fingerprint} {kind} {quarantines}"));
            }
            hash.texts(key.fields.iter().flat_map(|names| &names.0));
        }
    }
}

/// `None` if an error hides the source's classes. For a resolved class, `entities` gives the first kind of identifier.
pub(super) fn read(table: &Node, classes: &[Class], fields: &mut Fields) -> Option<Vec<EntityKeys>> {
    let quarantines = table.or_default(SOURCE.unresolved) == Unresolved::Quarantine;
    if let Some(setting) = table.get(SOURCE.unresolved).filter(|_| !table.has(SOURCE.identifiers)) {
        setting.at.error("this source has no `identifiers` to resolve", "remove `unresolved`");
    }
    let entities = written_keys(table, SOURCE.entities, "an entity class", fields);
    let identifiers = written_keys(table, SOURCE.identifiers, "an identifier", fields);
    let (entities, identifiers) = entities.zip(identifiers)?;
    let mut all: Vec<_> =
        entities.into_iter().map(|it| EntityKeys::plain(&it.setting.name, it.fields, &it.setting)).collect();
    for (index, class) in classes.iter().enumerate() {
        let given = |name: &String| identifiers.iter().find(|it| it.setting.name == *name).cloned();
        let mut keys: BTreeMap<_, _> =
            (0..).zip(&class.kinds).filter_map(|(kind, (name, _))| Some((kind, given(name)?))).collect();
        keys.extend(all.extract_if(.., |plain| plain.class == class.name).flat_map(|plain| plain.keys));
        let resolved = Some(Resolved { class: index, fingerprint: class.fingerprint.clone(), quarantines });
        all.extend((!keys.is_empty()).then(|| EntityKeys { class: class.name.clone(), resolved, keys }));
    }
    let known: Vec<_> = classes.iter().flat_map(|class| &class.kinds).map(|(name, _)| name).collect();
    let unknown: Vec<_> = identifiers.iter().map(|it| &it.setting).filter(|it| !known.contains(&&it.name)).collect();
    for setting in &unknown {
        let help = match known.is_empty() {
            true => format!("add [entities.CLASS] with identifiers = {{ {} = \"exact\" }}", setting.name),
            false => suggest::choose(&setting.name, "identifiers", &known),
        };
        setting.at_name().error(format!("no entity class has the identifier `{}`", setting.name), help);
    }
    unknown.is_empty().then_some(all)
}

/// `kind` is what the names of the entries stand for, for messages.
fn written_keys(
    table: &Node,
    key: Key<BTreeMap<String, FieldNames>, Optional>,
    kind: &str,
    fields: &mut Fields,
) -> Option<Vec<WrittenKey>> {
    if table.get(key).is_some_and(|value| !value.is_table()) {
        // This reports a value that is no table.
        table.optional(key);
        return None;
    }
    let written = |setting: &Node| {
        names::check(&setting.name, kind, &setting.at_name());
        let names = decode::<FieldNames>(setting).intact();
        names.iter().flat_map(|names| &names.0).for_each(|name| fields.mention(name, setting));
        WrittenKey { setting: setting.clone(), fields: names }
    };
    Some(table.children_of(key).iter().map(written).collect())
}
