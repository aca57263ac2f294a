//! Short traces written out by hand, with times in seconds from the epoch.

use serde_json::Value;

use crate::support::Scratch;

/// A source of JSON lines with `at`, `seen` and `who`, which is never out of order and never idle.
pub fn source(name: &str, more: &str) -> String {
    let entities = if more.contains("identifiers") { "" } else { "entities = { customer = 'who' }" };
    format!(
        "[sources.{name}]\npath = '{name}.jsonl'\ntime = 'at'\narrival = 'seen'\nmax_skew = '0s'\n{entities}\n{more}\n"
    )
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Writes `p.toml` and the files.
pub fn prepare(pipeline: &str, files: &[(&str, &[Value])]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", format!("tick = '1s'\n{pipeline}"));
    files.iter().for_each(|(name, records)| scratch.write(&format!("{name}.jsonl"), lines(records)));
    scratch
}

/// The same, replayed into `out`.
#[track_caller]
pub fn replay(pipeline: &str, files: &[(&str, &[Value])]) -> Scratch {
    let scratch = prepare(pipeline, files);
    scratch.run("corrflow replay p.toml --out out --workers 3").expect(0, &[]);
    scratch
}

/// Each record of an output, as the values at these JSON pointers.
pub fn columns(scratch: &Scratch, output: &str, pointers: &[&str]) -> Vec<String> {
    let shown =
        |value: Option<&Value>| value.map_or("-".to_owned(), |it| it.as_str().map_or(it.to_string(), str::to_owned));
    let tell = |record: &Value| pointers.iter().map(|it| shown(record.pointer(it))).collect::<Vec<_>>().join(" ");
    scratch.records(&format!("out/{output}.jsonl")).iter().map(tell).collect()
}

/// Each edit of the pipeline must be refused with a located message that has these words.
#[track_caller]
pub fn assert_refused(scratch: &Scratch, edits: &[(&str, &str, &str)]) {
    let sound = std::fs::read_to_string(scratch.path("p.toml")).unwrap();
    for (old, new, words) in edits {
        scratch.edit("p.toml", old, new);
        scratch.run("corrflow validate p.toml").expect(2, &[words, "p.toml:"]);
        scratch.write("p.toml", &sound);
    }
}
