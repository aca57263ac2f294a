//! Pipelines in a scratch folder, from their text to a plan or a list of problems.

mod messages;
mod modules;
mod mutations;
mod plans;
mod reference;
mod reports;
mod schema;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{Loaded, Operators, Problems, load};

/// Tests change a line or two of this, and pin the numbers of its lines.
const PIPELINE: &str = r#"name = "payments"
tick = "1s"

[sources.cards]
path = "cards.csv"
time = "at"
event_id = "id"
entities = { customer = "holder", card = ["bank", "number"] }
max_skew = "5s"

[sources.calls]
path = "calls.jsonl"
time = ["day", "hour"]
entities = { customer = "caller.id" }
max_skew = "unbounded"

[scopes.fraud]
entity = "customer"
window = { tumbling = "5m" }
values = { total = "sum($decline.amount)" }
having = "total > 500"

[[scopes.fraud.events]]
role = "call"
source = "calls"
fields = ["amount"]

[[scopes.fraud.events]]
role = "decline"
source = "cards"
where = "status = 'declined'"
weight = 0.6
fields = ["status", "amount"]
"#;

struct Folder {
    path: PathBuf,
    operators: Operators,
    _scratch: TempDir,
}

impl Folder {
    /// Its name would be a pattern if it were not escaped.
    fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let folder = Self { path: scratch.path().join("run[1]"), operators: Operators::built_in(), _scratch: scratch };
        folder.write("cards.csv", "id,at,holder,bank,number,status,amount\n");
        folder.write("calls.jsonl", "");
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn load_text(&self, text: impl AsRef<[u8]>) -> Result<Loaded, Problems> {
        self.write("my pipeline.toml", text);
        load(&self.path.join("my pipeline.toml"), crate::plan::Purpose::Validate, &self.operators)
    }

    /// Loads [`PIPELINE`] with the first occurrence of each text replaced.
    fn load(&self, edits: &[(&str, &str)]) -> Result<Loaded, Problems> {
        self.load_text(edits.iter().fold(PIPELINE.to_owned(), |text, (from, to)| {
            assert!(text.contains(from), "no {from:?} to replace");
            text.replacen(from, to, 1)
        }))
    }

    fn loaded(&self, edits: &[(&str, &str)]) -> Loaded {
        self.load(edits).unwrap_or_else(|report| panic!("{:#?}", report.lines()))
    }

    fn faults(&self, edits: &[(&str, &str)]) -> Vec<String> {
        self.lines(&self.load(edits).err().expect("the pipeline is faulty"))
    }

    fn lines(&self, report: &Problems) -> Vec<String> {
        report.lines().iter().map(|line| line.replace(&format!("{}/", self.path.display()), "")).collect()
    }
}
