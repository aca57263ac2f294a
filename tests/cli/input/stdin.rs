//! Standard input as the file of a replay.

use std::fs;

use crate::support::{Scratch, free_peers};

fn piped(example: &str, pipeline: &str, file: &str) -> Scratch {
    let scratch = Scratch::copy_of(example);
    fs::copy(scratch.path(pipeline), scratch.path("piped.toml")).unwrap();
    scratch.edit("piped.toml", &format!("\"{file}\""), "\"-\"");
    fs::create_dir(scratch.path("tmp")).unwrap();
    scratch
}

fn payments() -> Scratch {
    piped("examples/payments", "payments.toml", "cards.jsonl")
}

#[test]
fn json_and_csv_give_what_their_files_give_compressed_or_not() {
    for (example, pipeline, file) in
        [("examples/payments", "payments.toml", "cards.jsonl"), ("examples/flights", "disruption.toml", "weather.csv")]
    {
        let scratch = piped(example, pipeline, file);
        scratch.run(&format!("corrflow replay {pipeline} --out plain")).expect(0, &[]);
        for (out, feed) in [("cat", "cat"), ("gzip", "gzip -c")] {
            scratch
                .run(&format!("export TMPDIR=tmp; {feed} {file} | corrflow replay piped.toml --out {out}"))
                .expect(0, &[]);
            // The report names the files that were read.
            scratch.edit(&format!("{out}/.corrflow-status.json"), "\"<stdin>\"", &format!("{file:?}"));
            assert_eq!(scratch.tree(out), scratch.tree("plain"));
        }
        assert!(scratch.tree("tmp").is_empty());
    }
}

#[test]
fn a_replay_that_is_killed_while_reading_leaves_no_file() {
    let scratch = payments();
    scratch.run("mkfifo pipe").expect(0, &[]);
    let running = scratch.start("export TMPDIR=tmp; corrflow replay piped.toml < pipe");
    // More than a pipe holds, so the replay is reading once it is written.
    let mut pipe = fs::File::options().write(true).open(scratch.path("pipe")).unwrap();
    std::io::Write::write_all(&mut pipe, &vec![b'\n'; 4 << 20]).unwrap();
    running.signal("KILL");
    assert_eq!(running.wait().status, None);
    assert!(scratch.tree("tmp").is_empty());
}

#[test]
fn validate_leaves_it_unread() {
    payments().run("echo unread | { (corrflow validate piped.toml); cat; }").expect(0, &["is valid", "unread"]);
}

#[test]
fn what_cannot_work_is_refused() {
    let scratch = payments();
    scratch.run("corrflow replay piped.toml --out out --state state < cards.jsonl").expect(2, &["leave out --state"]);
    let cluster = format!("corrflow replay piped.toml --peers {} --process 0 < cards.jsonl", free_peers(2));
    scratch.run(&cluster).expect(2, &["source `cards` reads standard input", "leave out --peers"]);
    scratch.run("export TMPDIR=absent; corrflow replay piped.toml < cards.jsonl").expect(1, &["set TMPDIR"]);
    scratch.edit("piped.toml", "\"calls.jsonl\"", "\"-\"");
    scratch.run("corrflow validate piped.toml").expect(2, &["sources.calls.path", "already read above"]);

    let scratch = piped("examples/flights", "disruption.toml", "weather.csv");
    scratch.run("corrflow run piped.toml --out out").expect(2, &["a live run cannot read standard input"]);
    scratch.run("corrflow replay piped.toml < departures.csv").expect(2, &["<stdin>", "has no column \"observed\""]);
}
