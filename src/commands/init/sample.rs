//! The start of a file as columns of text, read the way a replay reads it.

use std::path::{Path, PathBuf};

use corrflow_connectors::{Chunk, FileError, FileReader, Format, Layout};
use serde_json::Value;

use crate::base::log::warn;

pub(super) const MAX_RECORDS: usize = 50_000;
const MAX_BYTES: usize = 16 << 20;
const CHUNK_BYTES: usize = 1 << 16;
const MAX_COLUMNS: usize = 200;
/// How many chunks are searched for the names of fields.
const NAMING_CHUNKS: usize = 4;
const MAX_TITLE_ROWS: usize = 50;
const NULLS: [&str; 7] = ["NA", "N/A", "NULL", "null", "None", "NaN", "\\N"];

pub(super) struct Column {
    pub name: String,
    /// One for each record that is not malformed.
    pub cells: Vec<Option<String>>,
    /// The expression for `derive`, if the column is derived.
    pub formula: Option<String>,
}

pub(super) struct Sample {
    pub file: PathBuf,
    /// Its `fields` are empty.
    pub layout: Layout,
    pub columns: Vec<Column>,
    pub records: usize,
    pub malformed: usize,
    /// How many of the malformed records are not UTF-8.
    pub undecodable: usize,
    /// The cells that were taken for null.
    pub nulls: Vec<String>,
    pub is_whole: bool,
}

impl Column {
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().flatten().map(String::as_str)
    }

    /// The words of its name, in lower case: `customerID` and `customer.id` have the same.
    pub fn name_words(&self) -> Vec<String> {
        let (mut spaced, mut before) = (String::new(), ' ');
        // A field of the JSON in a log's message should not be taken for free text by its name.
        for character in self.name.trim_start_matches("message.").chars() {
            spaced.extend((before.is_lowercase() && character.is_uppercase()).then_some(' '));
            spaced.push(if character.is_alphanumeric() { character } else { ' ' });
            before = character;
        }
        spaced.split_whitespace().map(str::to_lowercase).collect()
    }

    /// Whether its name has one of `words`, which are separated by spaces.
    pub fn is_named(&self, words: &str) -> bool {
        self.name_words().iter().any(|own| words.split_whitespace().any(|word| word == own))
    }

    /// Whether it holds IP addresses, and nothing else but dashes.
    pub fn is_address(&self) -> bool {
        let mut values = self.values().filter(|value| *value != "-").peekable();
        values.peek().is_some() && values.all(|value| value.parse::<std::net::IpAddr>().is_ok())
    }

    /// Whether most of its values are numbers, which allows for a row of units or an odd cell.
    pub fn is_numeric(&self) -> bool {
        self.values().filter(|value| value.parse::<f64>().is_ok()).count() * 4 >= self.values().count() * 3
    }
}

impl Sample {
    /// `None` if it is not of that layout; `first_error` may then say why. It takes about `most` records.
    pub fn read_as(
        file: &Path,
        layout: Layout,
        most: usize,
        first_error: &mut Option<String>,
    ) -> Result<Option<Self>, FileError> {
        // Below a title, the header is the first row under which the others make a table.
        let mut header_hints = vec![Vec::new()];
        let is_table = layout.format_of(file).has_header();
        if is_table {
            let rows = chunks(file, &layout, &[])?.next().transpose()?;
            rows.iter().for_each(|rows| rows.decode(|span, _| header_hints.push(first_cells(rows.raw(span)))));
        }
        for header_hint in header_hints.iter().take(MAX_TITLE_ROWS) {
            let mut names = match names(file, &layout, header_hint, first_error) {
                Err(FileError::MissingColumns { .. } | FileError::RepeatedColumn { .. }) => continue,
                names => names?,
            };
            while names.len() > usize::from(is_table) {
                match Self::read_columns(file, layout.clone(), &names, most) {
                    Err(FileError::RepeatedColumn { name, .. }) => {
                        warn(format_args!("{file:?} has the column {name:?} twice, so it is left out; rename one"));
                        names.retain(|other| *other != name);
                    }
                    sample => return sample.map(Some),
                }
            }
        }
        Ok(None)
    }

    /// `None` unless there are some names, and it has them all.
    pub fn columns_named(&self, names: &[String]) -> Option<Vec<usize>> {
        let column = |name: &String| self.columns.iter().position(|column| column.name == *name);
        names.iter().map(column).collect::<Option<Vec<_>>>().filter(|columns| !columns.is_empty())
    }

    fn read_columns(file: &Path, layout: Layout, names: &[String], most: usize) -> Result<Self, FileError> {
        let column = |name: &String| Column { name: name.clone(), cells: Vec::new(), formula: None };
        let mut columns: Vec<_> = names.iter().map(column).collect();
        let (mut chunks, [mut records, mut malformed, mut undecodable, mut bytes]) =
            (chunks(file, &layout, names)?, [0; 4]);
        while records < most
            && bytes < MAX_BYTES
            && let Some(chunk) = chunks.next().transpose()?
        {
            bytes += chunk.len();
            chunk.decode(|_, row| match row {
                Ok(row) => {
                    for (slot, column) in columns.iter_mut().enumerate() {
                        column.cells.push(row.text(slot).map(str::to_owned));
                    }
                    records += 1;
                }
                Err(error) => {
                    (malformed, undecodable) = (malformed + 1, undecodable + usize::from(error.is_undecodable()))
                }
            });
        }
        let nulls = NULLS.into_iter().filter(|null| layout.format_of(file).has_header() && is_null(null, &columns));
        // Web servers write a dash for no value, and Windows for no address.
        let is_dashed = |column: &&Column| column.values().any(|value| value == "-");
        let has_dashes =
            columns.iter().filter(is_dashed).any(|it| layout.format == Some(Format::TEXT) || it.is_address());
        let nulls: Vec<_> = nulls.chain(has_dashes.then_some("-")).collect();
        for cell in columns.iter_mut().flat_map(|column| &mut column.cells) {
            cell.take_if(|text| nulls.contains(&text.as_str()));
        }
        let (nulls, is_whole) = (nulls.into_iter().map(str::to_owned).collect(), chunks.next().is_none());
        Ok(Self { file: file.to_owned(), layout, columns, records, malformed, undecodable, nulls, is_whole })
    }
}

fn chunks(
    file: &Path,
    layout: &Layout,
    fields: &[String],
) -> Result<impl Iterator<Item = Result<Chunk, FileError>> + use<>, FileError> {
    let mut reader = FileReader::open(file, &Layout { fields: fields.to_vec(), ..layout.clone() }, false)?;
    Ok(std::iter::from_fn(move || reader.next_chunk(CHUNK_BYTES).transpose()))
}

/// Enough of a row's names for the reader to find it as the header.
fn first_cells(row: &[u8]) -> Vec<String> {
    let row = String::from_utf8_lossy(row);
    let cells = row.split([',', ';', '\t', '|']).map(|cell| cell.trim().trim_matches('"'));
    cells.filter(|cell| !cell.is_empty() && cell.is_ascii()).take(1).map(str::to_owned).collect()
}

/// The names of the fields that hold values. None, if most records are malformed or most columns have no name.
fn names(
    file: &Path,
    layout: &Layout,
    header_hint: &[String],
    first_error: &mut Option<String>,
) -> Result<Vec<String>, FileError> {
    let (mut names, mut decoded, mut malformed, mut text, mut widest) = (Vec::new(), 0, 0, Vec::new(), 0);
    for chunk in chunks(file, layout, header_hint)?.take(NAMING_CHUNKS) {
        let chunk = chunk?;
        chunk.decode(|span, row| match row {
            Ok(_) => {
                text.clear();
                chunk.write_object(span, &mut text);
                // `serde_json` refuses the NaN that Python writes. Only names matter here, so values may be altered.
                let text = String::from_utf8_lossy(&text).replace(": NaN", ": 0").replace(":NaN", ":0");
                widest = widest.max(text.matches("\"\":").count());
                add_names(&serde_json::from_str(&text).unwrap_or_default(), "", &mut names);
                decoded += 1;
            }
            Err(error) => {
                first_error.get_or_insert_with(|| error.to_string());
                malformed += 1;
            }
        });
    }
    let is_title = layout.format_of(file).has_header() && (malformed > decoded || widest >= names.len());
    // A log may be mostly stack traces.
    let most_malformed = if layout.is_log() { decoded * 4 } else { decoded * 10 };
    Ok(if is_title || malformed > most_malformed { Vec::new() } else { names })
}

fn add_names(value: &Value, prefix: &str, names: &mut Vec<String>) {
    for (key, value) in value.as_object().into_iter().flatten().filter(|(key, _)| !key.trim().is_empty()) {
        let name = format!("{prefix}{key}");
        match value {
            Value::Object(_) => add_names(value, &(name + "."), names),
            Value::Array(_) | Value::Null => {}
            Value::String(text) if text.starts_with("{\"") && name == "message" => {
                add_names(&serde_json::from_str(text).unwrap_or_default(), &(name + "."), names);
            }
            _ if names.len() < MAX_COLUMNS && !names.contains(&name) => names.push(name),
            _ => {}
        }
    }
}

/// Whether a word stands for null in this sample. `NA` and `None` can be real values, so they do only among numbers.
fn is_null(null: &str, columns: &[Column]) -> bool {
    let is_among_numbers = |column: &Column| {
        let mut others = column.values().filter(|value| !NULLS.contains(value)).peekable();
        others.peek().is_some() && others.all(|value| value.parse::<f64>().is_ok())
    };
    let mut holding = columns.iter().filter(|column| column.values().any(|value| value == null));
    holding.any(|column| !["NA", "None"].contains(&null) || is_among_numbers(column))
}
