//! Messages on standard error, as text or as JSON lines, and a limit on those that can repeat.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use serde_json::{Value, json};

use crate::base::clock::{Stamp, now};
use crate::base::text::json_line;
use crate::base::threads::lock;

/// So many messages of one event, source and scope are written in each period.
const BURST: u32 = 5;
/// The same for all scopes together, as one cause can strike a thousand.
const BURST_OF_ALL_SCOPES: u32 = 20;
const PERIOD: Duration = Duration::from_secs(60);

static IS_JSON: AtomicBool = AtomicBool::new(false);
/// Its keys are made of the program's and the pipeline's names, so it is bounded.
static ALLOWANCES: Mutex<BTreeMap<String, Allowance>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Info,
    Warning,
    Error,
}

/// What a message is about, for a program to go by.
#[derive(Clone, Copy)]
pub(crate) struct LogEvent<'a> {
    pub name: &'a str,
    pub source: Option<&'a str>,
    pub scope: Option<&'a str>,
}

impl<'a> LogEvent<'a> {
    pub fn named(name: &'a str) -> Self {
        Self { name, source: None, scope: None }
    }
}

pub(crate) fn set_format(format: Format) {
    IS_JSON.store(format == Format::Json, Ordering::Relaxed);
}

pub(crate) fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

/// Writes a line to standard error.
pub(crate) fn say(message: impl Display) {
    write(Level::Info, LogEvent::named("message"), message, Value::Null);
}

pub(crate) fn warn(message: impl Display) {
    write(Level::Warning, LogEvent::named("message"), message, Value::Null);
}

pub(crate) fn complain(message: impl Display) {
    write(Level::Error, LogEvent::named("failure"), message, Value::Null);
}

/// Writes a message. The fields of `details` are in JSON only. If writing fails there is nowhere left to say so.
pub(crate) fn write(level: Level, event: LogEvent<'_>, message: impl Display, details: Value) {
    let (name, color) = match level {
        Level::Info => ("info", None),
        Level::Warning => ("warning", Some(AnsiColor::Yellow)),
        Level::Error => ("error", Some(AnsiColor::Red)),
    };
    let line = match color.map(|color| color.on_default().bold()) {
        _ if is_json() => {
            let message = anstream::adapter::strip_str(&message.to_string()).to_string();
            let LogEvent { name: event, source, scope } = event;
            let head = json!({
                "time": Stamp::of(now()), "level": name, "event": event, "source": source, "scope": scope,
                "message": message,
            });
            let fields = [&head, &details].into_iter().filter_map(Value::as_object).flatten();
            json_line(&fields.filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.clone(), it.clone())).collect())
        }
        Some(style) => format!("{style}{name}{style:#}: {message}"),
        None => message.to_string(),
    };
    let _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A [limited] message about no source or scope in particular.
pub(crate) fn info(event: &str, message: impl Display) {
    limited(Level::Info, LogEvent::named(event), message);
}

/// A [limited] warning about no source or scope in particular.
pub(crate) fn warning(event: &str, message: impl Display) {
    limited(Level::Warning, LogEvent::named(event), message);
}

/// Writes a message unless there have been too many like it. The next one that is written says how many were not.
pub(crate) fn limited(level: Level, event: LogEvent<'_>, message: impl Display) {
    let (mut allowances, now) = (lock(&ALLOWANCES), Instant::now());
    let mut ask = |key, burst| {
        allowances.entry(key).or_insert(Allowance { since: now, written: 0, suppressed: 0 }).ask(now, burst)
    };
    let mut granted = ask(format!("{} {:?} {:?}", event.name, event.source, event.scope), BURST);
    if event.scope.is_some() {
        granted = granted.and_then(|own| Some(own + ask(event.name.to_owned(), BURST_OF_ALL_SCOPES)?));
    }
    drop(allowances);
    match granted {
        None => {}
        Some(0) => write(level, event, message, Value::Null),
        Some(suppressed) => {
            let message = format_args!("{message} ({suppressed} more like it were left out)");
            write(level, event, message, json!({ "suppressed": suppressed }));
        }
    }
}

struct Allowance {
    since: Instant,
    written: u32,
    suppressed: u64,
}

impl Allowance {
    /// If one more may be written: how many were suppressed before it.
    fn ask(&mut self, now: Instant, burst: u32) -> Option<u64> {
        if now.duration_since(self.since) >= PERIOD {
            (self.since, self.written) = (now, 0);
        }
        if self.written == burst {
            self.suppressed += 1;
            return None;
        }
        self.written += 1;
        Some(std::mem::take(&mut self.suppressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_a_burst_a_period_and_counted() {
        let since = Instant::now();
        let mut allowance = Allowance { since, written: 0, suppressed: 0 };
        let written =
            (0..130).filter_map(|second| Some((second, allowance.ask(since + Duration::from_secs(second), BURST)?)));
        let written: Vec<_> = written.collect();
        assert_eq!(written.len(), 15);
        assert_eq!(written[4..7], [(4, 0), (60, 55), (61, 0)]);
    }
}
