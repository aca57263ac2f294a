//! What each page takes for granted, and the commands that cannot run here.

use crate::manual;
use crate::reader::Toml::{Added, Quoted, RunBy, Saved, Snippet};
use crate::reader::{Page, STOP, follow};

/// How such a command starts, and where it is checked instead.
pub const ELSEWHERE: [(&str, &str); 13] = [
    ("make demo", "its replay in `the_demo_shows_what_the_readme_says`, and its features by `make lint`"),
    ("make test", ".ci/run"),
    ("make build", "`make bench` starts with it"),
    ("make bench", "by hand, for the figures"),
    ("make chaos", "by hand, for the figures"),
    ("cargo run --release", "by hand, for the figures"),
    ("cargo install", "`make check-install`"),
    ("unzip -p 'Security-Datasets", "by hand, for the figures"),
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
    readme "README.md" { toml: &[Quoted("examples/flights/disruption.toml")] }
    tutorial "docs/tutorial.md" {
        uses_kafka: true,
        starts_empty: true,
        toml: &[Saved("doors.toml"), Saved("doors.test.toml"), Added("doors.toml")],
    }
    reading_data "docs/guides/reading-data.md" {
        starts_empty: true,
        toml: &[
            Snippet(""),
            Snippet(""),
            Snippet(""),
            Snippet("sources.logs = { path = 'logs.jsonl', time = 'at', max_skew = '0s' }"),
            Snippet(""),
            Snippet(""),
            Snippet(""),
            Snippet("kafka.brokers = '127.0.0.1:9092'"),
        ],
        before: &[("zcat", &[
            "gzip < examples/payments/cards.jsonl > day-1.jsonl.gz",
            "sed -i s,examples/payments/cards.jsonl,-, pipeline.toml",
        ])],
    }
    writing_rules "docs/guides/writing-rules.md" {
        toml: &[
            Quoted("examples/payments/payments.toml"),
            Quoted("examples/password_spraying/pipeline.toml"),
            Quoted("examples/brute_force/pipeline.toml"),
            Quoted("examples/brute_force/pipeline.toml"),
            Snippet("sources.calls = { path = 'calls.jsonl', time = 'at', max_skew = '0s', entities.customer = 'id' }"),
            Quoted("examples/transfers_over_limit/pipeline.toml"),
            Quoted("examples/account_takeover/pipeline.toml"),
            Quoted("examples/order_without_payment/pipeline.toml"),
            Quoted("examples/unusual_spending/pipeline.toml"),
            Quoted("examples/new_country/pipeline.toml"),
            Snippet(""),
            Saved("examples/payments/payments.test.toml"),
        ],
    }
    enriching_events "docs/guides/enriching-events.md" {
        toml: &[
            Quoted("examples/watch_list/pipeline.toml"),
            Quoted("examples/flights/aircraft.toml"),
            Snippet(""),
            Snippet(""),
            Snippet(""),
        ],
        before: &[("corrflow feedback", &["cp examples/insight/* ."])],
    }
    sigma "docs/guides/sigma.md" {
        toml: &[Quoted("examples/sigma_intrusion/pipeline.toml"), Snippet(""), Snippet(""), Snippet("")],
    }
    rule_libraries "docs/guides/rule-libraries.md" {
        toml: &[Saved("rules/shared.toml"), Saved("rules/cards.toml"), Added("pipeline.toml")],
    }
    running_live "docs/guides/running-live.md" { uses_kafka: true, toml: &[Snippet("")] }
    operating "docs/guides/operating.md" {
        uses_kafka: true,
        toml: &[Added("pipeline.toml"), Added("pipeline.toml")],
        before: &[
            ("corrflow run pipeline.toml --state state", &[APPLY, LOAD]),
            ("corrflow validate pipeline.toml", &[STOP]),
            ("corrflow dlq list", &["corrflow run pipeline.toml --out results"]),
            ("corrflow dlq replay", &[
                STOP,
                "corrflow run pipeline.toml --out results",
                STOP,
                "test $(grep -c '\"kind\":\"event\"' results/canonical.operating.card.jsonl) = 7",
            ]),
            (APPLY, &[
                "corrflow run pipeline.toml --stage ingest",
                STOP,
                "sed -i '/^brokers/a generation = 2' pipeline.toml",
            ]),
            ("corrflow recanonicalize old.toml", &[
                STOP,
                "cp examples/payments/payments.toml old.toml",
                "sed s/holder.id/payment_id/ old.toml > new.toml",
            ]),
        ],
    }
    modules "docs/modules.md" { toml: &[RunBy("tests/modules/tests/modules.rs")] }
    pipeline_reference "docs/reference/pipeline.md" { toml: &[RunBy("src/config/tests/reference.rs")] }
}
