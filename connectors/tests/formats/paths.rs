//! Paths through arrays, dotted keys and strings, against a naive twin on `serde_json`'s values.

use std::collections::HashMap;

use corrflow_connectors::{FileReader, Format, Layout, MessageDecoder, whole_number};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{damage, fields, file_of, layout, pick, seeds};

const NAMES: [&str; 7] = ["a", "a.b", "a.b.c", "b.a", "a.b.c.a", "b.c.a", "a.b"];

fn object(random: &mut Rng, depth: usize) -> Value {
    let keys = ["a", "a", "b", "b", "c", "a.b", "b.c", "c.a", "b.c.a"];
    (0..random.usize(..4)).map(|_| (pick(random, &keys), value(random, depth + 1))).collect()
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth < 5 { 10 } else { 3 }) {
        0 => pick(random, &["x", "", "NA", "é\n\"", "{\"b\":", "[1]"]).into(),
        1 => random.i8(..).into(),
        2 => pick(random, &[None, Some(true)]).into(),
        3..=6 => object(random, depth),
        7 | 8 => (0..random.usize(..4)).map(|_| value(random, depth + 1)).collect(),
        _ => format!(" {:#}\n", value(random, depth + 1)).into(),
    }
}

/// The values that a path leads to, each with whether it went through an array.
fn follow(value: &Value, path: &[&str]) -> Vec<(Value, bool)> {
    match value {
        _ if path.is_empty() => vec![(value.clone(), false)],
        Value::Array(items) => items.iter().flat_map(|item| follow(item, path)).map(|(it, _)| (it, true)).collect(),
        Value::Object(members) => {
            let ways =
                (1..=path.len()).flat_map(|len| Some(follow(members.get(&path[..len].join("."))?, &path[len..])));
            ways.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(held @ (Value::Array(_) | Value::Object(_))) => follow(&held, path),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::String(text) if text != "NA" => vec![text.clone()],
        Value::Number(_) | Value::Bool(_) => vec![value.to_string()],
        _ => Vec::new(),
    }
}

#[test]
fn paths_find_what_a_naive_walk_finds() {
    let (mut decoder, mut through_arrays) = (MessageDecoder::new(&layout(Format::JSON, &NAMES)), 0);
    for seed in seeds(5000) {
        let random = &mut Rng::with_seed(seed);
        let record = object(random, 0);
        let mut text = if random.bool() { record.to_string() } else { format!("{record:#}") }.into_bytes();
        decoder.decode(&text, |row| {
            for (slot, name) in NAMES.iter().enumerate() {
                let (row, path) = (row.as_ref().unwrap(), name.split('.').collect::<Vec<_>>());
                let found = record.get(name).map_or_else(|| follow(&record, &path), |it| follow(it, &[]));
                let is_list = found.iter().any(|(_, is_through_array)| *is_through_array);
                let values: Vec<_> = found.iter().map(|(it, _)| it).filter(|it| !it.is_null() && *it != "NA").collect();
                let shown = if is_list && !values.is_empty() { json!(values) } else { json!(values.first()) };
                let is_null = values.iter().all(|it| [json!(""), json!([]), json!({})].contains(it));
                let expected = texts(&shown);
                let sole = expected.first().filter(|text| expected.len() == 1 && !text.is_empty());
                let mut json = Vec::new();
                row.write_json(slot, &mut json);
                assert_eq!(row.has(slot), !found.is_empty(), "{name} of {record}");
                assert_eq!(serde_json::from_slice(&json).unwrap_or(Value::Null), shown, "{name} of {record}");
                assert_eq!(row.text(slot), sole.map(String::as_str), "{name} of {record}");
                assert_eq!(sole.is_none() && !row.is_filled(slot), is_null, "{name} of {record}");
                match row.items(slot) {
                    Some(items) => {
                        assert_eq!(items.map(|it| it.text).collect::<Vec<_>>(), expected, "{name} of {record}")
                    }
                    None => assert!(!shown.is_array(), "{name} of {record}"),
                }
                through_arrays += u64::from(is_list);
            }
        });
        damage(random, &mut text, b"{}[]\",:\\.\0\xff");
        decoder.decode(&text, |row| row.iter().for_each(|row| row.write_json(2, &mut Vec::new())));
    }
    assert!(through_arrays > seeds(200).end, "{through_arrays}");
}

/// A layout with fields that have these paths, in order.
fn with_paths(format: Format, paths: &[&[&str]]) -> Layout {
    let named = paths.iter().map(|own| (own.join(" or "), own.iter().map(|path| (*path).to_owned()).collect()));
    let fields = paths.iter().map(|own| own.join(" or ")).collect();
    Layout { fields, paths: named.collect::<HashMap<_, _>>().into(), ..layout(format, &[]) }
}

#[test]
fn hundreds_of_other_names_change_nothing_and_a_field_takes_its_first_path() {
    let others: Vec<_> = (0..300).map(|number| format!("other{number}")).collect();
    let others: Vec<_> = others.iter().map(String::as_str).collect();
    let choice = ["a.b.c", "b.a", "a"];
    let paths: Vec<_> = NAMES.chunks(1).chain([&choice[..]]).chain(others.chunks(1)).collect();
    for nulls in [vec![], vec!["NA".to_owned()]] {
        let few = Layout { nulls: nulls.clone(), ..with_paths(Format::JSON, &paths[..=NAMES.len()]) };
        let mut decoders = [&few, &Layout { nulls, ..with_paths(Format::JSON, &paths) }].map(MessageDecoder::new);
        for seed in seeds(3000) {
            let random = &mut Rng::with_seed(seed);
            let mut text = (object(random, 0).to_string() + &" ".repeat(pick(random, &[0, 60]))).into_bytes();
            if random.u8(..4) == 0 {
                damage(random, &mut text, b"{}[]\",:\\.ab\xff");
            }
            let [dense, sparse] = decoders.each_mut().map(|it| it.decode(&text, |row| Some(fields(row.ok()?, &few))));
            assert_eq!(dense, sparse, "{}", String::from_utf8_lossy(&text));
            if let Some(found) = sparse {
                let first = [2, 3, 0].map(|slot| &found[slot]).into_iter().find(|field| field.has);
                assert_eq!(&found[NAMES.len()], first.unwrap_or(&found[0]));
            }
        }
    }
}

#[test]
fn a_row_gives_all_its_values_and_a_table_may_lack_a_field_with_paths() {
    let json = r#"{"n":"a\\b", "x" : [1.5 ,null,{"k":true}],"y":"c:d"}"#;
    for (format, text) in [(Format::JSON, json), (Format::CSV, "n;x;k;y\na\\b;1.5;true;\"c:d\"")] {
        let (file, mut rows) = (file_of(format!("{text}\n")), 0);
        let mut reader = FileReader::open(file.path(), &with_paths(format, &[&["m", "n"], &["z"]]), false).unwrap();
        reader.next_chunk(1 << 16).unwrap().unwrap().decode(|_, row| {
            let (row, mut values) = (row.unwrap(), Vec::new());
            row.each_value(&mut |value| values.push(value.to_owned()));
            assert_eq!(values, [r"a\b", "1.5", "true", "c:d"]);
            assert_eq!((row.text(0), row.has(1)), (Some(r"a\b"), false));
            rows += 1;
        });
        assert_eq!(rows, 1);
    }
}

#[test]
fn strings_in_arrays_in_strings_cannot_exhaust_the_stack() {
    let wrap = |text: String, _| {
        let escaped = text.replace('\\', "\\u005c").replace('"', "\\u0022");
        format!("{}\"{escaped}\"{}", "[".repeat(100), "]".repeat(100))
    };
    let record = format!("{{\"a\":{}}}", (0..200).fold("{\"b\":1}".to_owned(), wrap));
    let mut decoder = MessageDecoder::new(&layout(Format::JSON, &["a.b"]));
    assert!(decoder.decode(record.as_bytes(), |row| !row.unwrap().has(0)));
}

#[test]
fn a_bad_byte_costs_a_record_only_where_it_is_used() {
    let mut decoder = MessageDecoder::new(&layout(Format::JSON, &["a", "b.c"]));
    let mut read = |record: &[u8]| decoder.decode(record, |row| row.ok()?.text(0).map(str::to_owned));
    assert_eq!(read(b"{\"x\":\"caf\xe9\",\"\xff\":\"\t\0\",\"a\":\"\xef\xbf\xbd\"}").unwrap(), "\u{fffd}");
    assert_eq!(read(b"{\"a\":1,\"b\":[{\"c\":1,\"d\":\"\xc3\"}]}").unwrap(), "1");
    for record in
        [&b"{\"a\":\"caf\xe9\"}"[..], b"{\"a\":1,\"b\":[{\"c\":1},{\"c\":\"\xe9\"}]}", b"{\"a\":1,\xe9\"x\":1}"]
    {
        assert_eq!(read(record), None);
    }
}

#[test]
fn a_whole_number_is_one_key_however_it_is_written() {
    let mut decoder = MessageDecoder::new(&layout(Format::JSON, &["a"]));
    let mut key = |value: &str| {
        let record = format!("{{\"a\":{value}}}");
        decoder.decode(record.as_bytes(), |row| row.unwrap().key(0, &mut String::new()).map(<[u8]>::to_vec)).unwrap()
    };
    for value in ["170", "170.0", "170.000", "1.7e2", "1.7E+2", "1700e-1", "0.017e4", "[170.0]", "\"170\""] {
        assert_eq!(key(value), b"170", "{value}");
    }
    for value in ["1.50", "-10", "true", "1e-1", "1e999", "1e99999999999", "12345678901234567890123"] {
        assert_eq!(key(value), value.as_bytes());
    }
    assert_eq!([key("\"17.0\""), key("-0.0"), key("-9007199254740993.0")], [&b"17.0"[..], b"0", b"-9007199254740993"]);
    assert_eq!([whole_number(""), whole_number("-.e1")], [None, None]);
}
