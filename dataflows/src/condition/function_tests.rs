//! Functions from text to value, and the messages for calls that cannot be compiled.

use super::{Condition, ConditionError, Expression, Fields, Value};
use crate::number::Number;

const ROW: [(&str, Option<&str>); 9] = [
    ("n", Some("-10")),
    ("name", Some("Zoë STRAßE")),
    ("line", Some("user=ann took 0750 ms")),
    ("ok", Some("True")),
    ("none", None),
    ("at", Some("2026-07-01T23:30:00Z")),
    ("millis", Some("1782948601500")),
    ("$added.payee", Some("ANN")),
    ("$listed", Some("true")),
];

struct Row;

impl Fields for Row {
    fn text(&self, slot: usize) -> Option<&str> {
        ROW[slot].1
    }
}

fn resolve(name: &str) -> Result<usize, ConditionError> {
    ROW.iter().position(|(known, _)| *known == name).ok_or_else(|| ConditionError::new("no such field", "check it"))
}

fn assert_all(expected: Value<'_>, texts: &[&str]) {
    for text in texts {
        let expression = Expression::compile(text, &mut resolve).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(expression.evaluate(&Row), expected, "{text}");
    }
}

fn number(text: &str) -> Value<'_> {
    Value::Number(Number::parse(text).unwrap())
}

#[test]
fn text_functions_give_text() {
    assert_all(
        Value::Text("zoë straße".into()),
        &["lower(name)", "LOWER(lower(name))", "trim(concat(' ', lower(name), '\u{a0}'))"],
    );
    assert_all(Value::Text("ZOË STRASSE".into()), &["upper(name)"]);
    assert_all(Value::Text("-10:2.5".into()), &["concat(n, ':', 5 / 2, coalesce(none, ''))"]);
    let extracts = ["regexp_extract(line, 'user=(\\w+)', 1)", "regexp_extract(lower($added.payee), 'a.*', 0)"];
    assert_all(Value::Text("ann".into()), &extracts);
    assert_all(Value::Text("-10".into()), &["n", "coalesce(none, NULL, n, 'x')"]);
}

#[test]
fn number_functions_give_numbers() {
    assert_all(number("10"), &["abs(n)", "abs(10)", "coalesce(none, name, 10)", "-coalesce(n, 0)"]);
    assert_all(number("9223372036854775808"), &["abs(-9223372036854775808)"]);
    assert_all(
        number("1.5"),
        &["seconds_between(at, millis)", "-seconds_between(millis + 0, '2026-07-02 01:30+02:00')"],
    );
    assert_all(
        number("23"),
        &["hour_of_day(at)", "hour_of_day(-0.5)", "hour_of_day('2026-01-01 22:00', 'Europe/Paris')"],
    );
    assert_all(number("1"), &["hour_of_day(at, 'Europe/Paris')"]);
    // A degree, and half, of a great circle.
    assert_all(number("111.195"), &["distance_km(0, 179.5, 0, -179.5)", "distance_km(n, 7, -11, 7)"]);
    assert_all(number("20015.114"), &["distance_km(90, 0, -90, 0)", "distance_km(0, 0, 0, 180)"]);
    assert_all(Value::Truth(true), &["distance_km(51.5074, -0.1278, 48.8566, 2.3522) BETWEEN 343 AND 344"]);
}

#[test]
fn null_or_unreadable_arguments_give_null() {
    assert_all(
        Value::Null,
        &["lower(none)", "upper(NULL)", "trim('  ')", "concat(n, none)", "abs(name)", "coalesce(none, NULL)"],
    );
    assert_all(Value::Null, &["seconds_between(at, name)", "hour_of_day(none)", "lower(none) IN ('a')"]);
    assert_all(Value::Null, &["distance_km(91, 0, 0, 0)", "distance_km(0, 0, 0, -181)", "distance_km(0, none, 0, 0)"]);
    let extracts =
        ["regexp_extract(line, 'x(y)', 1)", "regexp_extract(line, 'u(x)?', 1)", "regexp_extract(n, 'x*', 0)"];
    assert_all(Value::Null, &extracts);
    let half = "x".repeat(600_000);
    assert_eq!(Expression::compile("concat(a, a)", &mut |_| Ok(0)).unwrap().evaluate(&One(&half)), Value::Null);
}

struct One<'a>(&'a str);

impl Fields for One<'_> {
    fn text(&self, _: usize) -> Option<&str> {
        Some(self.0)
    }
}

#[test]
fn computed_text_is_read_as_what_stands_beside_it() {
    let took = "regexp_extract(line, '[0-9]+', 0)";
    for text in [
        &format!("{took} = 750 AND {took} <> '750' AND {took} = concat(7, 50) AND {took} > n AND {took} IN (1, 750)"),
        "lower($added.payee) IN ('zed', 'ann', 'b') AND upper(line) NOT IN ('a') AND 'ann' = lower($added.payee)",
        "lower(name) LIKE 'zo_ %' AND lower(none) IS NULL AND lower(ok) AND upper(ok) = TRUE",
        "coalesce(none, $listed, FALSE) AND NOT coalesce(none > 1, name, FALSE) AND $listed",
    ] {
        assert!(Condition::compile(text, &mut resolve).unwrap().holds(&Row), "{text}");
    }
}

#[test]
fn calls_that_do_not_fit_are_explained() {
    let many = (0..65).map(|n| format!("regexp_extract(n, '{n}', 0)")).collect::<Vec<_>>().join(", ");
    for (text, expected) in [
        ("lowr(name)", "there is no function `lowr`; did you mean `lower`?"),
        ("hour(at)", "there is no function `hour`; did you mean `hour_of_day`?"),
        ("sqrt(n)", "there is no function `sqrt`; the functions are abs, coalesce, concat,"),
        ("abs()", "`abs` takes 1 argument, not 0; write it like abs(amount)"),
        ("coalesce(n)", "`coalesce` takes at least 2 arguments, not 1"),
        ("hour_of_day(at, 'UTC', 1)", "`hour_of_day` takes 1 or 2 arguments, not 3"),
        ("distance_km(1, 2, 'x', 4)", "argument 3 of `distance_km` must be a number, not text"),
        ("lower(n > 1)", "argument 1 of `lower` must be text or a number, not a truth value"),
        ("coalesce(n > 1, 0)", "argument 2 of `coalesce` must be true or false"),
        ("seconds_between(at, 'noon')", "argument 2 of `seconds_between` must be a field, or a time"),
        ("hour_of_day(at, 'Paris')", "'Paris' is not a time zone; did you mean 'Europe/Paris'?"),
        ("hour_of_day(at, name)", "argument 2 of `hour_of_day` must be a time zone in single quotes"),
        ("regexp_extract(line, name, 1)", "argument 2 of `regexp_extract` must be a pattern in single quotes"),
        ("regexp_extract(line, '(a', 1)", "the pattern is not valid: unclosed group;"),
        ("regexp_extract(line, '(a)', 2)", "the pattern has no group 2; groups count from 1 and its last is 1"),
        ("regexp_extract(line, 'a', n)", "argument 3 of `regexp_extract` must be the number of a group"),
        ("regexp_extract(line, '((a{999}){999}){999}', 1)", "the pattern is too large"),
        (&format!("concat({many})"), "there are more than 64 patterns"),
        ("abs(n) = 'x'", "a number is compared with the text 'x'"),
    ] {
        let error = Expression::compile(text, &mut resolve).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

fn any_call(rng: &mut fastrand::Rng, depth: usize) -> String {
    let leaves = "n name line ok none at millis NULL TRUE 0 1 -1.5 1e999 '' 'UTC' '(.)' '(' ) , *";
    let names = "abs coalesce concat distance_km hour_of_day lower regexp_extract seconds_between trim upper";
    let pick = |rng: &mut fastrand::Rng, words: &'static str| rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap();
    match rng.usize(..6) {
        choice if depth == 0 || choice < 2 => pick(rng, leaves).to_owned(),
        2 => {
            format!("{} {} ({})", any_call(rng, depth - 1), pick(rng, "= < + / IN LIKE AND"), any_call(rng, depth - 1))
        }
        _ => {
            let arguments: Vec<_> = (0..rng.usize(1..5)).map(|_| any_call(rng, depth - 1)).collect();
            format!("{}({})", pick(rng, names), arguments.join(", "))
        }
    }
}

#[test]
fn any_call_is_explained_or_agrees_with_its_null_test() {
    let (mut rng, mut values) = (fastrand::Rng::with_seed(4), 0);
    for _ in 0..5000 {
        let text = any_call(&mut rng, 2);
        match Expression::compile(&text, &mut resolve) {
            Ok(expression) => {
                let is_null = expression.evaluate(&Row) == Value::Null;
                assert_all(Value::Truth(is_null), &[&format!("({text}) IS NULL")]);
                values += usize::from(!is_null && text.contains('('));
            }
            Err(error) => assert!(!error.message.is_empty() && !error.help.is_empty(), "{text}"),
        }
    }
    assert!(values > 50, "{values}");
}
