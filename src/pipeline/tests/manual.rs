//! `docs/pipeline.md` against the code.

use corrflow_dataflows::{CoOccurrence, Module, Sequence};

use super::Folder;
use crate::pipeline::deserializer::keys_of;
use crate::pipeline::{KEYS, kafka, role, scope, source};

const MANUAL: &str = include_str!("../../../docs/pipeline.md");

fn block(language: &str) -> &'static str {
    MANUAL.split_once(&format!("```{language}\n")).and_then(|(_, rest)| rest.split_once("```")).unwrap().0
}

#[test]
fn every_key_has_a_row() {
    let of_module = [
        keys_of::<<CoOccurrence as Module>::Settings>(),
        keys_of::<<CoOccurrence as Module>::RoleSettings>(),
        keys_of::<<Sequence as Module>::Settings>(),
        keys_of::<<Sequence as Module>::RoleSettings>(),
    ];
    for key in [KEYS, kafka::KEYS, source::KEYS, scope::KEYS, role::KEYS]
        .into_iter()
        .chain(of_module.map(Option::unwrap))
        .flatten()
    {
        assert!(MANUAL.contains(&format!("\n| `{key}` |")), "`{key}` is not in docs/pipeline.md");
    }
}

#[test]
fn the_examples_are_true() {
    let folder = Folder::new();
    assert!(folder.load_text(block("toml")).unwrap().warnings.is_empty());

    let report = folder.load_text(block("toml").replace("weight", "wieght")).err().unwrap();
    let shown = anstream::adapter::strip_str(&report.render()).to_string();
    assert_eq!(shown.replace(folder.path.join("my pipeline").to_str().unwrap(), "payments"), block("text"));
}
