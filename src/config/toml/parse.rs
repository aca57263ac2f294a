//! Reads a TOML file from disk into a tree of [`Node`]s.

use std::fs::File;
use std::io::Read;
use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::node::{Node, Value, join};
use super::problems::{ExampleOf, Location, Problems};

/// A larger file is surely data that was given by mistake.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Why a file could not be read as text.
pub(crate) struct Unreadable {
    pub message: String,
    pub help: &'static str,
}

/// The root of the tree. `kind` is what messages call the file.
pub(crate) fn parse_file(path: &Path, kind: &str, example_of: ExampleOf) -> Result<Node, Problems> {
    let text = read_text(path, kind).map_err(|it| Problems::unplaced(it.message, it.help))?;
    parse_text(path, &text, example_of)
}

/// The same for a file whose `text` is at hand.
pub(crate) fn parse_text(path: &Path, text: &str, example_of: ExampleOf) -> Result<Node, Problems> {
    let problems = Problems::new(&path.display().to_string(), text, example_of);
    parse(text, &problems).ok_or_else(|| problems.finish())
}

pub(crate) fn read_text(path: &Path, kind: &str) -> Result<String, Unreadable> {
    let refuse = |why: &str, help| Unreadable { message: format!("cannot read the {kind} {path:?}: {why}"), help };
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(refuse(&error.to_string(), "give the path of a TOML file that you may read")),
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(refuse("it is larger than 16 MiB", "give the TOML file that describes the data, not the data"))
        }
        Ok(_) => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            refuse(&format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()), "save it as UTF-8")
        }),
    }
}

/// A mistake within one value, such as missing quotes, leaves only that value [`Value::Broken`]. After any other
/// mistake the shape of the document is a guess, so there is no tree and nothing further is reported.
pub(crate) fn parse(text: &str, problems: &Problems) -> Option<Node> {
    let (table, mut errors) = DeTable::parse_recoverable(text);
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let mut root = convert("", 0..0, String::new(), &root, problems);
    errors.sort_by_key(|error| error.span().map(|span| span.start));
    for error in errors {
        let span = error.span().unwrap_or(0..0);
        let holds_error = |node: &Node| {
            let is_single = !matches!(node.value, Value::List(_) | Value::Table(_));
            is_single && node.at.span.start <= span.start && span.end <= node.at.span.end
        };
        let Some((siblings, index)) = root.find_mut(&holds_error) else {
            Location { span, ..root.at }.error(error.message(), syntax_help(error.message()));
            return None;
        };
        let node = &mut siblings[index];
        if !matches!(std::mem::replace(&mut node.value, Value::Broken), Value::Broken) {
            let written = text.get(node.at.span.clone()).unwrap_or_default();
            if written.starts_with(char::is_alphanumeric) && !written.contains(['"', '\'']) {
                let help = format!("text goes in quotes: {written:?}");
                node.at.error(format!("`{written}` is not a TOML value"), help);
            } else {
                let at = Location { span, ..node.at.clone() };
                at.error(error.message(), syntax_help(error.message()));
            }
        }
    }
    Some(root)
}

fn syntax_help(message: &str) -> &'static str {
    if message.contains("duplicate") {
        "set each key once; each role of a scope has its own [[scopes.NAME.events]] header, in double brackets"
    } else if message.contains("escape") {
        "write a backslash as \\\\, or put the text in single quotes"
    } else {
        "a pipeline is TOML: [table] headers and key = value lines, with quotes and brackets in pairs"
    }
}

fn convert(name: &str, name_span: Range<usize>, key: String, from: &Spanned<DeValue<'_>>, problems: &Problems) -> Node {
    let at = Location { key, span: from.span(), problems: problems.clone() };
    let value = match from.get_ref() {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Boolean(truth) => Value::Boolean(*truth),
        // A number that does not parse is already among the syntax errors.
        DeValue::Float(float) => Value::Float(float.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Integer(integer) => match i64::from_str_radix(integer.as_str(), integer.radix()) {
            Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => {
                at.error("the number is too large", "a whole number must fit in 64 bits");
                Value::Broken
            }
            parsed => Value::Integer(parsed.unwrap_or_default()),
        },
        DeValue::Array(items) => {
            let item = |(index, item): (_, &Spanned<_>)| {
                convert(name, item.span(), format!("{}[{index}]", at.key), item, problems)
            };
            Value::List(items.iter().enumerate().map(item).collect())
        }
        DeValue::Table(table) => {
            let entries = table.iter().map(|(name, value)| {
                convert(name.get_ref(), name.span(), join(&at.key, name.get_ref()), value, problems)
            });
            let mut entries: Vec<_> = entries.collect();
            entries.sort_by_key(|entry| entry.name_span.start);
            Value::Table(entries)
        }
    };
    Node { name: name.to_owned(), name_span, at, value }
}
