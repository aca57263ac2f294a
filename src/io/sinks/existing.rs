//! Tells the files that corrflow wrote in a folder from those that only have a similar name, so that it never removes
//! or appends to a user's file. Both the name and the content must fit.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use corrflow_connectors::state::StateFolder;
use serde_json::Value;

use crate::base::paths::name_of;
use crate::plan::Plan;
use crate::record::Stream;

pub(super) const SUMMARY: &str = "summary.json";
pub(crate) const REPORT: &str = ".corrflow-status.json";
/// The part of the report that does not change, while a run with many scopes goes on.
pub(crate) const DESCRIPTIONS: &str = ".corrflow-scopes.json";
pub(super) const LEDGER: &str = ".corrflow-ledger";
/// Marks the folder of an unfinished replay. It names the state folder that may write there again.
pub(crate) const UNFINISHED: &str = ".corrflow-unfinished";
/// Where a live run keeps its state by default.
pub(super) const STATE: &str = ".corrflow-state";
const MOST_BYTES: u64 = 256 << 20;

/// What a folder's report or summary says of the run that wrote it.
pub(super) struct ExistingOutput<'a> {
    plan: &'a Plan,
    pub pipeline: Option<String>,
    scopes: Vec<String>,
}

impl<'a> ExistingOutput<'a> {
    pub fn in_folder(folder: &Path, plan: &'a Plan) -> Self {
        let reports = [REPORT, SUMMARY].into_iter().filter_map(|name| first_value(&folder.join(name))?);
        let mut reports = reports.filter(|it| has(it, "pipeline sources scopes"));
        let report = reports.next().unwrap_or_default();
        let scopes = match &report["scopes"] {
            Value::Object(scopes) => scopes.keys().cloned().collect(),
            list => list.as_array().into_iter().flatten().filter_map(|it| Some(it["name"].as_str()?.into())).collect(),
        };
        Self { plan, pipeline: report["pipeline"].as_str().map(str::to_owned), scopes }
    }

    pub fn wrote(&self, path: &Path) -> bool {
        let (name, Ok(kind)) = (name_of(path), path.symlink_metadata().map(|it| it.file_type())) else { return false };
        match name.strip_suffix(".partial").unwrap_or(name) {
            LEDGER if kind.is_dir() => holds_only(path, |name| name.bytes().all(|byte| byte.is_ascii_digit())),
            STATE if kind.is_dir() => {
                holds_only(path, |name| StateFolder::is_own_name(name) || name.starts_with("resume."))
            }
            _ if !kind.is_file() => false,
            REPORT | DESCRIPTIONS | UNFINISHED => true,
            SUMMARY => first_value(path)
                .is_some_and(|it| it.map_or(name != SUMMARY, |summary| has(&summary, "pipeline sources scopes"))),
            _ => name.strip_suffix(".jsonl").is_some_and(|output| self.wrote_output(output, path)),
        }
    }

    fn wrote_output(&self, output: &str, path: &Path) -> bool {
        let parts: Vec<_> = output.split('.').collect();
        let fields = match parts[..] {
            ["correlation", _] => "id version status scope entity window evidence",
            ["dlq", "ingest" | "resolution" | "late"] => "pipeline source partition offset raw",
            ["dlq", "shed"] => "pipeline scope reason clock",
            ["dlq", "retry"] => "format entry source text",
            ["audit"] => "pipeline action clock",
            ["insight", _] => "id version status insight statement",
            ["notice", _] => "consumer insight acted_on",
            ["canonical", _] | ["canonical", _, _] => "format kind source",
            ["canonical", _, _, generation] if generation.trim_end_matches(|c: char| c.is_ascii_digit()) == "g" => {
                "format kind source"
            }
            _ => return false,
        };
        let is_domain = |name: &str| name == self.plan.domain || self.pipeline.as_deref() == Some(name);
        // A copy that someone keeps under another name has the fields too.
        match (first_value(path), &parts[..]) {
            (None, _) => false,
            (Some(Some(record)), _) if !has(&record, fields) => false,
            (Some(Some(record)), ["correlation", scope]) => record["scope"] == *scope,
            (Some(Some(record)), ["canonical", source]) => record["source"] == *source,
            (Some(Some(_)), ["dlq" | "audit", ..]) => true,
            (Some(None), ["correlation", scope]) if self.scopes.iter().any(|it| it == scope) => true,
            (Some(_), ["insight" | "notice" | "canonical", domain, ..]) if is_domain(domain) => true,
            (Some(_), _) => is_needed(path, self.plan),
        }
    }
}

/// Whether a run of `plan` writes or reads this name in its folder.
pub(super) fn is_needed(path: &Path, plan: &Plan) -> bool {
    let name = name_of(path);
    let is_output = |output| output == "dlq.retry" || Stream::in_folder(plan).any(|it| it.name(plan) == output);
    [SUMMARY, REPORT, DESCRIPTIONS, LEDGER, UNFINISHED].contains(&name.strip_suffix(".partial").unwrap_or(name))
        || name.strip_suffix(".jsonl").is_some_and(is_output)
}

fn has(record: &Value, fields: &str) -> bool {
    fields.split(' ').all(|field| record.get(field).is_some())
}

fn holds_only(folder: &Path, is_own: impl Fn(&str) -> bool) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|it| it.is_ok_and(|it| is_own(name_of(&it.path())))))
}

/// The JSON that a file starts with. `Some(None)` if it is empty or ends within that, as a crash can leave it.
fn first_value(path: &Path) -> Option<Option<Value>> {
    let file = BufReader::new(File::open(Some(path).filter(|it| it.is_file())?).ok()?.take(MOST_BYTES));
    match serde_json::Deserializer::from_reader(file).into_iter().next().transpose() {
        Err(cause) if cause.is_eof() => Some(None),
        read => read.ok(),
    }
}
