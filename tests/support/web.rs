//! Talks HTTP to the servers that the tests start on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{Running, Scratch, eventually};

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// Sends the bytes as they are.
pub fn exchange(address: &str, request: &str) -> Answer {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head.to_lowercase().lines().find_map(|it| it.strip_prefix("content-length:")?.trim().parse().ok());
    reader.take(length.unwrap()).read_to_string(&mut body).unwrap();
    Answer { status: head[9..12].parse().unwrap(), head, body }
}

/// A command with `--listen`.
pub struct Served {
    pub running: Running,
    pub address: String,
}

impl Served {
    #[track_caller]
    pub fn start(scratch: &Scratch, line: &str) -> Self {
        let running = scratch.start(&format!("{line} --listen 0")).until_it_says("The console is at");
        let address = running.stderr().split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned();
        Self { running, address }
    }

    /// A replay that has come to its end, or an output folder.
    #[track_caller]
    pub fn finished(scratch: &Scratch, line: &str) -> Self {
        let Self { running, address } = Self::start(scratch, line);
        Self { running: running.until_it_says("The console stays"), address }
    }

    pub fn get(&self, path: &str) -> Answer {
        exchange(&self.address, &format!("GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.address))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let Answer { status, body, .. } = self.get(&format!("/api/v1/{path}"));
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Waits for a report of which this holds.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut report = Value::Null;
        eventually(what, || {
            report = serde_json::from_str(&self.get("/api/v1/status").body).unwrap_or_default();
            !report.is_null() && holds(&report)
        });
        report
    }
}
