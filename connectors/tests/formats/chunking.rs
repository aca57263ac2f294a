//! Which records a file holds depends neither on chunk sizes, nor on where reading resumed, nor on how it grew.

use std::io::Write;

use corrflow_connectors::{FileReader, Format, Layout};
use fastrand::Rng;

use crate::files::{gzip, utf16, zstd};
use crate::json::object;
use crate::support::{Record, damage, drain, file_of, layout, pick, seeds};

const WHOLE: usize = 1 << 20;

/// Messy text, and whether it is of a shape that can be followed.
fn messy(random: &mut Rng) -> (Layout, Vec<u8>, bool) {
    let (format, start, spaces, between): (_, _, &[_], _) = match random.usize(..5) {
        0 => (Format::JSON, "{}\n", &["", " "], pick(random, &["\n", "\r\n", "\n\n"])),
        1 => (Format::JSON, pick(random, &["[{},", "{\n}\n"]), &["", "\n"], pick(random, &[",", "\n"])),
        _ => (Format::CSV, pick(random, &["a,b,c\n", "Title\r\na, b, c\r\n"]), &[], "\n"),
    };
    let mut body = Vec::new();
    for _ in 0..random.usize(..12) {
        let pieces = ["x", "some longer text", "é", ",", ",", ", ", "\"", "\"\"", ",\"y\nz\",", "\r\n"];
        let mut record = match format.has_header() {
            true => (0..random.usize(..8)).flat_map(|_| pick(random, &pieces).bytes()).collect(),
            false => object(random, 2, spaces).into_bytes(),
        };
        if random.usize(..4) == 0 {
            damage(random, &mut record, b"{}[]\",\\\n\r\xe9\0");
        }
        body.extend(record.iter().chain(between.as_bytes()));
    }
    body.truncate(body.len().saturating_sub(random.usize(..3)));
    let max_record_bytes = pick(random, &[10, 25, 60, WHOLE]);
    let layout = Layout { max_record_bytes, ..layout(format, &["a", "b", "c"]) };
    (layout, [start.as_bytes(), &body].concat(), format == Format::CSV || start == "{}\n")
}

fn encode(random: &mut Rng, text: Vec<u8>) -> Vec<u8> {
    match random.usize(..12) {
        0 => gzip(&text),
        1 => zstd(&text),
        2 => utf16(&format!("\u{feff}{}", String::from_utf8_lossy(&text)), u16::to_le_bytes),
        3 => ["\u{feff}".as_bytes(), &text].concat(),
        _ => text,
    }
}

fn read_from(bytes: &[u8], layout: &Layout, position: u64, chunk_bytes: usize) -> Vec<Record> {
    let mut reader = FileReader::open(file_of(bytes).path(), layout, false).unwrap();
    reader.seek(position).unwrap();
    drain(&mut reader, layout, chunk_bytes).unwrap()
}

#[test]
fn chunk_sizes_and_seeks_change_nothing() {
    for seed in seeds(1000) {
        let random = &mut Rng::with_seed(seed);
        let (layout, text, _) = messy(random);
        let file = file_of(encode(random, text));
        let mut reader = FileReader::open(file.path(), &layout, false).unwrap();
        let all = drain(&mut reader, &layout, WHOLE).unwrap();
        let positions = std::iter::once(0).chain(all.iter().map(|record| record.position_after));
        for (done, position) in positions.enumerate() {
            reader.seek(position).unwrap();
            assert_eq!(drain(&mut reader, &layout, random.usize(..80)).unwrap(), all[done..], "seed {seed}");
        }
    }
}

#[test]
fn a_new_reader_resumes_far_into_a_file() {
    let layout = layout(Format::CSV, &["a", "b"]);
    let text: String =
        std::iter::once("a,b\n".into()).chain((0..3000).map(|n| format!("{n},\"{n:40}\né\"\n"))).collect();
    let all = read_from(text.as_bytes(), &layout, 0, WHOLE);
    assert_eq!(all.len(), 3000);
    for bytes in [
        text.clone().into(),
        gzip(text.as_bytes()),
        zstd(text.as_bytes()),
        utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
    ] {
        assert_eq!(read_from(&bytes, &layout, all[1999].position_after, 5000), all[2000..]);
    }
}

#[test]
fn a_file_that_grows_gives_the_same_records() {
    for seed in seeds(1000) {
        let random = &mut Rng::with_seed(seed);
        let (layout, text, true) = messy(random) else { continue };
        // The last lines settle any open quote.
        let text = format!("\u{feff}{}\n\"x\"y\n\"x\"y\n", String::from_utf8_lossy(&text).replace('é', "😀"));
        let bytes = if random.bool() { text.into_bytes() } else { utf16(&text, u16::to_le_bytes) };
        let mut file = file_of("");
        let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
        let mut records = Vec::new();
        for piece in bytes.chunks(random.usize(1..30)) {
            file.write_all(piece).unwrap();
            records.extend(drain(&mut reader, &layout, random.usize(..80)).unwrap());
        }
        assert_eq!(records, read_from(&bytes, &layout, 0, WHOLE), "seed {seed}");
    }
}

#[test]
fn any_bytes_give_ordered_records_or_an_error_that_names_the_file() {
    for seed in seeds(2000) {
        let random = &mut Rng::with_seed(seed);
        let (mut layout, mut bytes, _) = messy(random);
        layout.max_record_bytes = pick(random, &[0, 1, 30, usize::MAX]);
        bytes.truncate(pick(random, &[4, 20, WHOLE]));
        let mut bytes = encode(random, bytes);
        damage(random, &mut bytes, b"\"\n\r ,;[{\0\xd8\xff");
        let file = file_of(&bytes);
        let reader = FileReader::open(file.path(), &layout, random.bool());
        match reader.and_then(|mut reader| drain(&mut reader, &layout, pick(random, &[0, 9, usize::MAX]))) {
            Ok(records) => assert!(records.is_sorted_by(|a, b| a.position_after < b.position_after), "seed {seed}"),
            Err(error) => assert!(error.to_string().contains(&format!("{:?}", file.path())), "seed {seed}"),
        }
    }
}

#[test]
fn tables_written_by_the_csv_crate_read_back() {
    for seed in seeds(500) {
        let random = &mut Rng::with_seed(seed);
        let cell = |random: &mut Rng| -> String {
            (0..random.usize(..4)).map(|_| pick(random, &["x", "é", " ", ",", ";", "\t", "\"", "\n", "\r\n"])).collect()
        };
        let rows: Vec<_> = (0..8).map(|_| [cell(random), cell(random) + "y", cell(random)]).collect();
        let mut writer = csv::WriterBuilder::new()
            .delimiter(pick(random, b",;\t"))
            .quote_style(pick(random, &[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary]))
            .terminator(pick(random, &[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')]))
            .from_writer(Vec::new());
        writer.write_record(["a", "b", "c"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let layout = layout(Format::CSV, &["a", "b", "c"]);
        let records = read_from(&writer.into_inner().unwrap(), &layout, 0, random.usize(..80));
        let texts = |record: Record| record.fields.unwrap().into_iter().map(|field| field.text.unwrap_or_default());
        assert_eq!(records.into_iter().flat_map(texts).collect::<Vec<_>>(), rows.concat(), "seed {seed}");
    }
}
