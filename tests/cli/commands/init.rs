//! `corrflow init`.

use std::fs;

use crate::support::{Scratch, project};

/// Writes a pipeline that loads without a warning and gives correlations with nothing too late. Gives its text.
#[track_caller]
fn init(scratch: &Scratch, arguments: &str) -> String {
    scratch.run(&format!("corrflow init --overwrite {arguments}")).expect(0, &["corrflow replay pipeline.toml"]);
    assert_eq!(scratch.run("corrflow validate pipeline.toml").expect(0, &[]).stderr, "");
    scratch.run("corrflow replay pipeline.toml --out out --overwrite --workers 1").expect(0, &[]);
    let text = fs::read_to_string(scratch.path("pipeline.toml")).unwrap();
    for scope in scratch.summary("out")["scopes"].as_object().unwrap().values() {
        assert!(scope["emitted"] != 0 && scope["late"] == 0, "{scope} from {text}");
    }
    text
}

#[track_caller]
fn has(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|own| own.starts_with(line)), "no {line:?} in {text}");
    }
}

#[test]
fn every_example_file_with_times_gives_a_pipeline_that_works() {
    let pattern = |kind| glob::glob(&format!("{}/*/*.{kind}", project("examples").display())).unwrap().flatten();
    let files: Vec<_> = pattern("jsonl").chain(pattern("csv")).collect();
    assert!(files.len() > 15);
    for file in files {
        let (scratch, argument) = (Scratch::new(), format!("'{}'", file.display()));
        if file.ends_with("crm.csv") || file.ends_with("watch.csv") {
            scratch.run(&format!("corrflow init {argument}")).expect(2, &["found no times", "--time"]);
        } else {
            init(&scratch, &argument);
        }
    }
}

#[test]
fn sources_that_share_entities_are_asked_about_together() {
    let text = init(&Scratch::copy_of("examples/payments"), "cards.jsonl calls.jsonl");
    has(&text, &["time = \"occurred_at\"", "event_id = \"payment_id\"", "entities = { holder = \"holder.id\""]);
    has(&text, &["event_id = \"call_id\"", "entities = { holder = \"customer_id\"", "[scopes.cards_together]"]);
    let text = init(&Scratch::copy_of("examples/flights"), "departures.csv weather.csv");
    has(&text, &["time = \"scheduled\"", "arrival = \"reported\"", "nulls = [\"NA\"]", "role = \"weather\""]);
}

#[test]
fn partitions_share_a_source_and_their_skew_is_measured() {
    let scratch = crate::support::mixed::scratch(150);
    assert!(std::process::Command::new("gzip").arg(scratch.path("events-1.jsonl")).status().unwrap().success());
    let text = init(&scratch, "events-0.jsonl events-1.jsonl.gz");
    has(&text, &["path = [\"events-0.jsonl\", \"events-1.jsonl.gz\"]", "time = \"at\"", "arrival = \"seen\""]);
    has(&text, &["event_id = \"id\"", "entities = { who = \"who\"", "max_skew = \"45s\""]);
}

#[test]
fn an_untidy_export_with_odd_names_is_read() {
    let scratch = Scratch::new();
    let rows = (0..40)
        .map(|row| format!("{}/03/2026;09:{:02};k{};{},5;it's {}\r\n", 28 - row % 20, row, row % 3, row, row % 2));
    let head = "Monthly report;;;;\r\n\r\nDate;Time;\"Customer \"\"No\"\" #\";Amount (€);order\\status\r\n";
    scratch.write("my export [1].txt", head.to_owned() + &rows.collect::<String>());
    let text = init(&scratch, "'my export [1].txt'");
    has(&text, &["format = \"csv\"", "time = [\"Date\", \"Time\"]", "time_format = \"%d/%m/%Y %H:%M\""]);
    has(&text, &[r#"entities = { customer_no = "Customer \"No\" #""#, "max_skew = \"unbounded\"", "time_zone = "]);
    scratch.edit("pipeline.toml", "# where", "where");
    scratch.run("corrflow replay pipeline.toml --out filtered").expect(0, &["20 admitted"]);
}

#[test]
fn an_ambiguous_date_is_not_guessed_and_an_id_that_repeats_is_not_taken() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "order_ref_id,day,shop\n1,03/02/2026,a\n1,04/02/2026,a\n2,04/02/2026,a\n");
    scratch.run("corrflow init a.csv").expect(2, &["\"03/02/2026\"", "'%d/%m/%Y'", "'%m/%d/%Y'"]);
    scratch.run("corrflow init a.csv --entity shpo").expect(2, &["did you mean `shop`"]);
    scratch.edit("a.csv", "order_ref_id", "ref_id");
    let text = init(&scratch, "a.csv --time-format %d/%m/%Y --entity shop");
    has(&text, &["# event_id", "entities = { shop = \"shop\""]);
}

#[test]
fn nothing_is_overwritten_unasked_and_bad_files_are_refused() {
    let scratch = Scratch::copy_of("examples/silent_device");
    let before = ["pipeline.toml", "heartbeats.jsonl"].map(|name| fs::read(scratch.path(name)).unwrap());
    scratch.run("corrflow init heartbeats.jsonl").expect(2, &["exists", "--overwrite"]);
    scratch.run("corrflow init heartbeats.jsonl --overwrite --out ./heartbeats.jsonl").expect(2, &["files of data"]);
    for content in [&b""[..], b"\xff\x00\x01\x02", b"a,b\n", b"{\"a\":", b"[1,2]\n", b"{}\n"] {
        scratch.write("bad.jsonl", content);
        scratch.run("corrflow init bad.jsonl --overwrite").expect(2, &["bad.jsonl"]);
    }
    scratch.run("corrflow init absent.csv --overwrite").expect(2, &["absent.csv"]);
    assert_eq!(before, ["pipeline.toml", "heartbeats.jsonl"].map(|name| fs::read(scratch.path(name)).unwrap()));

    scratch.write("elsewhere/keep", "");
    scratch.run("corrflow init heartbeats.jsonl --out elsewhere/p.toml").expect(0, &[]);
    scratch.run("corrflow replay elsewhere/p.toml --strict").expect(0, &["pump-1"]);
}

#[test]
fn logs_and_wrapped_records_are_recognised() {
    let cases: [(&str, &str, &[&str]); 11] = [
        (
            "",
            "Feb 29 10:00:0N gate sshd[4N]: Failed for root from 192.0.2.7",
            &["format = \"syslog\"", "year = 20", "derive.ip"],
        ),
        ("", "<14>Mar  2 10:00:0N gate CEF:0|a|b|1|2|c|3|suser=ann", &["derive.suser = \"cef(message, 'suser')\""]),
        (
            "",
            "2026-03-02T10:00:0NZ stdout F {\"user\":\"ann\"}",
            &["format = \"cri\"", "entities = { user = \"message.user"],
        ),
        (
            "",
            "192.0.2.7 - - [02/Mar/2026:10:00:0N +0100] \"GET /N HTTP/1.1\" 200 5",
            &["pattern = ", "entities = { client"],
        ),
        ("", "2026-03-02 10:00:0N,125 info login: from 192.0.2.7", &["format = \"text\"", "entities = { ip"]),
        ("", "ts=2026-03-02T10:00:0NZ user=ann msg=\"a, b\"", &["time = \"ts\"", "entities = { user"]),
        (
            "#path\tconn\n#fields\tts\tid.orig_p\tid.orig_h\n",
            "177244560N.5\t500N\t192.0.2.7",
            &["# event_id", "entities = { id_orig_h"],
        ),
        ("", "{\"Records\":[{\"at\":\"2026-03-02T10:00:0NZ\",\"user\":\"ann\"}]}", &["records = \"Records\""]),
        ("#Version: 1.0\n#Fields: date time c-ip\n", "2026-03-02 10:00:0N 192.0.2.7", &["format = \"csv\""]),
        ("date,user\n", "46083.N,ann", &["time_format = \"excel\""]),
        ("at,user,note,note\n", "2026-03-02T10:00:0NZ,ann,a,b,", &["format = \"csv\"", "entities = { user"]),
    ];
    for (head, line, lines) in cases {
        let scratch = Scratch::new();
        let rows = (0..6).map(|row| line.replace('N', &row.to_string()) + "\n");
        scratch.write("a.log", head.to_owned() + &rows.collect::<String>());
        has(&init(&scratch, "a.log"), lines);
        assert_eq!(scratch.summary("out")["sources"]["a"]["quarantined"], 0, "{line}");
    }
}

#[test]
fn an_encoding_is_asked_for() {
    let scratch = Scratch::new();
    scratch.write("a.csv", b"at,user\n2026-03-02,Zo\xeb\n");
    scratch.run("corrflow init a.csv").expect(2, &["not UTF-8", "--encoding"]);
    has(&init(&scratch, "a.csv --encoding latin1"), &["encoding = \"windows-1252\""]);
}
