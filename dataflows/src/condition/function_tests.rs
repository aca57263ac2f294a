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
    assert_all(number("1"), &["hour_of_day(at, 'Europe/Paris')", "hour_of_day(trim('Feb 29 01:30:00'))"]);
    for (from, to) in [("Dec 31", "Jan  1"), ("Feb 28", "Mar  1"), ("Feb 28", "Feb 29"), ("2030-12-31", "Jan  1")] {
        assert_all(number("1"), &[&format!("seconds_between(trim('{from} 23:59:59'), trim('{to} 00:00:00'))")]);
    }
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

/// The text of an expression whose fields all hold `input`.
fn of(expression: &str, input: &str) -> Option<String> {
    match Expression::compile(expression, &mut |_| Ok(0)).unwrap().evaluate(&One(input)) {
        Value::Null => None,
        Value::Text(text) => Some(text.into_owned()),
        Value::Number(number) => Some(number.to_string()),
        Value::Truth(truth) => Some(truth.to_string()),
    }
}

#[test]
fn an_address_has_one_spelling() {
    let four = [
        " 192.0.2.10",
        "::FFFF:192.0.2.10",
        "::ffff:c000:20a",
        "192.0.2.10:443",
        "[::ffff:192.0.2.10]:1",
        "192.000.002.010",
    ];
    let six = ["2001:0DB8:0:0:0:0:0:1", "[2001:db8::1]", "[2001:db8::1%3]:22", "2001:db8::0:1%eth0"];
    four.iter().for_each(|text| assert_eq!(of("ip(a)", text).as_deref(), Some("192.0.2.10"), "{text}"));
    six.iter().for_each(|text| assert_eq!(of("ip(a)", text).as_deref(), Some("2001:db8::1"), "{text}"));
    for text in ["-", "host", "192.0.2", "192.0.2.010", "192.0.2.256", "1.2.3.4:x", "[::1", "1.2.3.4/8", "1:2", "7"] {
        assert_eq!(of("ip(a)", text), None, "{text}");
    }
}

#[test]
fn addresses_are_tested_against_networks_of_their_version() {
    let test = "in_network(a, '10.9.0.0/16', '10.1.2.3/8', '::ffff:172.16.0.0/108', '192.0.2.7', '2001:db8::/32')";
    for text in ["10.0.0.0", "10.255.255.255", "::ffff:10.9.0.1", "172.31.0.1", "192.0.2.7", "2001:DB8:ffff::1"] {
        assert_eq!(of(test, text).as_deref(), Some("true"), "{text}");
    }
    for text in ["9.255.255.255", "100.1.1.1", "172.32.0.1", "192.0.2.8", "2001:db9::", "::a00:1"] {
        assert_eq!(of(test, text).as_deref(), Some("false"), "{text}");
    }
    assert_eq!(of("in_network(a, '::/0')", "10.0.0.1").as_deref(), Some("false"));
    assert_eq!(of("in_network('10.0.0.1', '::1', a)", "10.0.0.0/24").as_deref(), Some("true"));
    assert_eq!([of(test, "-"), of("in_network('10.0.0.1', '::1', a)", "-")], [None, None]);
}

#[test]
fn base64_gives_the_text_that_was_encoded() {
    for (encoded, text) in [
        ("d2hvYW1pPz8+", Some("whoami??>")),
        ("d2hv\r\nYW1pPz8-", Some("whoami??>")),
        ("Wm/Dqw==", Some("Zoë")),
        ("Wm_Dqw", Some("Zoë")),
        ("aQBlAHgA", Some("iex")),
        ("Y3VybCD/", Some("curl \u{fffd}")),
        ("test", None),
        ("not base64!", None),
    ] {
        assert_eq!(of("base64_decode(a)", encoded).as_deref(), text, "{encoded}");
    }
}

#[test]
fn length_counts_characters_and_number_takes_a_decimal_mark() {
    assert_all(number("10"), &["length(name)", "length(1234567890)"]);
    assert_all(number("1250"), &["number('1,250', '.')", "number('1.250 €', ',')"]);
    assert_all(number("1.25"), &["number('1,250', ',')", "number('1.250', '.')"]);
    assert_all(Value::Null, &["number('1.25', ',')", "number('1,25', '.')"]);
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
        ("sqrt(n)", "there is no function `sqrt`; the functions are abs, base64_decode, cef, coalesce,"),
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
        ("in_network(name, '10.0.0.0/33')", "'10.0.0.0/33' is not a network"),
        ("in_network('10.0.0.0/8', name)", "argument 1 of `in_network` must be an address"),
        ("number(n, ';')", "argument 2 of `number` must be the decimal mark, '.' or ','"),
        ("abs(n) = 'x'", "a number is compared with the text 'x'"),
    ] {
        let error = Expression::compile(text, &mut resolve).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

fn any_call(rng: &mut fastrand::Rng, depth: usize) -> String {
    let leaves = "n name line ok none at millis NULL TRUE 0 1 -1.5 1e999 '' 'UTC' '(.)' '(' ) , *";
    let names = "abs base64_decode coalesce concat distance_km hour_of_day in_network ip length lower number \
                 regexp_extract seconds_between trim upper";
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

#[test]
fn hashes_that_overflow_as_numbers_are_not_equal() {
    assert_all(Value::Truth(true), &["trim('12e4567') <> trim('99e9999')", "trim('1e3') = trim('1000')"]);
}
