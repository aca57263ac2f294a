//! Fields to derive from a log's free text: its logfmt or CEF pairs, or else the address that it names.

use corrflow_dataflows::condition::{Expression, Fields, Pairs, Value};

use super::sample::Column;
use super::unique;

pub(super) const FIELD: &str = "message";
const MOST_KEYS: usize = 24;
/// How many messages a guess is made from.
const TRIED: usize = 500;
const ADDRESS: &str = r"regexp_extract(message, '\b\d{1,3}(\.\d{1,3}){3}\b', 0)";

/// The form of pairs that most of the messages are in, and its function.
pub(super) fn pairs(messages: &Column) -> Option<(Pairs, &'static str)> {
    let tried = || messages.values().take(TRIED);
    [(Pairs::Cef, "cef"), (Pairs::Logfmt, "logfmt")].into_iter().find(|(pairs, _)| {
        let has_pairs = |text: &&str| pairs.keys(text).into_iter().filter(|key| is_plain(key)).count() >= 2;
        tried().filter(has_pairs).count() * 2 > tried().count()
    })
}

fn is_plain(key: &str) -> bool {
    key.starts_with(|it: char| it.is_ascii_alphabetic())
        && key.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
}

pub(super) fn derive(columns: &[Column]) -> Vec<Column> {
    let Some(messages) = columns.iter().find(|column| column.name == FIELD) else { return Vec::new() };
    let mut wanted = vec![("ip", ADDRESS.to_owned())];
    if let Some((pairs, function)) = pairs(messages) {
        wanted.clear();
        for key in messages.values().take(TRIED).flat_map(|text| pairs.keys(text)).filter(|key| is_plain(key)) {
            if wanted.len() < MOST_KEYS && wanted.iter().all(|(known, _)| *known != key) {
                wanted.push((key, format!("{function}({FIELD}, '{key}')")));
            }
        }
    }
    let mut taken: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    let derived = wanted.into_iter().filter_map(|(key, formula)| {
        let expression = Expression::compile(&formula, &mut |_| Ok(0)).ok()?;
        let cell = |message: &Option<String>| match expression.evaluate(&Message(message.as_deref())) {
            Value::Text(text) => Some(text.to_string()),
            _ => None,
        };
        let cells = messages.cells.iter().map(cell).collect();
        Some(Column { name: unique(key, &mut taken), cells, formula: Some(formula) })
    });
    derived.filter(|column| column.values().count() * 20 >= column.cells.len()).collect()
}

struct Message<'a>(Option<&'a str>);

impl Fields for Message<'_> {
    fn text(&self, _: usize) -> Option<&str> {
        self.0
    }
}
