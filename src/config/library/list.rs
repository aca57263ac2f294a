//! The values of one list: as the pipeline writes them, or from a file.

use std::path::Path;

use corrflow_connectors::{FileError, FileReader, Format, Layout, Row};
use corrflow_dataflows::number::Number;

use crate::base::paths::{DASH, PathError, expand};
use crate::base::suggest;
use crate::base::text::printable;
use crate::config::keys::{LIST_FILE, TableKeys, encoding_named};
use crate::config::toml::{Node, Value};

const MAX_VALUES: usize = 5_000_000;
const CHUNK_BYTES: usize = 1 << 20;
/// The field that holds a whole line of text.
const LINE: &str = "message";

/// Text that is copied from a web page often has these.
const LOOK_LIKE_SPACE: [char; 3] = ['\u{a0}', '\u{200b}', '\u{202f}'];

/// A message, and its help.
type Fault = (String, String);

/// The texts and the numbers. Only the pipeline can write a number, as all in a file is text.
pub(super) fn read(node: &Node) -> Option<(Vec<Box<str>>, Vec<Number>)> {
    let items = match &node.value {
        Value::List(items) => items,
        Value::Table(_) => return Some((of_files(&LIST_FILE.open(node)?)?, Vec::new())),
        Value::Broken => return None,
        _ => {
            let help = "write it like [\"root\", \"admin\"], or like { path = \"admins.txt\" }";
            node.at.error("expected values in brackets, or the path of a file", help);
            return None;
        }
    };
    let (mut texts, mut numbers) = (Vec::new(), Vec::new());
    for item in items {
        match &item.value {
            Value::Text(text) => texts.push(text.as_str().into()),
            Value::Integer(number) => numbers.push(Number::from(*number)),
            Value::Float(number) if number.is_finite() => numbers.extend(Number::parse(&number.to_string())),
            Value::Broken => {}
            _ => item.at.error("a list holds text and numbers", "put the value in quotes"),
        }
    }
    Some((texts, numbers))
}

fn of_files(table: &Node) -> Option<Vec<Box<str>>> {
    let (written, column) = (table.required(LIST_FILE.path)?, table.optional(LIST_FILE.column));
    let at = table.locate(LIST_FILE.path);
    if written == DASH {
        at.error("a list cannot be read from standard input", "save it to a file");
        return None;
    }
    let encoding = encoding_named(&table.or_default(LIST_FILE.encoding));
    let encoding = encoding.map_err(|error| table.locate(LIST_FILE.encoding).error_with_help(&error)).ok()?;
    let files = expand(&written, at.folder()).map_err(|PathError { message, help, .. }| at.error(message, help));
    let mut values = Vec::new();
    for file in files.ok()? {
        let layout = Layout { encoding, ..Layout::new(None, Vec::new()) };
        let read = match &column {
            Some(column) => of_column(&file, Layout { fields: vec![column.clone()], ..layout }, &mut values),
            None => of_lines(&file, layout, &mut values),
        };
        read.map_err(|(message, help)| at.error(message, help)).ok()?;
    }
    if values.is_empty() {
        at.warn("the list is empty", "check the file");
    } else if let Some(odd) = values.iter().find(|value| value.contains(LOOK_LIKE_SPACE)) {
        let help = "values are compared exactly, so type it again unless the events have that character too";
        at.warn(format!("the value {odd:?} holds a no-break or zero-width space"), help);
    }
    Some(values)
}

fn of_column(file: &Path, layout: Layout, values: &mut Vec<Box<str>>) -> Result<(), Fault> {
    let (before, mut has_records) = (values.len(), false);
    each_record(file, &layout, values, |row, values| {
        has_records = true;
        match row.items(0) {
            Some(items) => values.extend(items.map(|item| item.text.trim()).filter(|it| !it.is_empty()).map(Box::from)),
            None => values.extend(row.text(0).map(str::trim).filter(|text| !text.is_empty()).map(Box::from)),
        }
        Ok(())
    })?;
    if has_records && values.len() == before {
        return Err((format!("no record of {file:?} has `{}`", layout.fields[0]), "check `column`".to_owned()));
    }
    Ok(())
}

fn of_lines(file: &Path, layout: Layout, values: &mut Vec<Box<str>>) -> Result<(), Fault> {
    let name = file.to_string_lossy().to_ascii_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').unzip().1.unwrap_or_default();
    if ["csv", "tsv", "json", "jsonl", "ndjson"].contains(&extension) {
        let help = "add column = \"NAME\"; a file with one value on each line and no header can be renamed to .txt";
        return Err((
            format!("{file:?} holds records, and the list does not say which field to take"),
            help.to_owned(),
        ));
    }
    let layout = Layout { format: Some(Format::TEXT), fields: vec![LINE.to_owned()], ..layout };
    each_record(file, &layout, values, |row, values| {
        values.extend(value_of(row.text(0).unwrap_or_default().trim())?);
        Ok(())
    })
}

/// A line's value. Double quotes, as a spreadsheet writes them, keep spaces and `#` as they are.
fn value_of(line: &str) -> Result<Option<Box<str>>, Fault> {
    let inner = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let refuse = |what: &str, help: &str| Err((format!("`{}` {what}", printable(line, 80)), help.to_owned()));
    match inner.filter(|inner| !inner.replace("\"\"", "").contains('"')) {
        _ if line.is_empty() || line.starts_with('#') => Ok(None),
        _ if line.contains([char::REPLACEMENT_CHARACTER, '\0']) => {
            refuse("is not UTF-8", "save the file as UTF-8, or add a key such as encoding = \"windows-1252\"")
        }
        Some(inner) => Ok(Some(inner.replace("\"\"", "\"").into())),
        None if line.contains(" #") || line.contains("\t#") => {
            refuse("may end in a comment", "give a comment its own line, or put the whole value in double quotes")
        }
        None if line == "[" || line.starts_with("[\"") || line.starts_with('"') && line.contains("\",") => {
            refuse("looks like part of a list in JSON or CSV", "write one value on each line, with no commas")
        }
        None if line.contains('\t') => refuse("has several cells", "save the file as CSV, and name a `column`"),
        None => Ok(Some(line.into())),
    }
}

fn each_record(
    file: &Path,
    layout: &Layout,
    values: &mut Vec<Box<str>>,
    mut take: impl FnMut(&Row<'_>, &mut Vec<Box<str>>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut reader = FileReader::open(file, layout, false).map_err(|error| unreadable(file, error))?;
    let (mut outcome, mut records) = (Ok(()), 0);
    while let Some(chunk) = reader.next_chunk(CHUNK_BYTES).map_err(|error| unreadable(file, error))? {
        chunk.decode(|_, row| {
            if outcome.is_ok() {
                records += 1;
                outcome = row.map_err(|error| split(&error.to_string())).and_then(|row| take(row, values));
            }
        });
        outcome.clone().map_err(|(message, help)| (format!("in record {records} of {file:?}: {message}"), help))?;
        if values.len() > MAX_VALUES {
            return Err((format!("a list has at most {MAX_VALUES} values"), "use a table".to_owned()));
        }
    }
    Ok(())
}

fn unreadable(file: &Path, error: FileError) -> Fault {
    match error {
        FileError::MissingColumns { missing, header, .. } => {
            let column = missing.concat();
            (format!("the header of {file:?} has no column `{column}`"), suggest::choose(&column, "columns", &header))
        }
        other => split(&other.to_string()),
    }
}

fn split(error: &str) -> Fault {
    let (message, help) = error.rsplit_once("; ").unwrap_or((error, "mend the file"));
    (message.to_owned(), help.to_owned())
}
