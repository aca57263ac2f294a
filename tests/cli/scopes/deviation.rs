//! `deviation`, where the dataflow's own tests do not reach.

use serde_json::json;

use crate::support::handwritten::{columns, replay, source};

#[test]
fn large_values_that_lie_close_together_keep_their_spread() {
    let pipeline = source("meter", "")
        + r#"
[scopes.odd]
operator = "deviation"
entity = "customer"
window = { tumbling = "1s" }
horizon = "16s"
warm_up = 4
events = [{ role = "level", source = "meter", measure = "max(level)", min_spread = 0 }]
"#;
    let reading =
        |(at, over): (i64, i64)| json!({ "at": at, "seen": at, "who": "ann", "level": 7_000_000_000_000 + over });
    let readings: Vec<_> = (1..).zip([1, 3, 1, 3, 7]).map(reading).collect();
    let scratch = replay(&pipeline, &[("meter", &readings)]);
    assert_eq!(columns(&scratch, "correlation.odd", &["/values/level_spread", "/values/score"]), ["1 5"]);
}
