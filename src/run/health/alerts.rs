//! Logs a live run's warnings: once a problem has lasted a while, again from time to time, and when it is over.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::diagnosis::{LATE, OUTAGE, OVERLOAD, STALLED, SUSPENDED, TABLE_UNREADABLE};
use super::{Diagnosis, Severity};
use crate::base::log::{self, Level, LogEvent};

/// In multiples of `patience`: how long lateness or a stall must last, and how long until a warning is repeated.
const PERSISTENT: u32 = 3;
const REPEATED: u32 = 20;
/// How long any other problem must last.
const BRIEF: Duration = Duration::from_secs(2);

/// A diagnosis's code, source and scope.
type Key = (String, Option<String>, Option<String>);

pub(super) struct AlertLogger {
    patience: Duration,
    /// For each current problem: when it began, and when it was last logged.
    active: BTreeMap<Key, (Instant, Option<Instant>)>,
}

impl AlertLogger {
    pub fn new(patience: Duration) -> Self {
        Self { patience, active: BTreeMap::new() }
    }

    pub fn announce(&mut self, diagnoses: &[Diagnosis]) {
        let mut over = std::mem::take(&mut self.active);
        // These are logged where they happen.
        let is_unlogged =
            |it: &&Diagnosis| ![OUTAGE, OVERLOAD, SUSPENDED, TABLE_UNREADABLE].contains(&it.code.as_str());
        for diagnosis in diagnoses.iter().filter(|it| it.severity == Severity::Warning).filter(is_unlogged) {
            let key = (diagnosis.code.clone(), diagnosis.source.clone(), diagnosis.scope.clone());
            let (since, mut logged) = over.remove(&key).unwrap_or((Instant::now(), None));
            let wait = if [LATE, STALLED].contains(&key.0.as_str()) { self.patience * PERSISTENT } else { BRIEF };
            if since.elapsed() >= wait && logged.is_none_or(|at| at.elapsed() >= self.patience * REPEATED) {
                log::limited(Level::Warning, event(&key), format_args!("{}; {}", diagnosis.what, diagnosis.advice));
                logged = Some(Instant::now());
            }
            self.active.insert(key, (since, logged));
        }
        for (key @ (code, source, scope), _) in over.iter().filter(|(_, (_, logged))| logged.is_some()) {
            // It goes on if it has spread to many scopes, or has shrunk from many to a few.
            let is_same =
                |it: &&Diagnosis| it.code == *code && it.source == *source && it.severity == Severity::Warning;
            if diagnoses.iter().filter(is_same).any(|it| it.scopes.is_some() || scope.is_none()) {
                continue;
            }
            let about = scope.as_ref().or(source.as_ref()).map_or(String::new(), |name| format!("`{name}`: "));
            let resolved = LogEvent { name: "resolved", ..event(key) };
            log::limited(Level::Info, resolved, format_args!("{about}{code} is over"));
        }
    }
}

fn event((code, source, scope): &Key) -> LogEvent<'_> {
    LogEvent { name: code, source: source.as_deref(), scope: scope.as_deref() }
}
