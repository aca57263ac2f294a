//! Warnings about topics that would lose rows, aliases or the ledger.

use crate::pipeline::Pipeline;
use crate::process::assert_says;

#[test]
fn each_setting_that_can_lose_rows_is_named_at_the_start_and_no_other() {
    let Some(pipeline) = Pipeline::new("keeping") else { return };
    let (compact, lag) = (("cleanup.policy", "compact"), ("min.compaction.lag.ms", "3600000"));
    let tables: [(&str, &[(&str, &str)]); 6] = [
        ("timed", &[("retention.ms", "172800000")]),
        ("sized", &[("retention.ms", "-1"), ("retention.bytes", "1000000")]),
        ("both", &[("cleanup.policy", "compact,delete"), ("retention.ms", "3600000"), lag]),
        ("forgetful", &[compact, lag, ("delete.retention.ms", "86400000")]),
        ("sound", &[compact, lag, ("retention.ms", "1000"), ("delete.retention.ms", "604800000")]),
        ("provisioned", &[]),
    ];
    let mut pipeline = pipeline;
    for (name, config) in tables {
        if !config.is_empty() {
            pipeline.broker.create_topic(&format!("keeping.{name}"), 1, config);
        }
        pipeline =
            pipeline.add("[scopes.NAME]", &format!("context.{name} = {{ table = \"{name}\", matches = \"note\" }}"));
        pipeline =
            pipeline.replace("[sources.cards]", &format!("[tables.{name}]\ntopic = \"NAME.{name}\"\n[sources.cards]"));
    }
    let aliases = "[entities.person]\nidentifiers = { id = \"exact\", card = \"exact\" }\n\
                   [aliases.links]\ntopic = \"NAME.links\"\n\
                   entity = \"person\"\nidentifiers = { id = \"id\", card = \"card\" }\n[sources.cards]";
    pipeline.broker.create_topic("keeping.links", 1, &[("retention.ms", "7200000")]);
    pipeline.broker.create_topic("manifest.keeping", 1, &[("retention.ms", "604800000")]);
    let said = pipeline.replace("[sources.cards]", aliases).with_topics().run("").stop();
    let warnings = [
        "\"keeping.timed\" deletes records after 2d, so rows",
        "\"keeping.sized\" deletes records beyond 1000000 bytes",
        "\"keeping.both\" deletes records after 1h",
        "\"keeping.forgetful\" drops tombstones after 1d",
        "delete.retention.ms to 604800000",
        "\"keeping.links\" deletes records after 2h, so aliases",
        "the ledger topic \"manifest.keeping\" deletes records after 7d",
    ];
    assert_says(&said, &warnings);
    assert!(!said.contains("\"keeping.sound\"") && !said.contains("\"keeping.provisioned\""), "{said}");
}
