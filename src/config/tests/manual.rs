//! `docs/pipeline.md` against the code.

use corrflow_dataflows::{CoOccurrence, Deviation, Module, Sequence};

use super::Folder;
use crate::config::deserializer::keys_of;
use crate::config::root::KEYS;
use crate::config::{class, context, insight, kafka, overload, role, scope, side_source, source};

const MANUAL: &str = include_str!("../../../docs/pipeline.md");
const OTHER_PAGES: [&str; 5] = [
    include_str!("../../../docs/pressure.md"),
    include_str!("../../../docs/operators.md"),
    include_str!("../../../docs/context.md"),
    include_str!("../../../docs/resolution.md"),
    include_str!("../../../docs/insights.md"),
];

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
        keys_of::<<Deviation as Module>::Settings>(),
        keys_of::<<Deviation as Module>::RoleSettings>(),
    ];
    let pages = MANUAL.to_owned() + &OTHER_PAGES.concat();
    let of_sides = [side_source::TABLE_KEYS, side_source::ALIAS_KEYS, side_source::FEEDBACK_KEYS, context::KEYS];
    for key in [KEYS, kafka::KEYS, source::KEYS, scope::KEYS, role::KEYS, class::KEYS, insight::KEYS, overload::KEYS]
        .into_iter()
        .chain(of_sides)
        .chain(of_module.map(Option::unwrap))
        .flatten()
    {
        assert!(pages.contains(&format!("\n| `{key}` |")), "`{key}` is not in the manual");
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
