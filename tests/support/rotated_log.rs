//! A log to rotate, and what a run makes of it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::support::{Running, Scratch, eventually};

pub const RUN: &str = "corrflow run p.toml --out out";

/// A log whose records are numbered. Each is an entity of its own, and none may be out of order.
pub struct Log {
    pub scratch: Scratch,
    pub name: &'static str,
    pub written: Cell<u64>,
    rotations: Cell<u32>,
}

impl Log {
    pub fn new(name: &'static str, path: &str) -> Self {
        let scratch = Scratch::new();
        let pipeline = format!(
            "tick = '20ms'\ncheckpoint_interval = '1h'\n\
             [sources.log]\npath = {path}\ntime = 'n'\nentities = {{ number = 'n' }}\nmax_skew = '0s'\n\
             [scopes.each]\nentity = 'number'\nwindow = {{ tumbling = '1s' }}\nemit = 'early'\n\
             events = [{{ role = 'seen', source = 'log' }}]\n"
        );
        scratch.write("p.toml", pipeline);
        scratch.write(name, "");
        Self { scratch, name, written: Cell::new(0), rotations: Cell::new(0) }
    }

    pub fn plain() -> Self {
        Self::new("logs/app.log", "'logs/app.log'")
    }

    pub fn lines(&self, count: u64) -> String {
        let first = self.written.replace(self.written.get() + count) + 1;
        let line =
            |n| if self.name.ends_with(".csv") { format!("{n},x\n") } else { format!("{}\n", json!({ "n": n })) };
        (first..first + count).map(line).collect()
    }

    pub fn write(&self, count: u64) {
        let is_empty = fs::metadata(self.scratch.path(self.name)).map_or(true, |it| it.len() == 0);
        let header = if is_empty && self.name.ends_with(".csv") { "n,other\n" } else { "" };
        self.scratch.append(self.name, &(header.to_owned() + &self.lines(count)));
    }

    pub fn shell(&self, line: &str) {
        self.scratch.run(line).expect(0, &[]);
    }

    pub fn rotate(&self, directives: &str) {
        let directives =
            directives.replace("NUMBER", &format!("{:03}", self.rotations.replace(self.rotations.get() + 1)));
        let log = self.scratch.path(self.name);
        self.scratch.write("rotate.conf", format!("{log:?} {{\nrotate 4\n{}\n}}\n", directives.replace(", ", "\n")));
        self.shell(
            "chmod go-w rotate.conf */ && PATH=$PATH:/usr/sbin logrotate --force --state rotate.state rotate.conf",
        );
    }

    pub fn start(&self, flags: &str) -> Running {
        self.scratch.start(&format!("{RUN} {flags}")).until_it_says("running")
    }

    pub fn counts(&self) -> BTreeMap<u64, u64> {
        let records = self.scratch.records("out/correlation.each.jsonl").into_iter();
        records
            .map(|it| (it["entity"].as_str().unwrap().parse().unwrap(), it["counts"]["seen"].as_u64().unwrap()))
            .collect()
    }

    #[track_caller]
    pub fn await_last(&self, running: &mut Running) {
        eventually("the last record", || {
            assert!(!running.has_ended(), "{}", running.stderr());
            self.counts().contains_key(&self.written.get())
        });
    }

    #[track_caller]
    pub fn expect_each_once(&self, mut running: Running) -> String {
        self.await_last(&mut running);
        let (said, written) = (running.stop().expect(0, &[]).stderr, self.written.get());
        assert_eq!(self.counts(), (1..=written).map(|n| (n, 1)).collect(), "{said}");
        assert_eq!(self.scratch.summary("out")["sources"]["log"]["read"], written, "{said}");
        assert_eq!(self.scratch.records("out/audit.jsonl"), [] as [serde_json::Value; 0]);
        said
    }
}
