//! The JSON Schema of a scope's `window`. The manual's table of windows is made from its descriptions and examples.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::event::Duration;
use crate::window::Windows;

impl JsonSchema for Windows {
    fn schema_name() -> Cow<'static, str> {
        "Window".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let length = generator.subschema_for::<Duration>();
        let period = json_schema!({ "type": "string", "pattern": "^([0-9]+(us|ms|s|m|h|d)|1w|1mo)$" });
        let mut tables = [
            json_schema!({
                "description": "Windows that follow one another, aligned to the Unix epoch. `\"1w\"` and `\"1mo\"` are \
                    calendar weeks, from Monday, and months. These and `\"1d\"` can be in a time `zone`.",
                "examples": [{ "tumbling": "5m" }, { "tumbling": "1d", "zone": "Europe/Paris" }],
                "properties": { "tumbling": period, "zone": { "type": "string" } },
                "required": ["tumbling"],
            }),
            json_schema!({
                "description": "Windows that overlap. They start at the multiples of `every`, which is at most their length.",
                "examples": [{ "sliding": "1h", "every": "5m" }],
                "properties": { "sliding": length, "every": length },
                "required": ["sliding", "every"],
            }),
            json_schema!({
                "description": "Events that are less than this gap apart share a window, from the first to the last plus the gap.",
                "examples": [{ "session": "30m" }],
                "properties": { "session": length },
                "required": ["session"],
            }),
            json_schema!({
                "description": "One window around each event of the first role. Either key can be left out, and is then `\"0s\"`.",
                "examples": [{ "before": "2h", "after": "10m" }],
                "properties": { "before": length, "after": length },
                "minProperties": 1,
            }),
        ]
        .to_vec();
        for table in &mut tables {
            table.insert("type".into(), "object".into());
            table.insert("additionalProperties".into(), false.into());
        }
        tables.push(json_schema!({
            "description": "One window for all time. It closes when the input of a replay ends, and never in a live run.",
            "examples": ["global"],
            "const": "global",
        }));
        json_schema!({ "title": "Window", "anyOf": tables })
    }
}
