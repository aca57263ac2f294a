//! A module that is not built in gets the same messages.

use std::sync::Arc;

use corrflow_dataflows::{Collection, Declaration, Duration, Event, Finding, Module, Pane, Place, Setup, Windows};
use serde::Deserialize;

use super::Folder;

struct Burst(Duration);

/// It does not deny unknown fields, and they must be errors all the same.
#[derive(Deserialize)]
struct Settings {
    gap: Duration,
    threshold: u8,
    #[serde(default)]
    limits: Vec<Limit>,
}

#[derive(Deserialize)]
struct Limit {
    above: f64,
}

impl Module for Burst {
    type Settings = Settings;
    type RoleSettings = ();
    type Summary = ();

    fn configure(settings: Settings, _: Vec<(String, ())>, setup: &mut Setup) -> Self {
        if settings.limits.iter().any(|limit| limit.above > f64::from(settings.threshold)) {
            setup.fault(Place::scope(&["limits"]), "a limit exceeds the threshold", "lower it");
        }
        Self(settings.gap)
    }

    fn declare(&self) -> Declaration {
        Declaration::new(Windows::Session(self.0))
    }

    fn summarize(&self, _: &[Event]) {}

    fn merge(&self, _: &[&()]) {}

    fn correlate<'scope>(self: Arc<Self>, panes: Collection<'scope, (Pane, Arc<()>)>) -> Collection<'scope, Finding> {
        panes.flat_map(|_| None)
    }
}

fn folder() -> Folder {
    let mut folder = Folder::new();
    folder.operators.register::<Burst>("burst");
    folder
}

fn edits(settings: &str) -> [(&str, &str); 4] {
    [
        ("window = { tumbling = \"5m\" }", "operator = \"burst\""),
        ("values = { total = \"sum($decline.amount)\" }", ""),
        ("having = \"total > 500\"", settings),
        ("weight = 0.6", ""),
    ]
}

#[test]
fn a_module_gets_its_settings() {
    let plan = folder().loaded(&edits("gap = \"3s\"\nthreshold = 4")).plan;
    assert_eq!(plan.scopes[0].operator.declaration().windows, Windows::Session(Duration::from_secs(3)));
}

#[test]
fn all_missing_keys_are_reported() {
    assert_eq!(
        folder().faults(&edits("limits = [{ above = 9 }]")),
        [
            "17: scopes.fraud: the key `gap` is missing (add gap = ...)",
            "17: scopes.fraud: the key `threshold` is missing (add threshold = ...)",
        ]
    );
}

#[test]
fn all_bad_keys_are_reported_at_any_depth() {
    let settings = "gap = 3\ntreshold = 4\nemitt = \"early\"\nlimits = [{ abov = 9 }, { above = \"2\" }]";
    assert_eq!(
        folder().faults(&edits(settings)),
        [
            r#"21: scopes.fraud.gap: expected a duration in quotes, found 3 (write it like "90s")"#,
            "22: scopes.fraud.treshold: unknown key (did you mean `threshold`?)",
            "23: scopes.fraud.emitt: unknown key (did you mean `emit`?)",
            "24: scopes.fraud.limits: a limit exceeds the threshold (lower it)",
            "24: scopes.fraud.limits[0].abov: unknown key (did you mean `above`?)",
            r#"24: scopes.fraud.limits[1].above: expected a number, found the text "2" (remove the quotes)"#,
        ]
    );
}
