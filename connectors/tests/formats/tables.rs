//! Tables that break RFC 4180 in the usual ways, and logs with a `#fields` header.

use std::io::Write;

use corrflow_connectors::{FileError, FileReader, Format};
use fastrand::Rng;

use crate::support::{brief, damage, drain, file_of, layout, pick, read, seeds};

const ZEEK: &str = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-\n#path\tconn\n\
                    #fields\tat\tto\tfrom\n#types\ttime\tstring\taddr\n1\t\"a\t-\n2\t80,443\t(empty)\n#close\tnow\n";

fn rows(text: &str) -> Vec<String> {
    read(text, &layout(Format::CSV, &["at", "to", "from"])).unwrap().0
}

fn flaws(text: &str) -> Vec<String> {
    let (layout, file) = (layout(Format::CSV, &["at", "to", "from"]), file_of(text));
    let records = drain(&mut FileReader::open(file.path(), &layout, false).unwrap(), &layout, 64).unwrap();
    records.into_iter().filter_map(|record| record.fields.err()).collect()
}

#[test]
fn a_stray_quote_holds_up_a_growing_file_for_a_few_rows_only() {
    let (layout, mut file) =
        (layout(Format::CSV, &["at", "to", "from"]), file_of("at,to,from\n1772445600,a,\"5 inch\n"));
    let mut reader = FileReader::open(file.path(), &layout, true).unwrap();
    file.write_all("1772445601,b,c\n".repeat(8).as_bytes()).unwrap();
    let records = drain(&mut reader, &layout, 64).unwrap();
    assert!(records[0].fields.is_err());
    assert_eq!(brief(&records[1..]), ["1772445601|b|c"; 8]);
}

#[test]
fn a_fields_directive_is_the_header_and_other_directives_are_no_records() {
    assert_eq!(rows(ZEEK), ["1|\"a|-", "2|80,443|-"]);
    let other = ZEEK.replace("to\tfrom", "from\tto");
    assert_eq!(rows(&format!("{ZEEK}{ZEEK}{other}"))[3..], ["2|80,443|-", "1|-|\"a", "2|-|80,443"]);
    assert_eq!(rows(&ZEEK.replace("\t-\n#path", "\tnil\n#path").replace("\"a\t-", "nil\tx"))[0], "1|-|x");
    let web = "#Software: IIS\r\n#Fields: at to from\r\n1 a -\r\n#Fields: from at to\r\n\"b c\" 2 d\r\ne f\t3\tg\r\n";
    assert_eq!(rows(web), ["1|a|-", "2|d|b c", "3|g|e f"]);

    let (layout, mut file) = (layout(Format::CSV, &["at", "to", "from"]), file_of(""));
    let (mut reader, mut records) = (FileReader::open(file.path(), &layout, true).unwrap(), Vec::new());
    for byte in ZEEK.bytes() {
        file.write_all(&[byte]).unwrap();
        records.extend(drain(&mut reader, &layout, 64).unwrap());
    }
    assert_eq!(brief(&records), rows(ZEEK));
}

#[test]
fn empty_cells_after_the_last_column_are_ignored() {
    assert_eq!(rows("at,to,from\n1,a,b,\n2,a,b,\"\", \n3,a,b,,c\n"), ["1|a|b", "2|a|b", "!"]);
}

#[test]
fn a_backslash_escapes_a_quote_where_the_row_is_not_sound_otherwise() {
    for (cell, text) in [
        (r#""5\" tray, grey""#, "5\" tray, grey"),
        (r#""say \"hi\"""#, "say \"hi\""),
        (r#""\"a\",\"b\"""#, "\"a\",\"b\""),
        ("\"a \\\"b\\\" c\nd\"", "a \"b\" c\nd"),
        (r#""C:\dir\""#, r"C:\dir\"),
        (r#""a\""b""#, r#"a\"b"#),
    ] {
        let table = format!("at,to,from\n1,{cell},x\n2,x,{cell}\n3,\"y\",z\n");
        assert_eq!(rows(&table), [format!("1|{text}|x"), format!("2|x|{text}"), "3|y|z".to_owned()]);
    }
}

#[test]
fn stray_quotes_swallow_no_rows_unreported() {
    let table = "at,to,from\n100001,\"open,a\r\n100002,b,c\r\n100003,5\",d\r\n100004,\"e,f,5\"\r\n";
    assert_eq!(rows(&table.replace(',', "\t")), ["100001|\"open|a", "100002|b|c", "100003|5\"|d", "100004|e\tf\t5|-"]);
    assert_eq!(rows("at\tto\tfrom\n1\t\"a\t5\"\n2\t\"b\nc\"\td\n"), ["1|\"a|5\"", "2|b\nc|d"]);
    assert!(matches!(&flaws(table)[..], [flaw] if flaw.contains("quote joins 3 lines")), "{:?}", flaws(table));
    let (rows, notes) = read("at,to\n1,\"a\n2,b\"\n", &layout(Format::CSV, &["to"])).unwrap();
    assert_eq!(rows, ["a\n2,b"]);
    assert!(notes[0].contains("stray"), "{notes:?}");
}

#[test]
fn only_a_column_that_is_used_must_not_stand_twice() {
    let read = |text, fields: &[&str]| read(text, &layout(Format::CSV, fields));
    assert_eq!(read("at,to,to\n1,a,b\n", &["at"]).unwrap().0, ["1"]);
    for text in ["at,to,to\n1,a,b\n", "at,To,To\n1,a,b\n"] {
        assert!(matches!(read(text, &["at", "to"]), Err(FileError::RepeatedColumn { columns: [2, 3], .. })));
    }
}

#[test]
fn a_further_header_applies_to_the_rows_below_it() {
    for second in [
        "at,to,from\n2,c,d",
        "at,from,to\n2,d,c",
        "\u{feff}\"FROM\";\"At\";\"To\";new\r\nd;2;c;x",
        "from, at, to\nd, 2, c",
    ] {
        assert_eq!(rows(&format!("at,to,from\n1,a,b\n{second}\n")), ["1|a|b", "2|c|d"], "{second}");
    }
    assert_eq!(rows("at;to;from\n1;1,5;a, b\nat;from;to\n2;c, d;2,5\n"), ["1|1.5|a, b", "2|2.5|c, d"]);
    assert_eq!(rows("at,to,from\n1,\"a\nat,from,to\nb\",c\n2,d,e\n"), ["1|a\nat,from,to\nb|c", "2|d|e"]);
    assert_eq!(rows("at,to,from,x\n1,at,from,to\n2,a,b\n"), ["1|at|from", "2|a|b"]);
    assert!(flaws("at,to,from\n1,a,b\nat,payer,to\n2,d,c\n")[0].contains("header at byte 18 lacks"));
    let long = ["at,to,from\n1,a,b\n", "to,from,at\n"].join(&"1,a,b\n".repeat(681)) + &"a,b,1\n".repeat(900);
    assert_eq!(rows(&long.repeat(9)), vec!["1|a|b"; 9 * 1582]);
    assert!(flaws("at,to,from\nat,to,from,to\n2,d,c,e\n")[0].contains("twice"));
}

#[test]
fn damaged_tables_give_the_same_records_however_they_are_read() {
    let pieces = [
        "\n",
        "\n",
        "\r\n",
        "123456",
        "x",
        "\t",
        "\t",
        "\t\"",
        "\"\t",
        "\"",
        "\\\"",
        "\\",
        "\nc\ta\tb\n",
        "\na\tb\tc\n",
        "\n#fields\tb\ta\tc\n",
    ];
    for seed in seeds(1500) {
        let random = &mut Rng::with_seed(seed);
        let body: String = (0..random.usize(..40)).map(|_| pick(random, &pieces)).collect();
        let separator = pick(random, &["\t", ","]);
        let mut body = body.replace('\t', separator).into_bytes();
        damage(random, &mut body, b"\"\n\t,#\xe9");
        let header = pick(random, &["a\tb\tc\n", "a\tb\tc\n", "#fields\ta\tb\tc\n"]).replace('\t', separator);
        let (mut layout, text) = (layout(Format::CSV, &["a", "b", "c"]), [header.as_bytes(), &body].concat());
        layout.max_record_bytes = pick(random, &[20, 1 << 20]);
        let file = file_of(&text);
        let mut reader = FileReader::open(file.path(), &layout, false).unwrap();
        let all = drain(&mut reader, &layout, 1 << 20).unwrap();
        for (done, position) in std::iter::once(0).chain(all.iter().map(|record| record.position_after)).enumerate() {
            reader.seek(position).unwrap();
            assert_eq!(drain(&mut reader, &layout, random.usize(..40)).unwrap(), all[done..], "seed {seed}");
        }
    }
}
