//! The text of each kind of fault. Every list is complete, so it also shows that nothing follows on.

use super::Folder;

#[test]
fn a_misspelt_key_is_read_as_the_key_meant() {
    let edits = [
        (r#"entities = { customer = "holder""#, r#"entites = { customer = "holder""#),
        ("[scopes.fraud]", "[scopes.fraud]\noperater = \"co_occurrence\""),
        ("entity =", "entty ="),
        ("values =", "valuse ="),
        ("tumbling", "tumblng"),
        ("weight", "wieght"),
        ("[sources.calls]", "[sources.calls]\ncolour = 1"),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "8: sources.cards.entites: unknown key (did you mean `entities`?)",
            "12: sources.calls.colour: unknown key (the keys here are `path`, `topic`, `scope`, `start`, `canonical`, \
             `logsource`, `format`, `pattern`, `records`, `nulls`, `encoding`, \
             `max_record_size`, `fields`, `prefixes`, `derive`, `time`, `arrival`, \
             `time_format`, `time_zone`, `year`, `tie_break`, \
             `event_id`, `changes`, `primary_key`, `entities`, `identifiers`, `unresolved`, \
             `max_skew`, `idle_timeout`, `max_silence`, `max_future`, `dedup_window`, `latency`)",
            "19: scopes.fraud.operater: unknown key (did you mean `operator`?)",
            "20: scopes.fraud.entty: unknown key (did you mean `entity`?)",
            "21: scopes.fraud.window.tumblng: unknown key (did you mean `tumbling`?)",
            "22: scopes.fraud.valuse: unknown key (did you mean `values`?)",
            "34: scopes.fraud.events[1].wieght: unknown key (did you mean `weight`?)",
        ]
    );
}

#[test]
fn a_bad_value_gives_one_message() {
    let edits = [
        (r#""1s""#, r#""0s""#),
        (r#""5s""#, "5"),
        (r#""unbounded""#, r#""none""#),
        (r#""5m""#, r#""5 min""#),
        (r#""sum($decline.amount)""#, "7"),
        ("0.6", "1.5"),
        (r#"["amount"]"#, r#""amount""#),
        ("status = 'declined'", "status == 'declined'"),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            r#"2: tick: a tick must be above zero and at most 36500d (the default is "100ms")"#,
            r#"9: sources.cards.max_skew: expected a duration in quotes, found 5 (write it like "90s")"#,
            "15: sources.calls.max_skew: \"none\" is not a duration (write a duration, such as \"5s\", or \
             \"unbounded\" for a file in no order)",
            "19: scopes.fraud.window.tumbling: \"5 min\" is not a duration (write a whole number and one of us, \
             ms, s, m, h, d, such as \"90s\")",
            "20: scopes.fraud.values.total: expected text in quotes, found 7 (write it like values = { total = \
             \"sum($decline.amount)\" })",
            r#"26: scopes.fraud.events[0].fields: expected a list, found the text "amount" (write ["amount"])"#,
            "31: scopes.fraud.events[1].where: expected a field, a number or 'text' after `=`, found `=` (compare \
             with a single =)",
            "32: scopes.fraud.events[1].weight: 1.5 is not between 0 and 1 (write a share, such as 0.6 for 60%)",
        ]
    );
}

#[test]
fn choices_are_listed() {
    let edits = [
        (r#"time = "at""#, "time = \"at\"\nformat = \"xml\"\ntime_zone = \"Paris\"\ntime_format = \"iso\""),
        ("entity =", "emit = \"onclose\"\npriority = -1\nstate_budget = \"1 gig\"\nentity ="),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "7: sources.cards.format: unknown value `xml` (the values are `json`, `csv`, `debezium`, `syslog`, `cri`, `text`, `windows`, `evtx`)",
            r#"8: sources.cards.time_zone: "Paris" is not a time zone (did you mean "Europe/Paris"?)"#,
            "9: sources.cards.time_format: \"iso\" is not a time format (use auto, unix_s, unix_ms, unix_us, \
             unix_ns, excel or a strftime pattern such as \"%d/%m/%Y %H:%M:%S\")",
            "21: scopes.fraud.emit: unknown value `onclose` (did you mean `on_close`?)",
            "22: scopes.fraud.priority: expected a whole number from 0 to 4294967295, found -1 (write it like \
             priority = 10)",
            "23: scopes.fraud.state_budget: \"1 gig\" is not a size (write a whole number above zero and one of B, \
             KiB, MiB, GiB, TiB, such as \"256MiB\")",
        ]
    );
}

#[test]
fn missing_keys_come_with_an_example() {
    let edits = [
        (r#"path = "cards.csv""#, ""),
        (r#"max_skew = "5s""#, ""),
        (r#"window = { tumbling = "5m" }"#, ""),
        (r#"role = "decline""#, ""),
        ("total > 500", "totl > 500"),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            r#"4: sources.cards: the key `path` is missing (add a line like path = "cards.jsonl")"#,
            "4: sources.cards: the key `max_skew` is missing (say how far out of order records may be: max_skew = \
             \"5s\", or \"unbounded\" if unsorted)",
            r#"17: scopes.fraud: the key `window` is missing (add a line like window = { tumbling = "5m" })"#,
            "21: scopes.fraud.having: `having` reads the scope's values, and `totl` is not one (its values are total)",
            r#"28: scopes.fraud.events[1]: the key `role` is missing (add a line like role = "decline")"#,
        ]
    );
}

#[test]
fn a_class_without_identifiers_is_shown_an_example_that_it_accepts() {
    let example = r#"identifiers = { id = "exact", email = "lower" }"#;
    let with_class = |keys: &str| format!("[entities.person]\n{keys}\n[scopes.fraud]");
    assert_eq!(
        Folder::new().faults(&[("[scopes.fraud]", &with_class(""))]),
        [format!("17: entities.person: the key `identifiers` is missing (list them, the best first, as in {example})")]
    );
    Folder::new().loaded(&[("[scopes.fraud]", &with_class(example))]);
}

#[test]
fn references_are_checked() {
    let edits = [
        (r#""customer""#, r#""card""#),
        (r#"source = "cards""#, r#"source = "card""#),
        (r#"role = "decline""#, r#"role = "call""#),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "18: scopes.fraud.entity: the source `calls` has no entity class `card` (declare it in \
             [sources.calls], as in entities = { card = \"FIELD\" }; the classes there are `customer`)",
            "29: scopes.fraud.events[1].role: the scope already has a role `call` (rename one, or make them one \
             role with OR in its `where`)",
            "30: scopes.fraud.events[1].source: there is no source `card` (did you mean `cards`?)",
        ]
    );
}

#[test]
fn an_unknown_operator_hides_only_its_own_keys() {
    let edits = [("window =", "operator = \"magic\"\nspell ="), (r#""customer""#, r#""custmer""#)];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "18: scopes.fraud.entity: the sources `calls`, `cards` have no entity class `custmer` (did you mean \
             `customer`?)",
            "19: scopes.fraud.operator: there is no operator `magic` (the operators are `co_occurrence`, `sequence`, `deviation`, `first_seen`, `single_event`)",
        ]
    );
}

#[test]
fn keys_in_the_wrong_table_are_sent_home() {
    let edits = [
        (r#"max_skew = "5s""#, "max_skew = \"5s\"\ntick = \"1s\""),
        ("entity =", "where = \"a = 1\"\nentity ="),
        ("weight =", "min_confidence ="),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "10: sources.cards.tick: this key is in the wrong table (move it to the top of the file, above all \
             headers)",
            "19: scopes.fraud.where: this key is in the wrong table (it belongs to a role, so move it below a \
             [[...events]] header)",
            "34: scopes.fraud.events[1].min_confidence: this key is in the wrong table (it belongs to the scope, \
             so move it above the scope's first [[...events]] header)",
        ]
    );
}

#[test]
fn names_must_suit_files_and_topics() {
    let edits = [
        (r#""payments""#, r#""../pay""#),
        ("card =", r#""my card" = "bank", card ="#),
        (
            "[scopes.fraud]",
            "[scopes.Fraud]\nentity = \"card\"\nwindow = \"global\"\n\
             events = [{ role = \"a b\", source = \"cards\" }]\n[scopes.fraud]",
        ),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "1: name: \"../pay\" cannot be the name of a pipeline (it goes into file and topic names, so use \
             letters, digits, _ and -, such as `___pay`)",
            "8: sources.cards.entities.\"my card\": \"my card\" cannot be the name of an entity class (it goes \
             into file and topic names, so use letters, digits, _ and -, such as `my_card`)",
            "20: scopes.Fraud.events[0].role: \"a b\" cannot be the name of a role (use letters, digits, _ and -, \
             so that it can stand in $ROLE.FIELD)",
            "21: scopes.fraud: the name differs from `Fraud` only in case (rename one, as some file systems take \
             them for the same)",
        ]
    );
}

#[test]
fn paths_must_lead_to_files() {
    let edits = [(r#""cards.csv""#, r#"["card.csv", "*.tsv", ".", "a[", ""]"#)];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            r#"5: sources.cards.path[0]: there is no file "card.csv" (did you mean "cards.csv"?)"#,
            "5: sources.cards.path[1]: no file matches \"*.tsv\" (a path is relative to the folder of the pipeline \
             file)",
            r#"5: sources.cards.path[2]: "." is a directory (name the files in it, such as "./*.jsonl")"#,
            "5: sources.cards.path[3]: \"a[\" is not a valid glob: invalid range pattern (write it like \
             \"logs/*.jsonl\")",
            r#"5: sources.cards.path[4]: the path is empty (write it like path = "cards.jsonl")"#,
        ]
    );
}

#[test]
fn a_column_that_the_header_lacks_is_located_at_its_key() {
    let edits = [
        (r#""number""#, r#""numbr""#),
        (".amount", ".amout"),
        ("status = 'declined'", r#"status = \"declined\""#),
        (r#"["status", "amount"]"#, "[\"amount\",\n\"state\"]"),
    ];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            "8: sources.cards.entities.card[1]: the header of \"cards.csv\" has no column `numbr` (did you mean \
             `number`?)",
            "20: scopes.fraud.values.total: the header of \"cards.csv\" has no column `amout` (did you mean \
             `amount`?)",
            "31: scopes.fraud.events[1].where: the header of \"cards.csv\" has no column `declined` (text goes in \
             single quotes, as in 'declined'; the columns are `id`, `at`, `holder`, `bank`, `number`, `status`, \
             `amount`)",
            "34: scopes.fraud.events[1].fields[1]: the header of \"cards.csv\" has no column `state` (did you mean \
             `status`?)",
        ]
    );
}

#[test]
fn where_cannot_read_other_roles() {
    let edits = [("'declined'", "$call.status")];
    assert_eq!(
        Folder::new().faults(&edits),
        ["31: scopes.fraud.events[1].where: `where` sees one event alone, so it cannot read `$call.status` (for \
             the event's own field, write `status`)",]
    );
}

#[test]
fn missing_quotes_do_not_hide_other_faults() {
    let edits = [(r#""5s""#, "5s"), (r#""calls""#, "calls"), ("0.6", r#""0.6""#)];
    assert_eq!(
        Folder::new().faults(&edits),
        [
            r#"9: sources.cards.max_skew: `5s` is not a TOML value (text goes in quotes: "5s")"#,
            r#"25: scopes.fraud.events[0].source: `calls` is not a TOML value (text goes in quotes: "calls")"#,
            r#"32: scopes.fraud.events[1].weight: expected a number, found the text "0.6" (remove the quotes)"#,
        ]
    );
}

#[test]
fn a_broken_document_gives_its_first_fault_only() {
    let edits = [(r#""5m" }"#, r#""5m""#)];
    assert_eq!(
        Folder::new().faults(&edits),
        ["20: missing comma between key-value pairs, expected `,` (a pipeline is TOML: [table] headers and key \
             = value lines, with quotes and brackets in pairs)",]
    );
}

#[test]
fn a_role_needs_double_brackets() {
    let edits = [(
        "[scopes.fraud]",
        "[scopes.other]\nentity = \"card\"\nwindow = \"global\"\n[scopes.other.events]\nrole = \"a\"\n[scopes.fraud]",
    )];
    assert_eq!(
        Folder::new().faults(&edits),
        ["20: scopes.other.events: expected a list of tables (start each role with [[scopes.other.events]], in \
             double brackets)",]
    );
}

#[test]
fn a_source_needs_a_name() {
    let edits = [("[sources.cards]", "[[sources]]"), ("[sources.calls]", "[[sources]]")];
    assert_eq!(
        Folder::new().faults(&edits),
        ["4: sources: expected a table (give each its own header, such as [sources.NAME])",]
    );
}
