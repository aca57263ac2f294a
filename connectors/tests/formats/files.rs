//! Files as people bring them: each gives the clean file's records, or a message that names the cause.

use std::io::Write;
use std::path::Path;

use corrflow_connectors::{Encoding, FileError, FileReader, Format};
use flate2::write::GzEncoder;

use crate::support::{brief, drain, file_of, layout, read};

const TABLE: &str = "id,full_name,amount\n1,Zoë,12.5\n2,Al,7\n";
const LINES: &str = "{\"id\":1,\"full_name\":\"Zoë\",\"amount\":12.5}\n{\"id\":2,\"full_name\":\"Al\",\"amount\":7}\n";
const FIELDS: [&str; 3] = ["id", "full_name", "amount"];
const CLEAN: [&str; 2] = ["1|Zoë|12.5", "2|Al|7"];

fn rows(format: Format, bytes: impl AsRef<[u8]>) -> Vec<String> {
    read(bytes, &layout(format, &FIELDS)).unwrap().0
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_format_follows_the_extension() {
    for (name, format) in
        [("a.csv", Format::CSV), ("a.TSV", Format::CSV), ("a.csv.gz", Format::CSV), ("csv", Format::JSON)]
    {
        assert_eq!(Format::of_path(Path::new(name)), format, "{name}");
    }
}

#[test]
fn encodings_line_ends_and_compression_change_nothing() {
    for (format, text) in [(Format::CSV, TABLE), (Format::JSON, LINES)] {
        let (marked, (front, back)) = (format!("\u{feff}{text}"), text.as_bytes().split_at(25));
        let variants = [
            text.into(),
            marked.clone().into(),
            text.trim_end().into(),
            text.replace('\n', "\r\n").into(),
            text.replace('\n', "\r").into(),
            format!("\n{}", text.replace('\n', "\n \t\n\n")).into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            gzip(&utf16(&marked, u16::to_le_bytes)),
            [gzip(front), gzip(back)].concat(),
            [b"\x50\x2a\x4d\x18\x02\0\0\0ab".to_vec(), zstd(front), zstd(back)].concat(),
        ];
        for (index, bytes) in variants.iter().enumerate() {
            assert_eq!(rows(format, bytes), CLEAN, "{format:?}, variant {index}");
        }
    }
}

#[test]
fn tables_read_alike_however_they_were_saved() {
    let variants = [
        TABLE.replace(',', ";"),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', "|"),
        TABLE.replace(',', ", ").replace("Al", "\"Al\""),
        TABLE.replace(',', ";").replace('.', ","),
        TABLE.replace('\n', ",\n,,,\n"),
        TABLE.replace("id,full_name,amount", " ID ,Full Name,\"Amount\""),
        format!("Payments, March\n\nExported:,today,,\n{TABLE}"),
        format!("sep=;\n{}", TABLE.replace(',', ";")),
    ];
    for text in variants {
        assert_eq!(rows(Format::CSV, &text), CLEAN, "{text}");
    }
}

#[test]
fn cells_follow_the_contract() {
    let layout = layout(Format::CSV, &["a", "b", "a"]);
    let file = file_of("a,b\n\"x\r\n\"\"y\"\"\", z\nNA,\n1\n1,2,3\n");
    let records = drain(&mut FileReader::open(file.path(), &layout, false).unwrap(), &layout, 1).unwrap();
    assert_eq!(brief(&records), ["x\r\n\"y\"| z|x\r\n\"y\"", "-|-|-", "1|-|1", "!"]);
    let evidence = |at: usize| records[at].fields.iter().flatten().map(|field| &field.json[..]).collect::<Vec<_>>();
    assert_eq!(evidence(1), ["", "\"\"", ""]);
    assert_eq!(evidence(2), ["\"1\"", "", "\"1\""]);
    assert!(records[3].fields.as_ref().unwrap_err().starts_with("the row has 3 cells and the header 2"));
}

#[test]
fn an_unclosed_quote_costs_only_its_own_line() {
    let text = "id,full_name,amount\n1,\"Zoë,1\n2,Al,2\n3,\"Bo\",3\n4,5\" nail,4\n5,\"Cy,5\n6,Di,6\n";
    assert_eq!(rows(Format::CSV, text), ["!", "2|Al|2", "3|Bo|3", "4|5\" nail|4", "!", "6|Di|6"]);
}

#[test]
fn missing_columns_are_named_beside_the_likeliest_header() {
    let error = read("Report\nid;name;Amount;AMOUNT\n1;a;2;3\n", &layout(Format::CSV, &FIELDS)).unwrap_err();
    let FileError::MissingColumns { missing, header, .. } = error else { panic!("{error}") };
    assert_eq!(missing, ["full_name", "amount"]);
    assert_eq!(header, ["id", "name", "Amount", "AMOUNT"]);
}

#[test]
fn a_document_that_is_cut_after_an_item_is_named() {
    let read = |text: &str| read(text, &layout(Format::JSON, &["a"])).unwrap();
    let (rows, notes) = read("[\n{\"a\":1},\n{\"a\":2},\n");
    assert!(rows == ["1", "2"] && notes[0].contains("cut short"), "{notes:?}");
    assert!(read("[\n{\"a\":1},\n{\"a\":2}\n]").1.is_empty());
}

#[test]
fn a_comma_is_a_decimal_mark_only_where_that_is_clear() {
    let read = |text: &str| read(text, &layout(Format::CSV, &["a", "b"])).unwrap();
    assert_eq!(read("a;b\n1,234;-1.000,5\n").0, ["1.234|-1000.5"]);
    assert_eq!(read("a;b\n1,5;1,2\n2.5;1,2,3\n"), (vec!["1,5|1,2".into(), "2.5|1,2,3".into()], vec![]));
    let (rows, notes) = read("a;b\n1.250;1.250\n12,50;7\n");
    assert_eq!(rows, ["1250|1250", "12.50|7"]);
    assert!(notes[2].contains("\"b\" was read with points between thousands"), "{notes:?}");
    assert_eq!(read("a;b\n1,5;1.250\n2;0.250\n").0, ["1.5|1.250", "2|0.250"]);
    for sign in ["12,00-", "99,50 €", "EUR 1.000,50", "(3,5)", "1.200.000", "1.250,-"] {
        assert_eq!(read(&format!("a;b\n1.250;1.250 €\n{sign};x\n")).0, ["1250|1250 €".into(), format!("{sign}|x")]);
    }
    assert_eq!(read("a;b\n1.250;10.100.200.250\n").0, ["1.250|10.100.200.250"]);
    assert_eq!(read("a;b\n1.250;x\n").0, ["1.250|x"]);
    assert_eq!(read("a,b\n\"1,5\",x\n").0, ["1,5|x"]);
    let (rows, notes) = read("a;b\n1,234;x\n");
    assert_eq!(rows, ["1,234|x"]);
    assert!(notes[0].contains("decimals or thousands"), "{notes:?}");
}

#[test]
fn an_encoding_is_that_of_the_mark_or_else_the_one_that_is_named() {
    let named = |format, label: &str| corrflow_connectors::Layout {
        encoding: Encoding::for_label(label.as_bytes()).unwrap(),
        ..layout(format, &FIELDS)
    };
    for (format, text) in [(Format::CSV, TABLE), (Format::JSON, LINES)] {
        let encoded = |label: &str| named(format, label).encoding.encode(text).0.into_owned();
        for (label, bytes) in [
            ("windows-1252", encoded("windows-1252")),
            ("gb18030", gzip(&encoded("gb18030"))),
            ("utf-16be", utf16(text, u16::to_be_bytes)),
            ("windows-1252", format!("\u{feff}{text}").into()),
            ("windows-1252", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)),
        ] {
            assert_eq!(read(bytes, &named(format, label)).unwrap(), (CLEAN.map(str::to_owned).into(), vec![]));
        }
        let (rows, notes) = read(encoded("windows-1252"), &layout(format, &FIELDS)).unwrap();
        assert!(rows == ["!", CLEAN[1]] && notes[0].contains("`encoding`"), "{rows:?}, {notes:?}");
        assert_eq!(read(encoded("windows-1252"), &layout(format, &["id"])).unwrap().0, ["1", "2"]);
        let unmarked = read(utf16(text, u16::to_le_bytes), &layout(format, &FIELDS)).unwrap_err();
        assert!(unmarked.to_string().contains("`encoding`"));
    }
    let header = read(b"id,pr\xe9nom\n1,a\n", &layout(Format::CSV, &["prénom"])).unwrap_err();
    assert!(header.to_string().contains("`encoding`"));
}

#[test]
fn json_documents_give_their_objects() {
    let (first, second) = LINES.trim_end().split_once('\n').unwrap();
    let pretty = |text: &str| text.replace('{', "{\n  ").replace(',', ",\n  ").replace('}', "\n}");
    let array = format!("[{first},{second}]");
    for text in [pretty(LINES), pretty(&array), format!("[\n{first},\n{second},\n]\n"), array] {
        assert_eq!(rows(Format::JSON, &text), CLEAN, "{text}");
    }
    assert_eq!(rows(Format::JSON, "[]\n"), [""; 0]);
    let damaged = format!("[{first}, 7, {{\"id\":3,\n{second}, {{\"id\":");
    assert_eq!(rows(Format::JSON, damaged), [CLEAN[0], "!", "!", CLEAN[1], "!"]);
}

#[test]
fn a_bad_first_line_of_json_lines_stays_one_record() {
    for first in ["{", "{\"id\":", "{\"id\":[", "[", "[1, 2]", "[{\"id\":", "[INFO] started", "null"] {
        assert_eq!(rows(Format::JSON, format!("{first}\n{LINES}")), ["!", CLEAN[0], CLEAN[1]], "{first}");
    }
}

#[test]
fn an_oversized_record_is_never_held_whole() {
    let layout = layout(Format::JSON, &FIELDS);
    let file = file_of(format!("{{\"id\":\"{}\"}}\n{LINES}", "x".repeat(5 << 20)));
    let mut reader = FileReader::open(file.path(), &layout, false).unwrap();
    assert_eq!(reader.next_chunk(1 << 16).unwrap().unwrap().len(), 4096);
    assert_eq!(brief(&drain(&mut reader, &layout, 1 << 16).unwrap()), CLEAN);
    assert_eq!(reader.size(), Some(reader.consumed()));
}

#[test]
fn unreadable_files_name_the_cause() {
    let message = |bytes: &[u8]| read(bytes, &layout(Format::CSV, &FIELDS)).unwrap_err().to_string();
    let (gzipped, mut zstded) = (gzip(TABLE.as_bytes()), zstd(TABLE.as_bytes()));
    assert!(message(&gzipped[..gzipped.len() - 12]).contains("cut short"));
    assert!(message(&zstded[..zstded.len() - 12]).contains("cut short"));
    *zstded.last_mut().unwrap() ^= 1;
    assert!(message(&zstded).contains("checksum"));
    assert!(message(b"PK\x03\x04....").contains("workbook"));
    let absent = FileReader::open(Path::new("absent.csv"), &layout(Format::CSV, &FIELDS), false).err().unwrap();
    assert!(absent.to_string().starts_with("cannot read \"absent.csv\""));
}

#[test]
fn a_followed_file_that_is_written_anew_is_noticed_though_it_has_grown() {
    let (layout, file) = (layout(Format::CSV, &FIELDS), file_of("id,full_name,amount\n1,Zoë,12.5\n"));
    let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
    assert_eq!(brief(&drain(&mut reader, &layout, 64).unwrap()), &CLEAN[..1]);
    std::fs::write(file.path(), "id,full_name,amount\n7,Zoë,12.5\n8,Al,3\n").unwrap();
    assert!(matches!(reader.next_chunk(64), Err(FileError::Truncated { .. })));
}

#[test]
fn a_followed_file_waits_for_whole_lines_and_must_not_shrink() {
    let layout = layout(Format::CSV, &FIELDS);
    let mut file = file_of("");
    let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
    for (more, expected) in [("Title\nid,full", &[][..]), ("_name,amount\n1,Zoë,12", &[]), (".5\n2,Al", &CLEAN[..1])] {
        file.write_all(more.as_bytes()).unwrap();
        assert_eq!(brief(&drain(&mut reader, &layout, 64).unwrap()), expected);
    }
    file.as_file().set_len(10).unwrap();
    assert!(matches!(reader.next_chunk(64), Err(FileError::Truncated { .. })));
    assert!(matches!(reader.seek(1000), Err(FileError::Truncated { .. })));
}

#[test]
fn every_listed_format_is_found_by_its_own_name_and_reads_an_empty_file() {
    for (index, &format) in Format::ALL.iter().enumerate() {
        assert_eq!(Format::named(format.name()), Some(format));
        assert!(!Format::ALL[..index].contains(&format), "{format:?} is listed twice");
        assert_eq!(rows(format, ""), [""; 0], "{format:?}");
    }
    assert_eq!(Format::named("xml"), None);
}
