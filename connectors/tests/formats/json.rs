//! The JSON scanner against `serde_json`, on seeded records that are sound or slightly damaged.

use std::collections::HashMap;

use corrflow_connectors::{FileReader, Format, MessageDecoder, mended_json, write_json_string};
use fastrand::Rng;
use serde_json::value::RawValue;

use crate::support::{Field, damage, drain, fields, file_of, layout, pick, seeds};

const NAMES: [&str; 8] = ["a", "b", "a.b", "a.b.c", "b.é", "", "a", "a_key_too_long_to_be_guessed_ahead"];

pub fn object(random: &mut Rng, depth: usize, spaces: &[&str]) -> String {
    let keys = ["a", "a", "b", "b", "c", "a.b", "é", "\\u0061", "\\u00e9", "", "x\\\"", NAMES[7]];
    let members: Vec<_> = (0..random.usize(..5))
        .map(|_| {
            let [before, colon, value_gap, after] = [(); 4].map(|()| pick(random, spaces));
            format!("{before}\"{}\"{colon}:{value_gap}{}{after}", pick(random, &keys), value(random, depth, spaces))
        })
        .collect();
    format!("{{{}{}}}", members.join(","), pick(random, spaces))
}

fn value(random: &mut Rng, depth: usize, spaces: &[&str]) -> String {
    let literals = [
        "0",
        "-0",
        "7",
        "-12.50",
        "1e999",
        "2E-3",
        "0.1e+2",
        "123456789012345678901234567890",
        "true",
        "false",
        "null",
    ];
    let pieces = [
        "x",
        "some words",
        "é名😀",
        "\\n\\t\\b\\f\\r\\/",
        "\\\\",
        "\\\"",
        "\\u0000",
        "\\ud83d\\ude00",
        "{[,]}",
        "!#\u{7f}",
    ];
    match random.usize(..if depth < 3 { 7 } else { 4 }) {
        0 | 1 => pick(random, &literals).to_owned(),
        2 | 3 => format!("\"{}\"", (0..random.usize(..4)).map(|_| pick(random, &pieces)).collect::<String>()),
        4 | 5 => object(random, depth + 1, spaces),
        _ => {
            let items: Vec<_> =
                (0..random.usize(..3)).map(|_| value(random, depth + 1, spaces) + pick(random, spaces)).collect();
            format!("[{}{}]", pick(random, spaces), items.join(","))
        }
    }
}

fn record(random: &mut Rng, spaces: &[&str]) -> Vec<u8> {
    let mut bytes = object(random, 0, spaces).into_bytes();
    if random.bool() {
        damage(random, &mut bytes, b"{}[]\",:\\ \t019-+.eEutn/\0\x1f\xc3\xff");
    }
    bytes
}

fn members(text: &str) -> Option<HashMap<String, &RawValue>> {
    serde_json::from_str(text).ok()
}

/// Checks what was decoded, and tells whether the record is sound.
fn check(record: &[u8], decoded: Option<Vec<Field>>) -> bool {
    let shown = String::from_utf8_lossy(record);
    // Whether a bad byte matters depends on the field that it is in.
    let mended = mended_json(record);
    if mended.as_bytes() != record {
        assert!(decoded.is_none() || serde_json::from_str::<&RawValue>(&mended).is_ok(), "{shown}");
        return false;
    }
    let text = str::from_utf8(record).ok();
    let text = text.filter(|text| serde_json::from_str::<&RawValue>(text).is_ok_and(|raw| raw.get().starts_with('{')));
    assert_eq!(decoded.is_some(), text.is_some(), "{shown}");
    let (Some(text), Some(decoded)) = (text, decoded) else { return false };
    // `serde_json` cannot give the text of half a surrogate pair.
    if text.replace("\\\\", "_").replace("\\ud83d\\ude00", "").contains("\\ud") {
        return true;
    }
    for (name, field) in NAMES.iter().zip(decoded) {
        let step = |text, key: &str| Some(members(text)?.get(key)?.get());
        let raw = step(text, name).or_else(|| name.split('.').try_fold(text, step));
        // Arrays, and dotted keys inside objects, have a twin of their own.
        if raw.map_or(field.has && name.contains('.'), |raw| raw.starts_with('[')) {
            continue;
        }
        let string = raw.and_then(|raw| serde_json::from_str::<String>(raw).ok());
        let literal = raw.filter(|raw| !raw.starts_with(['"', '{', '[', 'n'])).map(str::to_owned);
        assert_eq!(field.has, raw.is_some(), "{name} of {shown}");
        assert_eq!(field.text, string.clone().or(literal).filter(|text| !text.is_empty()), "{name} of {shown}");
        match string {
            Some(string) => assert_eq!(serde_json::from_str::<String>(&field.json).unwrap(), string),
            None => assert_eq!(field.json, raw.filter(|&raw| raw != "null").map_or(String::new(), compact)),
        }
    }
    true
}

fn compact(raw: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let is_kept = |&c: &char| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    };
    raw.chars().filter(is_kept).collect()
}

#[test]
fn messages_decode_as_with_serde_json() {
    let layout = layout(Format::JSON, &NAMES);
    let mut decoder = MessageDecoder::new(&layout);
    let mut sound = 0;
    for seed in seeds(10_000) {
        let record = record(&mut Rng::with_seed(seed), &["", "", "", " ", "\n", "\r\n\t"]);
        sound += u64::from(check(&record, decoder.decode(&record, |row| row.ok().map(|row| fields(row, &layout)))));
    }
    assert!((seeds(5000).end..seeds(8000).end).contains(&sound), "{sound} records were sound");
}

/// Lines are near copies of each other, so that keys are guessed, rightly and wrongly.
#[test]
fn lines_decode_as_with_serde_json() {
    let layout = layout(Format::JSON, &NAMES);
    for seed in seeds(500) {
        let random = &mut Rng::with_seed(seed);
        let mut lines = vec![b"{}".to_vec()];
        for _ in 0..4 {
            let original = object(random, 0, &["", "", "", "", " "]).into_bytes();
            for _ in 0..5 {
                let mut line = original.clone();
                if random.bool() {
                    damage(random, &mut line, b"{}[]\",:\\ ab0.");
                }
                lines.push(line);
            }
        }
        let mut reader = FileReader::open(file_of(lines.join(&b'\n')).path(), &layout, false).unwrap();
        let records = drain(&mut reader, &layout, 1 << 16).unwrap();
        let sound = |line: &&Vec<u8>| str::from_utf8(line).is_ok_and(|line| members(line).is_some());
        assert!(lines.iter().filter(sound).all(|line| records.iter().any(|record| record.raw == *line)));
        for record in records {
            check(&record.raw, record.fields.ok());
        }
    }
}

/// Values are searched sixteen bytes at a time, so these end on either side of that, and each byte is spoilt in turn.
#[test]
fn each_flaw_in_an_expected_member_is_found() {
    let layout = layout(Format::JSON, &NAMES);
    let (mut decoder, digits) = (MessageDecoder::new(&layout), "1234567890".repeat(2));
    let numbers = (13..=18).flat_map(|len| [digits[..len].to_owned(), format!("{}.5", &digits[..len - 2])]);
    for value in numbers.chain((14..=18).map(|len| format!("\"{}\"", &digits[..len]))) {
        let sound = format!(r#"{{"a":{value},"b":0.5,"c":"{}"}}"#, "x".repeat(60)).into_bytes();
        for (at, byte) in (0..value.len() + 15).flat_map(|at| b"0.e,}{\"\\ \x01".map(|byte| (at, byte))) {
            let mut spoilt = sound.clone();
            spoilt[at] = byte;
            for record in [&sound, &spoilt] {
                check(record, decoder.decode(record, |row| row.ok().map(|row| fields(row, &layout))));
            }
        }
    }
}

fn decode(record: &str) -> Result<Field, String> {
    let layout = layout(Format::JSON, &["a"]);
    MessageDecoder::new(&layout)
        .decode(record.as_bytes(), |row| row.map(|row| fields(row, &layout).remove(0)).map_err(|flaw| flaw.to_string()))
}

#[test]
fn what_python_writes_beyond_json_is_read() {
    assert_eq!(decode(r#"{"a":NaN}"#), Ok(Field { text: None, json: String::new(), has: true }));
    assert_eq!(decode(r#"{"a":[-Infinity, "NaN", -1]}"#).unwrap().json, r#"[null,"NaN",-1]"#);
    assert_eq!(decode(r#"{"a":"\ud83dx"}"#).unwrap().text.unwrap(), "\u{fffd}x");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| format!("{}1{}", "{\"b\":".repeat(depth), "}".repeat(depth));
    assert!(decode(&nested(128)).is_ok());
    assert!(decode(&nested(129)).unwrap_err().starts_with("nested more than 128 levels"));
    assert!(decode(&format!("{{\"b\":{}", "[".repeat(500_000))).unwrap_err().starts_with("nested more than"));
}

#[test]
fn messages_say_what_is_wrong_and_where() {
    for (record, start) in [
        ("[1]", "not a JSON object"),
        (r#"{"a":1,}"#, "not valid JSON: expected a key in double quotes at byte 8;"),
        (r#"{"a":"x"#, "not valid JSON: it breaks off after 7 bytes;"),
        ("{} {}", "not valid JSON: expected the end of the record at byte 4;"),
    ] {
        let message = decode(record).unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn written_strings_read_back() {
    for seed in seeds(2000) {
        let random = &mut Rng::with_seed(seed);
        let text: String = (0..random.usize(..24)).map(|_| random.char('\0'..'\u{a0}')).collect();
        let mut out = Vec::new();
        write_json_string(&text, &mut out);
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text);
    }
}
