//! Debezium's changes, on invented records in the shapes that its connectors write.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use corrflow_connectors::{Change, Format, Layout, MessageDecoder, RecordKey, TimeParser};
use fastrand::Rng;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::support::{damage, fields, layout, pick, read, seeds};

fn change(op: &str, before: Value, after: Value) -> Value {
    json!({"before": before, "after": after, "source": {"ts_ms": 5, "snapshot": "false"}, "op": op, "ts_ms": 9})
}

fn wrapped(payload: Value, column: Value) -> Value {
    let row = |part| json!({"type": "struct", "fields": [column], "field": part});
    json!({"schema": {"type": "struct", "fields": [row("before"), row("after")]}, "payload": payload})
}

fn decimal(scale: i32) -> Value {
    let name = "org.apache.kafka.connect.data.Decimal";
    json!({"type": "bytes", "name": name, "parameters": {"scale": scale.to_string()}, "field": "a"})
}

/// The kind of change, and the fields as JSON.
fn decode(layout: &Layout, record: impl ToString) -> Result<(Change, String), String> {
    MessageDecoder::new(layout).decode(record.to_string().as_bytes(), |row| {
        let row = row.map_err(|malformed| malformed.to_string())?;
        let written: Vec<_> = fields(row, layout).into_iter().map(|field| field.json).collect();
        Ok((row.change().unwrap(), written.join("|")))
    })
}

#[test]
fn a_change_reads_as_its_row_with_or_without_the_wrapper() {
    let layout = layout(Format::DEBEZIUM, &["id", "geo.city", "row.op", "op", "ts_ms", "source.ts_ms", "before.id"]);
    let (old, new) = (json!({"id": 1, "geo.city": "A"}), json!({"id": 2, "geo": {"city": "\"B"}, "op": "x"}));
    for (record, kind, expected) in [
        (change("c", Value::Null, new.clone()), Change::Create, r#"2|"\"B"|"x"|"c"|9|5|"#),
        (change("u", old.clone(), json!({"id": 2})), Change::Update, r#"2|||"u"|9|5|1"#),
        (change("d", old, Value::Null), Change::Delete, r#"1|"A"||"d"|9|5|1"#),
        (change("r", Value::Null, new), Change::Snapshot, r#"2|"\"B"|"x"|"r"|9|5|"#),
        (json!({"source": {"ts_ms": 5}, "op": "t", "ts_ms": 9}), Change::Truncate, r#"|||"t"|9|5|"#),
        (json!({"op": "m", "ts_ms": 9, "message": {"content": "eA=="}}), Change::Message, r#"|||"m"|9||"#),
        (Value::Null, Change::Tombstone, "||||||"),
    ] {
        assert_eq!(decode(&layout, &record), Ok((kind, expected.to_owned())));
        assert_eq!(decode(&layout, wrapped(record, decimal(2))), Ok((kind, expected.to_owned())));
    }
    assert_eq!(decode(&layout, "").unwrap().0, Change::Tombstone);
}

#[test]
fn files_hold_changes_and_tombstones_in_any_shape() {
    let create = change("c", Value::Null, json!({"id": 1}));
    let records = [create.clone(), Value::Null, json!({"schema": null, "payload": null}), json!({"id": 1}), create];
    let lines = records.each_ref().map(Value::to_string).join("\r\n");
    let pretty = records.each_ref().map(|record| format!("{record:#}")).join("\n");
    for text in [lines, pretty, format!("{:#}", json!(records))] {
        assert_eq!(read(&text, &layout(Format::DEBEZIUM, &["id"])).unwrap().0, ["1", "-", "-", "!", "1"], "{text}");
    }
}

#[test]
fn a_snapshot_row_at_time_zero_reads_when_it_was_taken() {
    let time = Some((0, TimeParser::new("unix_us", TimeZone::UTC).unwrap()));
    let layout = Layout { time, ..layout(Format::DEBEZIUM, &["at", "n", "source.ts_ms"]) };
    let record = |op, snapshot: Value| json!({"after": {"at": 0, "n": 0}, "source": {"ts_ms": 0, "snapshot": snapshot}, "op": op, "ts_ms": 9});
    for (op, snapshot) in [("r", json!("last")), ("c", json!("true")), ("c", json!(true))] {
        assert_eq!(decode(&layout, record(op, snapshot)), Ok((Change::Snapshot, "9000|0|9".to_owned())));
    }
    assert_eq!(decode(&layout, record("c", json!(false))), Ok((Change::Create, "0|0|0".to_owned())));
}

#[test]
fn decimals_are_numbers_where_the_schema_says_so() {
    let layout = layout(Format::DEBEZIUM, &["a"]);
    let read = |value, column| {
        decode(&layout, wrapped(change("c", Value::Null, json!({"a": value})), column)).map(|(_, written)| written)
    };
    let variable = json!({"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "field": "a"});
    for (value, column, expected) in [
        (json!("MDk="), decimal(2), "123.45"),
        (json!("+w=="), decimal(3), "-0.005"),
        (json!("AIA="), decimal(-2), "12800"),
        (json!("AA=="), decimal(-2), "0"),
        (json!(1.5), decimal(2), "1.5"),
        (Value::Null, decimal(2), ""),
        (json!({"scale": 1, "value": "MDk="}), variable, "1234.5"),
        (json!("MDk="), json!({"type": "bytes", "field": "a"}), "\"MDk=\""),
    ] {
        assert_eq!(read(value, column).as_deref(), Ok(expected));
    }
    for (value, scale) in [("12.5".to_owned(), 2), ("AQ==".to_owned(), i32::MIN), ("AQEB".repeat(400), 0)] {
        assert!(read(json!(value), decimal(scale)).unwrap_err().starts_with("a decimal is too large or not"));
    }
    for mut random in seeds(300).map(Rng::with_seed) {
        let (integer, scale) = (random.i128(..) >> random.u32(..128), random.i32(0..45));
        let written = read(json!(BASE64_STANDARD.encode(integer.to_be_bytes())), decimal(scale)).unwrap();
        assert_eq!(written.replace('.', "").parse(), Ok(integer));
        assert_eq!(written.split_once('.').map_or(0, |(_, fraction)| fraction.len()), scale as usize);
    }
}

#[test]
fn the_placeholder_of_an_unchanged_column_is_null_in_every_type() {
    const TEXT: &str = "__debezium_unavailable_value";
    let layout = layout(Format::DEBEZIUM, &["a", "before.a"]);
    let read = |value: Value| decode(&layout, change("u", json!({"a": value}), json!({"a": value}))).unwrap().1;
    let (bytes, map) = (BASE64_STANDARD.encode(TEXT), json!({ TEXT: TEXT }));
    for value in [json!(TEXT), json!(bytes), json!([TEXT]), json!(TEXT.as_bytes()), json!(map.to_string()), map] {
        assert_eq!(read(value), "|");
    }
    for value in [json!(format!("{TEXT}!")), json!([TEXT, TEXT]), json!([]), json!("{")] {
        assert_eq!(read(value.clone()), format!("{value}|{value}"));
    }
}

#[test]
fn a_record_key_reads_as_its_columns() {
    let read = |key: &str| RecordKey::read(key.as_bytes()).map(|key| key.values().collect::<Vec<_>>().join(" "));
    let wrapped = json!({"schema": {"fields": [decimal(2)]}, "payload": {"a": "MDk=", "b": "x"}}).to_string();
    for (key, expected) in [
        (r#"{"id": 7, "region": "eu"}"#, Some("7 eu")),
        (&wrapped, Some("123.45 x")),
        (r#"{"schema": {"type": "string"}, "payload": "A"}"#, Some("A")),
        ("\"A\"", Some("A")),
        ("A", Some("A")),
        ("123456789012345678901234567890", Some("123456789012345678901234567890")),
        (r#"{"schema": null, "payload": null}"#, None),
        (r#"{"id": null}"#, None),
        ("", None),
    ] {
        assert_eq!(read(key).as_deref(), expected, "{key}");
    }
}

#[test]
fn what_is_no_change_is_explained() {
    let layout = layout(Format::DEBEZIUM, &["id"]);
    for record in [json!({"id": 1}), json!({"payload": {"ts_ms": 1}}), change("x", Value::Null, json!({}))] {
        assert!(decode(&layout, record).unwrap_err().starts_with("not a Debezium change"));
    }
    assert!(decode(&layout, change("c", Value::Null, json!("{\"id\": 1}"))).unwrap_err().contains("MongoDB"));
}

/// One decoder takes all records, so that anything left over from one would show in the next.
#[test]
fn damaged_changes_read_as_serde_json_reads_them_or_are_malformed() {
    let layout = layout(Format::DEBEZIUM, &["id", "a"]);
    let (mut decoder, mut rows) = (MessageDecoder::new(&layout), 0);
    for mut random in seeds(3000).map(Rng::with_seed) {
        let mut row = || json!({"id": format!("é\n{}", random.u8(..)), "a": "MDk="});
        let (before, after) = (row(), row());
        let mut record = change(pick(&mut random, &["c", "u", "d", "r", "t"]), before, after);
        if random.bool() {
            record = wrapped(record, decimal(random.i32(-3..4)));
        }
        let mut bytes = record.to_string().into_bytes();
        damage(&mut random, &mut bytes, b"{}[]\",:\\dnu0 \xff");
        let read = |decoder: &mut MessageDecoder| decoder.decode(&bytes, |row| row.map(|row| fields(row, &layout)));
        let decoded = read(&mut decoder);
        assert_eq!(decoded, read(&mut MessageDecoder::new(&layout)));
        if let (Ok(fields), Ok(record)) = (decoded, serde_json::from_slice::<Value>(&bytes)) {
            let change = if record.get("op").is_some() { &record } else { &record["payload"] };
            let row = &change[if change["op"] == "d" { "before" } else { "after" }];
            assert_eq!(fields[0].text.as_deref(), row["id"].as_str(), "{record}");
            rows += 1;
        }
    }
    assert!(rows > 300, "{rows}");
}
