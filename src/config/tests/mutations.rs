//! Damaged pipelines give a plan or a report, never a panic or a silent refusal.

use fastrand::Rng;

use super::{Folder, PIPELINE};

const PIECES: &[&str] =
    &["\"", "'", "[", "]", "[[", "{", "}", "=", ",", ".", "\n", "\r", "\t", "\\", "#", "é", "\0", "$", "("];
const VALUES: &[&str] = &[
    "\"\"",
    "\"0s\"",
    "\"3650000d\"",
    "\"global\"",
    "\"cards\"",
    "\"*\"",
    "\"[\"",
    "\"%\"",
    "-1",
    "0x",
    "nan",
    "true",
    "99999999999999999999",
    "2026-03-02",
    "[]",
    "[[]]",
    "[1, \"a\"]",
    "[{}]",
    "{}",
    "{ a = 1 }",
    "{ sliding = \"1h\" }",
];
const KEYS: &[&str] = &[
    "operator",
    "emit",
    "events",
    "format",
    "nulls",
    "time_zone",
    "time_format",
    "distinct",
    "max",
    "state_budget",
    "window",
    "values",
    "sources",
    "\"a.b\"",
    "\"\"",
];

fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<_> = text.split('\n').map(str::to_owned).collect();
    let (line, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    let value = rng.choice(VALUES).unwrap();
    let place = rng.choice(lines[line].char_indices().collect::<Vec<_>>()).map(|(place, _)| place);
    match (rng.u8(..7), place) {
        (0, _) => lines[line].clear(),
        (1, _) => lines.swap(line, other),
        (2, _) => lines.insert(line, lines[other].clone()),
        (3, Some(place)) => _ = lines[line].remove(place),
        (4, Some(place)) => lines[line].insert_str(place, rng.choice(PIECES).unwrap()),
        (5, Some(_)) => lines[line] = format!("{}= {value}", lines[line].split('=').next().unwrap()),
        _ => lines.insert(line, format!("{} = {value}", rng.choice(KEYS).unwrap())),
    }
    lines.join("\n")
}

#[test]
fn every_refusal_is_explained() {
    let folder = Folder::new();
    let mut accepted = 0;
    for seed in 0..800 {
        let mut rng = Rng::with_seed(seed);
        let text = (0..rng.u8(1..4)).fold(PIPELINE.to_owned(), |text, _| mutate(&text, &mut rng));
        match folder.load_text(&text) {
            Ok(loaded) => {
                accepted += 1;
                assert!(text.parse::<toml::Table>().is_ok(), "seed {seed}:\n{text}");
                assert_eq!(loaded.warnings.render().is_empty(), loaded.warnings.is_empty());
            }
            Err(report) => {
                assert!(report.has_errors() && report.render().contains("my pipeline.toml"), "seed {seed}:\n{text}");
                let without_help = report.lines().into_iter().find(|line| line.ends_with(" ()"));
                assert_eq!(without_help, None, "seed {seed}");
            }
        }
    }
    assert!(accepted > 0);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = [format!("a = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000))];
    for text in deep {
        assert!(Folder::new().load_text(text).err().is_some_and(|report| !report.render().is_empty()));
    }
}
