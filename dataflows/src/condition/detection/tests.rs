//! Detections on hand-made records.

use serde_json::{Value, json};

use super::{Detection, Expected, Placement, RegexFlags, TimePart, Wildcard};
use crate::condition::test_record::{Record, slot_of};
use crate::condition::{Case, Comparison, Condition};

fn field(name: &str, expected: Expected) -> Detection {
    Detection::Field(name.to_owned(), vec![expected])
}

fn text(wildcard: Wildcard) -> Expected {
    Expected::Text(wildcard, Case::Insensitive)
}

fn holds(detection: &Detection, record: Value) -> bool {
    Condition::detect(detection, &mut slot_of).unwrap().evaluate(&Record::new(&record)).unwrap()
}

/// Checks values of the field `a` for which it is true, and others for which its negation is.
#[track_caller]
fn separates(expected: Expected, accepted: Value, refused: Value) {
    let test = field("a", expected);
    for (values, truth) in [(accepted, true), (refused, false)] {
        for value in values.as_array().unwrap() {
            let record = json!({ "a": value, "b": "Ann" });
            assert_eq!(holds(&test, record.clone()), truth, "{test} on {value}");
            assert_eq!(holds(&Detection::Not(test.clone().into()), record), !truth, "not {test} on {value}");
        }
    }
}

#[test]
fn wildcards_match_in_any_case_and_take_empty_text_as_text() {
    let pattern = Wildcard::literal(r"\É*").any_character().text(".exe").placed(Placement::End);
    separates(text(pattern), json!([r"C:\é*1.EXE", ["x", r"\É*ß.exe"]]), json!([r"\éa1.exe", r"\é*.exe", null, []]));
    separates(Expected::Text(Wildcard::contains("Ab"), Case::Sensitive), json!(["xAb"]), json!(["ab"]));
    separates(text(Wildcard::literal("1")), json!([1, "1"]), json!([11, true]));
    separates(text(Wildcard::default()), json!(["", ["x", ""]]), json!([null, "x"]));
    separates(text(Wildcard::default().any_text()), json!(["", "x"]), json!([null]));
    separates(text(Wildcard::contains("\"key\"")), json!([{ "Key": 1 }]), json!([{}, "key"]));
}

#[test]
fn null_is_neither_empty_nor_absent_alone() {
    separates(Expected::Null, json!([null, []]), json!(["", "x", { "k": 1 }]));
    separates(Expected::Exists, json!([null, "", "x"]), json!([]));
    assert!(holds(&field("a", Expected::Null), json!({})));
    assert!(!holds(&field("a", Expected::Exists), json!({})));
}

#[test]
fn typed_values_are_false_of_what_is_not_of_their_type() {
    separates(Expected::Number(Comparison::AtLeast, 16_i64.into()), json!([16, "0x10"]), json!([15.5, "0xf", "many"]));
    separates(Expected::Network("10.0.0.0/8".into()), json!(["10.1.2.3", "::ffff:10.0.0.1"]), json!(["11.0.0.1", "-"]));
    let hour = Expected::TimePart(TimePart::Hour, Comparison::Equal, 23);
    let late = json!(["2026-03-01T23:10:00+05:00", "2026-03-01 23:10:00.5", "2026-03-01T23:00:00Z", 1_772_406_000]);
    separates(hour, late, json!(["2026-03-01T18:10:00-05:00", "late"]));
    let flags = RegexFlags { ignores_case: true, is_multiline: true, ..RegexFlags::default() };
    separates(Expected::Regex("^b.$".into(), flags), json!(["a\nBc"]), json!(["abc", "b\n"]));
    separates(Expected::Field("b".into(), Placement::End, Case::Insensitive), json!(["JOANN"]), json!(["anne", null]));
}

#[test]
fn keywords_search_values_and_not_keys() {
    let search = Detection::Keywords(vec![text(Wildcard::contains("a b"))]);
    assert!(holds(&search, json!({ "x": { "y": ["1", "A Bc"] } })));
    assert!(!holds(&search, json!({ "a b": "a", "c": "b" })));
}

#[test]
fn selections_tell_which_tests_failed() {
    let tests = vec![field("a", text(Wildcard::contains("it's"))), field("b", Expected::Null)];
    let selection = Detection::Selection("main".into(), Detection::All(tests).into());
    let detection = Detection::All(vec![selection.clone(), Detection::Not(selection.into())]);
    let condition = Condition::detect(&detection, &mut slot_of).unwrap();
    let main = "main: (a contains 'it''s' and b is null)";
    assert_eq!(condition.text(), format!("({main} and not {main})"));
    let [outcome] = &condition.selections(&Record::new(&json!({ "a": "no" })))[..] else { panic!("not one") };
    let tests: Vec<_> = outcome.tests.iter().map(|test| (test.text, test.holds)).collect();
    assert_eq!((outcome.name, outcome.holds), ("main", false));
    assert_eq!(tests, [("a contains 'it''s'", false)]);
}

#[test]
fn faults_are_named() {
    let error = |detection| Condition::detect(&detection, &mut slot_of).unwrap_err().message;
    assert!(error(field("a", Expected::Network("10/8".into()))).contains("not a network"));
    assert!(error(field("a", Expected::Regex("(?=a)".into(), RegexFlags::default()))).contains("look-around"));
    assert!(error((0..200).fold(Detection::All(vec![]), |it, _| Detection::Not(it.into()))).contains("deeply"));
}
