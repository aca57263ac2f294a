//! Logs whose records are lines: syslog, container logs, and text with a pattern.

use std::io::Write;

use corrflow_connectors::{Encoding, FileReader, Format, Layout, MessageDecoder, Pattern};
use fastrand::Rng;

use crate::files::gzip;
use crate::support::{Record, brief, damage, drain, fields, file_of, layout, pick, read, seeds};

const SYSLOG: [(&str, &str); 20] = [
    ("Mar  2 10:00:00 gate sshd[410]: Failed: root", "Mar  2 10:00:00|gate|sshd|410|-|Failed: root"),
    ("<38>Feb 29 10:00:00 gate su: -bash", "Feb 29 10:00:00|gate|su|-|info|-bash"),
    ("Mar 02 10:00:00.125 gate kernel: [ 1.5] up", "Mar 02 10:00:00.125|gate|kernel|-|-|[ 1.5] up"),
    ("2026-03-02T10:00:00.5+01:00 gate a(b)[7]: x", "2026-03-02T10:00:00.5+01:00|gate|a(b)|7|-|x"),
    ("2026-03-02T10:00:00+0100 fe80::1 a/b[7]:x", "2026-03-02T10:00:00+0100|fe80::1|a/b|7|-|x"),
    ("2026-03-02 10:00:00 gate a: x", "2026-03-02 10:00:00|gate|a|-|-|x"),
    ("\0\0Mar  2 10:00:00 gate a:", "Mar  2 10:00:00|gate|a|-|-|-"),
    ("Mar  2 10:00:00 sshd[410]: no host", "Mar  2 10:00:00|-|sshd|410|-|no host"),
    ("Mar  2 10:00:00 sshd: no host", "Mar  2 10:00:00|-|sshd|-|-|no host"),
    ("Mar  2 10:00:00 gate last message repeated", "Mar  2 10:00:00|gate|-|-|-|last message repeated"),
    ("Mar  2 10:00:00 gate -- MARK --", "Mar  2 10:00:00|gate|-|-|-|-- MARK --"),
    ("Mar  2 10:00:00 gate CEF:0|a b", "Mar  2 10:00:00|gate|-|-|-|CEF:0|a b"),
    ("<14>Mar  2 10:00:00 CEF:0|a b", "Mar  2 10:00:00|-|-|-|info|CEF:0|a b"),
    ("<166>Mar 02 2026 10:00:00: %ASA-6-1: Built", "Mar 02 2026 10:00:00|-|%ASA-6-1|-|info|Built"),
    ("<189>41: *Mar  2 10:00:00.125: %SYS-5-X: up", "Mar  2 10:00:00.125|-|%SYS-5-X|-|notice|up"),
    ("<189>date=2026-03-02 user=ann", "-|-|-|-|notice|date=2026-03-02 user=ann"),
    ("<34>1 2026-03-02T10:00:00Z gate su 7 ID4 - \u{feff}no", "2026-03-02T10:00:00Z|gate|su|7|crit|no"),
    ("61 <34>1 - - - - - [a b=\"c\"]", "-|-|-|-|crit|-"),
    ("\tat Main.run(Main.java:3)", "!"),
    ("2026-03-02 10:00:00,ann,5", "!"),
];
const SYSLOG_FIELDS: [&str; 6] = ["time", "host", "app", "pid", "severity", "message"];
const WHOLE: usize = 1 << 20;

fn cri() -> Layout {
    layout(Format::CRI, &["time", "stream", "message"])
}

fn message(bytes: &[u8], layout: &Layout) -> String {
    let fields = MessageDecoder::new(layout).decode(bytes, |row| row.map(|row| fields(row, layout)));
    brief(&[Record { raw: Vec::new(), position_after: 0, fields: fields.map_err(|flaw| flaw.to_string()) }]).concat()
}

#[test]
fn syslog_is_read_as_its_writers_write_it_from_files_and_messages() {
    let layout = layout(Format::SYSLOG, &SYSLOG_FIELDS);
    for (line, expected) in SYSLOG {
        assert_eq!(read(format!("\r\n{line}\r\n\0\0\n"), &layout).unwrap().0, [expected], "{line}");
        assert_eq!(message(format!("{line}\n").as_bytes(), &layout), expected, "{line}");
    }
}

#[test]
fn json_with_no_tag_before_it_is_all_message() {
    let layout = layout(Format::SYSLOG, &["host", "app", "message.user"]);
    let file = file_of("Mar  2 10:00:00 h8 {\"user\":\"ann\"}\n<14>Mar  2 10:00:00 {\"user\": \"ann\"}\n");
    let records = drain(&mut FileReader::open(file.path(), &layout, false).unwrap(), &layout, 64).unwrap();
    assert_eq!(crate::support::brief(&records), ["h8|-|ann", "-|-|ann"]);
}

#[test]
fn structured_data_and_json_in_a_message_have_paths() {
    let names = ["structured_data.auth@1.2.user", "structured_data.origin.ip", "message.a", "facility", "msgid"];
    let line = r#"<86>1 - h a - M [auth@1.2 user="a\"\]b"][origin ip="1" ip="2"] {"a":7}"#;
    let (layout, file) = (layout(Format::SYSLOG, &names), file_of(line));
    let records = drain(&mut FileReader::open(file.path(), &layout, false).unwrap(), &layout, 1).unwrap();
    let json: Vec<_> = records[0].fields.iter().flatten().map(|field| field.json.as_str()).collect();
    assert_eq!(json, [r#""a\"]b""#, r#"["1","2"]"#, "7", "\"authpriv\"", "\"M\""]);
}

#[test]
fn a_bad_byte_costs_a_line_only_where_it_could_join_two_keys() {
    let (text, layout) =
        (b"Mar  2 10:00:00 a b: Zo\xeb\nMar  2 10:00:00 Zo\xeb b: c\n", layout(Format::SYSLOG, &["host", "message"]));
    let (rows, notes) = read(text, &layout).unwrap();
    assert_eq!(rows, ["a|Zo\u{fffd}", "!"]);
    assert!(notes[0].contains("`encoding`"), "{notes:?}");
    let layout = Layout { encoding: Encoding::for_label(b"latin1").unwrap(), ..layout };
    assert_eq!(read(text, &layout).unwrap(), (vec!["a|Zoë".to_owned(), "Zoë|c".to_owned()], vec![]));
}

#[test]
fn a_pattern_gives_its_named_groups() {
    let pattern = Pattern::new(r"^(?<who>\S+) (\d+)(?: (?<note>.*))?$").ok();
    let layout = Layout { pattern, ..layout(Format::TEXT, &["who", "note"]) };
    assert_eq!(read("ann 1 a\t\"b\"\r\nNA 2\n\n{}\n", &layout).unwrap().0, ["ann|a\t\"b\"", "-|-", "!"]);
    assert!(Pattern::new("(a)").unwrap_err().contains("names no group"));
    assert!(Pattern::new("(?<a>").unwrap_err().contains("unclosed group"));
    assert!(Pattern::new(r"(?<a>\w{1000}){1000}").unwrap_err().contains("too large"));
}

#[test]
fn the_parts_of_a_containers_line_are_one_record() {
    let text = b"1 stdout P a\xc3\n2 stderr P b\rc \n3 stdout P \xa9\nnoise\n4 stdout F:x\r\n5 stderr F d\n6 stderr P e\n7 stdout F \n";
    let expected = ["!", "4|stdout|aé", "5|stderr|b\rc d", "7|stdout|-", "6|stderr|e"];
    assert_eq!(read(text, &cri()).unwrap(), (expected.map(str::to_owned).into(), vec![]));
    let short = Layout { max_record_bytes: 30, ..cri() };
    let text = format!(
        "{}2 stdout F a\n3 stderr P {}\n4 stderr F b\n5 stderr F c",
        "1 stdout P a\n".repeat(9),
        "b".repeat(40)
    );
    assert_eq!(read(text, &short).unwrap().0, ["!", "!", "5|stderr|c"]);
    assert_eq!(message(b"1 stdout P a\n2 stdout F b\n", &cri()), "2|stdout|ab");
    assert_eq!(message(b"1 stdout P a\n2 stderr F b\n", &cri()), "!");
}

/// Lines of both streams, and the records that joining them in the plainest way gives.
fn container_log(random: &mut Rng) -> (Vec<u8>, Vec<String>) {
    let (mut text, mut records, mut open) = (String::new(), Vec::new(), [None, None]);
    for time in 0..random.usize(..14) {
        let (stream, tag, content) =
            (random.usize(..2), pick(random, &["P", "F"]), pick(random, &["a", "é b ", "{\"c"]));
        let name = ["stdout", "stderr"][stream];
        text += &format!("{time} {name} {tag} {content}\n");
        let whole = open[stream].take().map_or(String::new(), |(whole, _)| whole) + content;
        let record = format!("{time}|{name}|{whole}");
        if tag == "F" { records.push(record) } else { open[stream] = Some((whole, record)) }
    }
    records.extend(open.into_iter().flatten().map(|(_, record)| record));
    text.truncate(text.len().saturating_sub(random.usize(..2)));
    (text.into_bytes(), records)
}

#[test]
fn container_logs_give_the_same_records_however_they_are_read() {
    for seed in seeds(600) {
        let random = &mut Rng::with_seed(seed);
        let ((mut text, expected), mut layout) = (container_log(random), cri());
        let is_sound = random.bool();
        if !is_sound {
            damage(random, &mut text, b" \n\rPF\xff\0");
            layout.max_record_bytes = pick(random, &[0, 14, 30, WHOLE]);
        }
        let file = file_of(if seed % 5 == 0 { gzip(&text) } else { text.clone() });
        let mut reader = FileReader::open(file.path(), &layout, false).unwrap();
        let all = drain(&mut reader, &layout, WHOLE).unwrap();
        assert!(!is_sound || brief(&all) == expected, "seed {seed}");
        for (done, position) in std::iter::once(0).chain(all.iter().map(|record| record.position_after)).enumerate() {
            reader.seek(position).unwrap();
            assert_eq!(drain(&mut reader, &layout, random.usize(..60)).unwrap(), all[done..], "seed {seed}");
        }
        if !is_sound {
            continue;
        }
        let (mut file, mut records) = (file_of(""), Vec::new());
        let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
        for piece in text.chunks(random.usize(1..30)) {
            file.write_all(piece).unwrap();
            records.extend(drain(&mut reader, &layout, random.usize(..60)).unwrap());
        }
        reader.end_at(reader.unfinished());
        records.extend(drain(&mut reader, &layout, random.usize(..60)).unwrap());
        assert_eq!((&records, reader.unfinished()), (&all, None), "seed {seed}");
        // As a recovery reads: from one position up to another.
        for (index, pair) in all.windows(2).enumerate() {
            reader.seek(pair[0].position_after).unwrap();
            reader.end_at(Some(pair[1].position_after));
            assert_eq!(drain(&mut reader, &layout, 40).unwrap(), all[index + 1..index + 2], "seed {seed}");
        }
    }
}

#[test]
fn a_damaged_syslog_line_is_a_record_or_is_no_syslog() {
    let layout = layout(Format::SYSLOG, &["structured_data"]);
    let mut decoder = MessageDecoder::new(&layout);
    for seed in seeds(5000) {
        let random = &mut Rng::with_seed(seed);
        let mut line = pick(random, &SYSLOG).0.as_bytes().to_vec();
        damage(random, &mut line, b" :[]<>-\"\\=19\xc3\xa9\0");
        let flaw = decoder.decode(&line, |row| row.err().map(|flaw| flaw.to_string()));
        assert!(flaw.is_none_or(|flaw| flaw.contains("syslog") || flaw.contains("UTF-8")), "seed {seed}");
    }
}
