//! A table's file is the table, however it is edited while a run goes on.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::support::handwritten::{columns, prepare, source};
use crate::support::{Running, Scratch, eventually};

/// Every question is a window of its own, in which a, b and c each pay once.
struct List {
    scratch: Scratch,
    asked: Cell<u64>,
}

impl List {
    fn new(table: &str, rows: &str) -> Self {
        let pipeline = source("pay", "")
            + &format!(
                "[tables.list]\npath = 'list*.csv'\nkey = 'who'\n{table}\n\
                 [scopes.paid]\nentity = 'customer'\nwindow = {{ tumbling = '10s' }}\nemit = 'final'\n\
                 context.row = {{ table = 'list', matches = 'who' }}\n\
                 events = [{{ role = 'pay', source = 'pay', where = '$row', fields = ['$row.why'] }}]\n"
            );
        let scratch = prepare(&format!("checkpoint_interval = '1h'\n{pipeline}"), &[("pay", &[])]);
        scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
        // It shows that a question has been answered.
        let clock = "[scopes.clock]\nentity = 'customer'\nwindow = { tumbling = '10s' }\nemit = 'final'\n\
                     events = [{ role = 'pay', source = 'pay', where = \"who = 'a'\" }]\n";
        scratch.append("p.toml", clock);
        scratch.write("list.csv", rows);
        Self { scratch, asked: Cell::new(0) }
    }

    fn start(&self, workers: u8) -> Running {
        self.scratch.start(&format!("corrflow run p.toml --out out --workers {workers}")).until_it_says("running")
    }

    /// Who is listed at the next ten seconds, and why.
    #[track_caller]
    fn ask(&self, running: &mut Running) -> String {
        let before = self.scratch.records("out/correlation.paid.jsonl").len();
        let at = self.asked.replace(self.asked.get() + 1) * 10;
        let pays = [("a", at), ("b", at), ("c", at), ("z", at + 10)];
        self.scratch
            .append("pay.jsonl", &pays.map(|(who, at)| format!("{}\n", json!({ "at": at, "who": who }))).concat());
        let read = || self.scratch.records("out/correlation.clock.jsonl").len() as u64;
        eventually("the answer", || {
            assert!(!running.has_ended(), "{}", running.stderr());
            read() == self.asked.get()
        });
        self.settle(running);
        let mut listed =
            columns(&self.scratch, "correlation.paid", &["/entity", "/evidence/0/fields/$row.why"]).split_off(before);
        listed.sort();
        listed.join(", ")
    }

    /// Waits for a later tick's output, by when all files have the lines of the ticks before.
    fn settle(&self, running: &mut Running) {
        let bad = || columns(&self.scratch, "dlq.ingest", &["/source"]).iter().filter(|it| *it == "pay").count();
        let before = bad();
        self.scratch.append("pay.jsonl", "bad\n");
        eventually("a later tick", || running.has_ended() || bad() > before);
    }
}

#[test]
fn an_edit_takes_effect_as_the_difference_running_stopped_or_killed() {
    let list = List::new("", "who,why\na,old\na,1\nb,2");
    let mut running = list.start(1);
    assert_eq!(list.ask(&mut running), "a 1, b 2");
    list.scratch.append("list.csv", "\nc,3\n");
    assert_eq!(list.ask(&mut running), "a 1, b 2, c 3");
    list.scratch.run("sed -i.old /^a/d list.csv").expect(0, &[]);
    assert_eq!(list.ask(&mut running), "b 2, c 3");
    list.scratch.write("list.csv", "why,who\n4,b\n5,a\n");
    assert_eq!(list.ask(&mut running), "a 5, b 4");
    drop(running);

    // Recovery compares its output with what was committed, and none of those files is there any more.
    list.scratch.write("list.csv", "who,why\nb,4\n");
    list.scratch.write("list-more.csv", "who,why\nc,6\n");
    let mut running = list.start(3);
    assert_eq!(list.ask(&mut running), "b 4, c 6");
    running.stop().expect(0, &["Resuming after"]);

    list.scratch.run("rm list-more.csv").expect(0, &[]);
    let mut running = list.start(2);
    assert_eq!(list.ask(&mut running), "b 4");
    running.stop().expect(0, &[]);
    assert_eq!(list.scratch.summary("out")["sources"]["paid.row"]["read"], 10);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_half_written_missing_or_broken_removes_nothing() {
    let list = List::new("", "who,why\na,1\nb,2\n");
    let mut running = list.start(2);
    assert_eq!(list.ask(&mut running), "a 1, b 2");
    let mut writer = File::create(list.scratch.path("list.csv")).unwrap();
    writer.write_all(b"who,why\nc,3\n").unwrap();
    assert_eq!(list.ask(&mut running), "a 1, b 2");
    writer.write_all(b"b,2\n").unwrap();
    drop(writer);
    eventually("the edit", || list.ask(&mut running) == "b 2, c 3");
    for (slip, words) in [("rm list.csv", "no file matches"), ("echo hwo,why > list.csv", "has no column")] {
        list.scratch.run(slip).expect(0, &[]);
        running = running.until_it_says(words);
        assert_eq!(list.ask(&mut running), "b 2, c 3");
    }
    assert_eq!(
        columns(&list.scratch, "correlation.paid", &["/entity"]).iter().filter(|it| *it == "b").count() as u64,
        list.asked.get()
    );
}

#[test]
fn a_bad_row_is_set_aside_once() {
    let list = List::new("", "who,why\na,1\nb,2,3\n,4\n");
    let mut running = list.start(1);
    assert_eq!(list.ask(&mut running), "a 1");
    list.scratch.append("list.csv", "c,5\n");
    assert_eq!(list.ask(&mut running), "a 1, c 5");
    running.stop().expect(0, &[]);
    let mut running = list.start(1);
    assert_eq!(list.ask(&mut running), "a 1, c 5");
    let aside =
        ["dlq.ingest", "dlq.resolution"].map(|name| columns(&list.scratch, name, &["/source", "/raw"])).concat();
    assert_eq!(aside.iter().filter(|it| *it != "pay bad").collect::<Vec<_>>(), ["paid.row b,2,3", "paid.row ,4"]);
}

#[test]
fn in_a_table_with_times_a_deleted_row_gives_way_to_the_one_before() {
    let list = List::new("time = 'from'", "who,why,from\na,1,0\nb,2,0\na,3,10\nb,4,30\nc,5,30\n");
    let mut running = list.start(2);
    assert_eq!([list.ask(&mut running), list.ask(&mut running)], ["a 1, b 2", "a 3, b 2"]);
    list.scratch.run("sed -i.old -e /^a,3/d -e /^b,4/d list.csv").expect(0, &[]);
    assert_eq!([list.ask(&mut running), list.ask(&mut running)], ["a 1, b 2", "a 1, b 2, c 5"]);
}

#[test]
fn a_table_that_takes_many_ticks_is_whole_before_any_event() {
    let rows =
        |last: &str| format!("who,why\n{}{last}\n", (0..9000).map(|n| format!("{n},{last:.1}\n")).collect::<String>());
    let list = List::new("", &rows("a,1"));
    let crashed = list.scratch.run("CORRFLOW_FAULT=manifest-committed:3 corrflow run p.toml --out out");
    assert_eq!(crashed.status, None);
    let mut running = list.start(2);
    assert_eq!(list.ask(&mut running), "a 1");
    list.scratch.write("next", rows("b,2"));
    list.scratch.run("mv next list.csv").expect(0, &[]);
    assert_eq!(list.ask(&mut running), "b 2");
}
