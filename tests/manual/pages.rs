//! What each page takes for granted, and the commands that cannot run here.

use crate::manual;
use crate::reader::Toml::{Added, RunBy, Saved, Snippet};
use crate::reader::{Page, STOP, follow};

/// How such a command starts, and where it is checked instead.
pub const ELSEWHERE: [(&str, &str); 12] = [
    ("make demo", "its replay in `the_demo_shows_what_the_readme_says`, and its features by `make lint`"),
    ("make test", ".ci/run"),
    ("make build", "`make bench` starts with it"),
    ("make bench", "by hand, for the figures"),
    ("make chaos", "by hand, for the figures"),
    ("cargo run --release", "by hand, for the figures"),
    ("cargo install", "`make check-install`"),
    ("make kafka", "by hand; the test broker, on the same jars, takes its place"),
    ("scripts/kafka.sh stop", "by hand"),
    ("sudo install", "nowhere, as it needs root"),
    ("sudo systemctl", "nowhere, as it needs root and systemd"),
    ("journalctl", "nowhere, as it needs systemd"),
];

const APPLY: &str = "corrflow topics apply pipeline.toml";
const LOAD: &str = "corrflow topics load pipeline.toml";

macro_rules! pages {
    ($($test:ident $name:literal { $($key:ident: $value:expr),* $(,)? })*) => {
        $(#[test]
        fn $test() {
            follow($name, &Page { $($key: $value,)* ..Page::default() });
        })*

        #[test]
        fn every_other_page() {
            let others = manual().into_iter().filter(|name| ![$($name),*].contains(&name.as_str()));
            others.for_each(|name| follow(&name, &Page::default()));
        }
    };
}

pages! {
    readme "README.md" { uses_kafka: true, starts_empty: true, toml: &[Added("pipeline.toml"), Added("pipeline.toml")] }
    tutorial "docs/tutorial.md" {
        uses_kafka: true,
        starts_empty: true,
        toml: &[Saved("doors.toml"), Saved("doors.test.toml"), Added("doors.toml")],
    }
    console "docs/console.md" { before: &[("corrflow console", &["corrflow replay pipeline.toml --out results"])] }
    context "docs/context.md" { toml: &[Snippet("")] }
    flink "docs/flink.md" { toml: &[Saved("declines.toml")] }
    formats "docs/formats.md" {
        toml: &[
            Snippet("kafka.brokers = '127.0.0.1:9092'"),
            Snippet("sources.logs = { path = 'logs.jsonl', time = 'at', max_skew = '0s' }"),
        ],
        before: &[("zcat", &["gzip < cards.jsonl > day-1.jsonl.gz", "sed -i s/cards.jsonl/-/ pipeline.toml"])],
    }
    insights "docs/insights.md" { toml: &[Snippet("")], before: &[("corrflow feedback", &["cp examples/insight/* ."])] }
    install "docs/install.md" { uses_kafka: true }
    json "docs/json.md" { toml: &[Snippet("")] }
    kafka "docs/kafka.md" { uses_kafka: true, toml: &[Snippet("")] }
    logs "docs/logs.md" { toml: &[Snippet(""), Snippet(""), Snippet("")] }
    modules "docs/modules.md" { toml: &[RunBy("tests/modules/tests/modules.rs")] }
    operators "docs/operators.md" { toml: &[Snippet(""), Snippet("")] }
    pipeline "docs/pipeline.md" { toml: &[Snippet("")] }
    repair "docs/repair.md" {
        uses_kafka: true,
        before: &[
            ("corrflow dlq list", &[APPLY, LOAD, "corrflow run pipeline.toml --out results"]),
            ("corrflow dlq replay", &[
                STOP,
                "corrflow run pipeline.toml --out results",
                STOP,
                "test $(grep -c '\"kind\":\"event\"' results/canonical.repair.card.jsonl) = 7",
            ]),
            (APPLY, &[
                "corrflow run pipeline.toml --stage ingest",
                STOP,
                "sed -i '/^brokers/a generation = 2' pipeline.toml",
            ]),
            ("corrflow recanonicalize old.toml", &[
                "cp examples/payments/payments.toml old.toml",
                "sed s/holder.id/payment_id/ old.toml > new.toml",
            ]),
        ],
    }
    resolution "docs/resolution.md" { toml: &[Snippet(""), Snippet("")] }
    running "docs/running.md" {
        uses_kafka: true,
        before: &[("corrflow validate", &[APPLY, LOAD, "corrflow run pipeline.toml --state state", STOP])],
    }
    tools "docs/tools.md" { starts_empty: true, toml: &[Saved("examples/payments/payments.test.toml")] }
}
