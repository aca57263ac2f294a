//! Warns of entities that differ only by letter case, spaces, Unicode form or a final period, and so are never
//! correlated.
//!
//! It looks at keys that have been decoded anyway: the first of each source, and then a few of each block. That keeps
//! it off the path of each record, and no result depends on it.

use std::sync::{Arc, Mutex};

use corrflow_dataflows::Key;
use corrflow_dataflows::condition::normalize;
use corrflow_dataflows::runtime::{each_value, split_text};
use foldhash::HashMap;

use super::block::Decoded;
use crate::base::log::{self, Level, LogEvent};
use crate::base::text::printable;
use crate::base::threads::lock;
use crate::plan::{Input, Plan, Subject};

const FIRST_KEYS: usize = 10_000;
const KEYS_PER_BLOCK: usize = 4;
const KEYS_PER_LIST: usize = 16;
/// Beyond this many of a class, the oldest half is forgotten.
const MOST_KEPT: usize = 40_000;
const MAX_KEY_BYTES: usize = 256;
const SHOWN: usize = 60;

/// A kind of difference: its name, a function that removes it, and the start and the end of a `derive` that does.
type Folding = (&'static str, fn(&str) -> String, [&'static str; 2]);

const FOLDINGS: [Folding; 5] = [
    ("Unicode form", normalize, ["normalize(", ")"]),
    ("spaces", |text| text.replace(' ', ""), ["replace(", ", ' ', '')"]),
    ("surrounding spaces", |text| text.trim().to_owned(), ["trim(", ")"]),
    (
        "a final period",
        |text| text.strip_suffix('.').unwrap_or(text).to_owned(),
        ["regexp_extract(", ", '(?s)^(.*?)[.]?$', 1)"],
    ),
    ("letter case", str::to_lowercase, ["lower(", ")"]),
];

/// The keys that one run has seen. Its clones share them.
#[derive(Clone, Default)]
pub(crate) struct Spellings(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    /// By source: how many keys were looked at.
    keys: HashMap<usize, usize>,
    classes: HashMap<String, Class>,
    found: Vec<Lookalike>,
}

/// A description of two keys that look alike, and of the setting that would make them one.
#[derive(Clone)]
pub(crate) struct Lookalike {
    pub source: usize,
    pub what: String,
    pub advice: String,
}

#[derive(Default)]
struct Class {
    /// Each key's spelling and source, by what is left of it after all foldings. The newer half comes first.
    spellings: [HashMap<Key, (Key, usize)>; 2],
    has_warned: bool,
}

impl Spellings {
    pub const CODE: &str = "lookalike_keys";

    pub fn found(&self) -> Vec<Lookalike> {
        lock(&self.0).found.clone()
    }

    /// Resets the counts, because the start of the files has been sampled and is about to be read again.
    pub fn count_anew(&self) {
        lock(&self.0).keys.clear();
    }

    /// Gives at most one warning for each entity class.
    pub(super) fn sample(&self, plan: &Plan, source: usize, decoded: &Decoded) {
        // The matches of aliases and feedback are for no scope.
        if plan.consumers(source, true).inputs.is_empty() {
            return;
        }
        let Seen { keys, classes, found: lookalikes } = &mut *lock(&self.0);
        let sampled = keys.entry(source).or_default();
        let most = FIRST_KEYS.saturating_sub(*sampled).max(KEYS_PER_BLOCK);
        for found in decoded.matches.iter().take(most) {
            *sampled += 1;
            let input = &plan.inputs_of(found.scope)[usize::from(found.source)];
            if !is_entity(input) {
                continue;
            }
            let body = &decoded.bytes[found.body.start as usize..found.body.end as usize];
            if !classes.contains_key(&input.class) {
                classes.insert(input.class.clone(), Class::default());
            }
            let Some((class, (subject, _))) = classes.get_mut(&input.class).zip(split_text(body)) else { continue };
            for key in each_value(subject).filter(|key| key.len() <= MAX_KEY_BYTES).take(KEYS_PER_LIST) {
                if let Some((other, other_source)) = class.other_spelling(key, source) {
                    let event = LogEvent { source: Some(&plan.sources[source].name), ..LogEvent::named(Self::CODE) };
                    let lookalike = describe(plan, &input.class, [(&other, other_source), (key, source)]);
                    log::limited(Level::Warning, event, format_args!("{}; {}", lookalike.what, lookalike.advice));
                    lookalikes.push(lookalike);
                }
            }
        }
    }
}

fn is_entity(input: &Input) -> bool {
    matches!(input.subject, Subject::Key(_)) && !input.usage.is_everywhere()
}

impl Class {
    fn other_spelling(&mut self, key: &str, source: usize) -> Option<(Key, usize)> {
        (!self.has_warned).then_some(())?;
        let is_plain =
            !key.ends_with('.') && key.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase());
        let folded = if is_plain { key.into() } else { Key::from(apply(&FOLDINGS, key)) };
        if let Some(known) = self.spellings.iter().find_map(|half| half.get(&folded)) {
            self.has_warned = known.0 != key;
            return self.has_warned.then(|| known.clone());
        }
        if self.spellings[0].len() == MOST_KEPT / 2 {
            self.spellings.swap(0, 1);
            self.spellings[0].clear();
        }
        self.spellings[0].insert(folded, (key.into(), source));
        None
    }
}

fn apply(foldings: &[Folding], key: &str) -> String {
    foldings.iter().fold(key.to_owned(), |key, (_, fold, _)| fold(&key))
}

fn describe(plan: &Plan, class: &str, pair: [(&str, usize); 2]) -> Lookalike {
    let mut needed = FOLDINGS.to_vec();
    for (name, ..) in FOLDINGS {
        let fewer: Vec<_> = needed.iter().copied().filter(|(other, ..)| *other != name).collect();
        if apply(&fewer, pair[0].0) == apply(&fewer, pair[1].0) {
            needed = fewer;
        }
    }
    let mut sources = pair.map(|(_, source)| source).to_vec();
    sources.dedup();
    let advice: Vec<_> = sources.iter().map(|source| derivation(plan, *source, class, &needed)).collect();
    let [first, second] =
        pair.map(|(key, source)| format!("\"{}\" in `{}`", printable(key, SHOWN), plan.sources[source].name));
    let differences: Vec<_> = needed.iter().map(|(name, ..)| *name).collect();
    let what = format!(
        "the keys {first} and {second} differ only by {}, and are two entities of the class `{class}`",
        differences.join(" and ")
    );
    Lookalike { source: pair[1].1, what, advice: format!("to join them, add {}", advice.join(", and ")) }
}

/// The setting that applies the foldings to the fields of a source's key.
fn derivation(plan: &Plan, source: usize, class: &str, foldings: &[Folding]) -> String {
    let inputs = plan.readers(source).map(|(scope, input)| &plan.scopes[scope].inputs[input]);
    let slots =
        inputs.filter(|input| input.class == class && is_entity(input)).find_map(|input| match &input.subject {
            Subject::Key(slots) => Some(slots),
            _ => None,
        });
    let source = &plan.sources[source];
    let mut is_derived = false;
    let entries = slots.into_iter().flatten().map(|slot| {
        is_derived |= source.layout.derived.iter().any(|field| field.slot == *slot);
        let name = &source.layout.fields[*slot];
        let is_bare = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        let (key, field) = match is_bare {
            true => (name.clone(), name.clone()),
            false => (serde_json::json!(name).to_string(), format!("\"{}\"", name.replace('"', "\"\""))),
        };
        let call = foldings.iter().fold(field, |inner, (.., [start, end])| format!("{start}{inner}{end}"));
        format!("{key} = {}", serde_json::json!(call))
    });
    let entries = entries.collect::<Vec<_>>().join(", ");
    match is_derived {
        true => format!("the calls of {entries} around what `{}` derives", source.name),
        false => format!("derive = {{ {entries} }} to `{}`", source.name),
    }
}
