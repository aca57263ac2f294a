//! JSON records as producers lay them out: in batches, in wrappers, back to back and between padding.

use std::io::Write;

use corrflow_connectors::{FileReader, Format, Layout, MessageDecoder};
use fastrand::Rng;

use crate::files::gzip;
use crate::json::object;
use crate::support::{brief, damage, drain, file_of, layout, pick, read, seeds};

fn wrapped(field: Option<&str>) -> Layout {
    Layout { records: field.map(str::to_owned), ..layout(Format::JSON, &["n"]) }
}

/// `<1>` stands for `{"n":1}`.
fn spelled(text: &str) -> String {
    text.replace('<', "{\"n\":").replace('>', "}").replace('\'', "\"")
}

#[track_caller]
fn assert_gives(field: Option<&str>, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(read(spelled(text), &wrapped(field)).unwrap().0.join(" "), *expected, "{text:?}");
    }
}

#[test]
fn a_line_may_hold_several_records() {
    assert_gives(
        None,
        &[
            ("[<1>, <2>]\n[]\n[<3>]\n<4>\n", "1 2 3 4"),
            ("<1><2> <3>\n<4>,<5>,\n[<6>][<7>]", "1 2 3 4 5 6 7"),
            ("\0\0\0<1>\n<2>\0\0\0\n\0\0<3>\0<4>\n\0\0\0\0", "1 2 3 4"),
            ("\x1e<1>\n\x1e<2>\n", "1 2"),
            ("<0>\n[<1>, 7, <2>]\n[null, <3>]\n[1, 2]\n", "0 1 ! 2 ! 3 !"),
            ("<0>\n[<1>, {'n':\n<2>\n", "0 1 ! 2"),
            ("// exported\n[\n<1>,\n{\n'n':2}\n]\n", "! 1 2"),
            // A crash leaves the start of a record, and zeros up to the next.
            ("<1>\n{'n':'cu\0\0\0\0<2>\n{'n':\0\0<3>\n", "1 ! 2 ! 3"),
            ("<1>{'n':'x,'m':1}<2>{'n':{'m':1}<3>", "1 ! 2 ! 3"),
            // No part of a damaged line is an event.
            ("<0>\n<1> and more\n{'a' <2>, 'b':<3>}\n<4>},'m':1}\nINFO <5>\n", "0 ! ! ! !"),
        ],
    );
}

#[test]
fn a_wrapper_gives_the_items_of_its_field() {
    assert_gives(
        Some("r"),
        &[
            ("{'r':[<1>,<2>]}", "1 2"),
            (
                "{\n 'a': {'r': [<8>]}, 'b': 'r', 'c': [<9>],\n 'r' : [\n  <1> ,\n  <2>\n ],\n 'z': [<9>], 'y': <9>\n}\n",
                "1 2",
            ),
            ("{'r':[<1>]}{'r':[]}\n{'r':null}\0\0{'\\u0072':[<2>]}\n", "1 2"),
            ("[{'r':[<1>]},{'r':[<2>,<3>]}]", "1 2 3"),
            ("{'r':[<1>,{'n':2,'r':[<9>]}]}", "1 2"),
            ("<1>\n{'r':[<2>]}\n<3>\nplain text\n{'r':'x'}\n", "1 2 3 ! -"),
            ("{'r':[<1>, 7, <2>, {'n':\n", "1 ! 2 !"),
            ("{'a':1,\n{'r':[<1>]}", "! 1"),
        ],
    );
    let nested = [
        ("{'took':3,'a':{'total':<9>,'b':[<1>,<2>]},'z':{'b':[<9>]}}\n{'a':{'b':[<3>]}}", "1 2 3"),
        ("{'a':[{'b':[<1>],'c':<9>},{'c':[<9>]},{'b':[<2>]}]}{'a':[{'b':[<3>]}]}", "1 2 3"),
        ("{'a.b':[<1>]}\n{'a.b':[<2>]}", "1 2"),
    ];
    assert_gives(Some("a.b"), &nested);
}

#[test]
fn a_document_of_any_size_is_read_in_small_chunks() {
    let items: Vec<_> = (0..20_000).map(|n| format!("{{\"n\":{n}}}")).collect();
    let (long, zeros) = ("x".repeat(200_000), "\0".repeat(200_000));
    for (field, text) in [
        (Some("r"), format!("{{\"a\":\"{long}\",\"r\":[{}],\"z\":[\"{long}\"]}}", items.join(","))),
        (None, format!("{zeros}{}{zeros}", items.concat())),
        (None, format!("{}\n[{}]\n", items[0], items[1..].join(","))),
    ] {
        let (layout, file) = (Layout { max_record_bytes: 1000, ..wrapped(field) }, file_of(gzip(text.as_bytes())));
        let (mut reader, mut next) = (FileReader::open(file.path(), &layout, false).unwrap(), 0);
        while let Some(chunk) = reader.next_chunk(4096).unwrap() {
            assert!(chunk.len() <= 4096);
            chunk.decode(|_, row| {
                assert_eq!(row.unwrap().text(0), Some(next.to_string().as_str()));
                next += 1;
            });
        }
        assert_eq!(next, items.len());
    }
}

#[test]
fn the_end_of_a_wrapper_is_no_unfinished_record() {
    let (layout, mut file) = (wrapped(Some("r")), file_of(spelled("{'r':[<1>,{'n'")));
    let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
    assert_eq!(brief(&drain(&mut reader, &layout, 99).unwrap()), ["1"]);
    assert!(reader.unfinished().is_some());
    file.write_all(b":2}]}").unwrap();
    assert_eq!(brief(&drain(&mut reader, &layout, 99).unwrap()), ["2"]);
    assert_eq!((reader.unfinished(), reader.unread()), (None, 0));
}

#[test]
fn the_field_of_a_wrapper_is_found() {
    let field = |text: &str| {
        let file = file_of(spelled(text));
        FileReader::open(file.path(), &wrapped(None), false).unwrap().wrapping_field(&["n".to_owned()])
    };
    assert_eq!(field("{'tags':[{'k':1}],\n'Records':[<1>,{'n'").as_deref(), Some("Records"));
    assert_eq!(field("{'hits':{'hits':[<1>]}}").as_deref(), Some("hits.hits"));
    assert_eq!([field("{'r':[<1>]}\n<2>\n"), field("{'r':[{'m':1}]}"), field("[<1>]")], [None, None, None]);
}

#[test]
fn a_message_is_split_only_if_it_is_a_batch() {
    let split = |field, text: &str| {
        let text = spelled(text);
        let parts = MessageDecoder::new(&wrapped(field)).split(text.as_bytes())?;
        Some(parts.into_iter().map(|part| text[part].replace("{\"n\":", "").replace('}', "")).collect::<String>())
    };
    for text in ["[<1>,\n<2>]", "<1>\n<2>\n", "\u{feff}<1><2>\0"] {
        assert_eq!([split(None, text).unwrap(), split(Some("r"), text).unwrap()], ["12"; 2], "{text}");
    }
    assert_eq!(split(Some("r"), "{'r':[<1>,<2>]}").unwrap(), "12");
    assert_eq!([split(None, " [ ] ").unwrap(), split(Some("r"), "{'r':[]}").unwrap()], [""; 2]);
    for text in ["", " <1>\n", "null", "[1,2]", "<1> and more", "{'a' <1>}", "text <1>", "{'n':"] {
        assert_eq!([split(None, text), split(Some("r"), text)], [None, None], "{text}");
    }
}

/// Records in any of the layouts, with the field that wraps them.
fn laid_out(random: &mut Rng) -> (Option<&'static str>, Vec<u8>, Vec<Vec<u8>>) {
    let (field, mut text, mut all) =
        (pick(random, &[None, Some("r"), Some("r.s")]), "{}\n".to_owned(), vec!["{}".into()]);
    let spaces: &[_] = if field.is_some() { &["", "", "\n"] } else { &["", "", " "] };
    for _ in 0..random.usize(..6) {
        let items: Vec<_> = (0..random.usize(..4)).map(|_| object(random, 2, spaces)).collect();
        let (array, other) = (format!("[{}]", items.join(pick(random, &[",", " , "]))), object(random, 1, spaces));
        text += &match field {
            None if random.bool() => array,
            None => items.join(pick(random, &["", "\0", ","])) + "\n",
            Some("r") => format!("{{\"x\":{other},\"r\":{array},\"y\":[{other}]}}"),
            Some(_) => format!("{{\"r\":[{{\"x\":{other}}},{{\"s\":{array},\"y\":{other}}}]}}"),
        };
        text += pick(random, &["", "\n", "\r\n", "\0\0\0"]);
        all.extend(items);
    }
    (field, text.into(), all.into_iter().map(String::into_bytes).collect())
}

#[test]
fn sound_records_are_all_found() {
    for seed in seeds(1000) {
        let (field, text, expected) = laid_out(&mut Rng::with_seed(seed));
        let (layout, file) = (wrapped(field), file_of(&text));
        let found = drain(&mut FileReader::open(file.path(), &layout, false).unwrap(), &layout, 50).unwrap();
        assert_eq!(found.into_iter().map(|record| record.raw).collect::<Vec<_>>(), expected, "seed {seed}");
        let parts = MessageDecoder::new(&layout).split(&text).unwrap_or_else(|| std::iter::once(0..2).collect());
        assert_eq!(parts.into_iter().map(|part| &text[part]).collect::<Vec<_>>(), expected, "seed {seed}");
    }
}

#[test]
fn damaged_files_give_the_same_records_however_they_are_read() {
    for seed in seeds(1500) {
        let random = &mut Rng::with_seed(seed);
        let (field, mut text, _) = laid_out(random);
        (0..random.usize(..4)).for_each(|_| damage(random, &mut text, b"{}[]\",:\\\n\0 n\xe9"));
        text.splice(..0, *b"{}\n{}\n");
        let layout = Layout { max_record_bytes: pick(random, &[5, 40, 1 << 20]), ..wrapped(field) };
        let parts = MessageDecoder::new(&layout).split(&text).unwrap_or_default();
        assert!(parts.is_sorted_by(|a, b| a.end <= b.start), "seed {seed}");
        let whole = file_of(&text);
        let mut reader = FileReader::open(whole.path(), &layout, false).unwrap();
        reader.wrapping_field(&layout.fields);
        let all = drain(&mut reader, &layout, 1 << 20).unwrap();
        for (done, record) in all.iter().enumerate() {
            reader.seek(record.position_after).unwrap();
            assert_eq!(drain(&mut reader, &layout, random.usize(..60)).unwrap(), all[done + 1..], "seed {seed}");
        }
        let (mut file, mut records) = (file_of(""), Vec::new());
        let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
        for piece in text.chunks(random.usize(1..30)) {
            file.write_all(piece).unwrap();
            records.extend(drain(&mut reader, &layout, random.usize(..60)).unwrap());
        }
        assert!(all.starts_with(&records) && records.len() + 1 >= all.len(), "seed {seed}");
    }
}
