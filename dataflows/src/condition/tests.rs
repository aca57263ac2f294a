//! Conditions from text to truth, and the messages for those that cannot be compiled.

use super::{Condition, ConditionError, Fields};

const ROW: [(&str, Option<&str>); 13] = [
    ("n", Some("10")),
    ("nine", Some("9.0")),
    ("kind", Some("call")),
    ("note", Some("it's fine")),
    ("ok", Some("True")),
    ("none", None),
    ("long", Some("123456789012345678901234567890")),
    ("holder.id", Some("7")),
    ("odd:name", Some("2")),
    ("$added.payee", Some("call")),
    ("empty", None),
    ("blank", Some("  ")),
    ("price", Some("$1,250.10")),
];

struct Row;

impl Fields for Row {
    fn text(&self, slot: usize) -> Option<&str> {
        ROW[slot].1
    }

    fn is_empty_text(&self, slot: usize) -> bool {
        ROW[slot].0 == "empty"
    }
}

fn compile(text: &str) -> Result<Condition, ConditionError> {
    Condition::compile(text, &mut |name| {
        let slot = ROW.iter().position(|(known, _)| *known == name);
        slot.ok_or_else(|| ConditionError::new(format!("no field `{name}`"), "check the name"))
    })
}

fn assert_all(expected: Option<bool>, conditions: &[&str]) {
    for text in conditions {
        let condition = compile(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(condition.test.evaluate(&Row), expected, "{text}");
        assert_eq!(condition.holds(&Row), expected == Some(true), "{text}");
    }
}

#[test]
fn only_a_test_of_emptiness_keeps_empty_text() {
    let tests = |text| compile(text).unwrap().tests_for_empty();
    let keeping = ["kind <> ''", "kind IN ('a', '')", "kind LIKE ''", "trim(kind) = ''", "LENGTH(kind) < 3"];
    assert!(keeping.iter().all(|it| tests(it)));
    assert!(!["note = 'it''s'", "kind = 'length'", "replace(kind, 'a', '') = 'b'"].iter().any(|it| tests(it)));
}

#[test]
fn a_field_is_read_as_what_stands_beside_it() {
    assert_all(Some(true), &["n > 9", "n < '9'", "n > nine", "nine = 9", "nine <> '9'", "n < kind", "ok = TRUE", "ok"]);
    assert_all(Some(true), &["long > 123456789012345678901234567889", "long - 1 < long", "'call' = kind"]);
    assert_all(None, &["kind > 5", "kind + 1 = 1", "kind = TRUE", "kind", "none = none", "n / 0 = 1", "n = NULL"]);
}

#[test]
fn logic_has_three_values() {
    assert_all(Some(true), &["none = 1 OR n = 10", "none IS NULL", "kind * 1 IS NULL", "(n > 1) IS NOT NULL"]);
    assert_all(Some(false), &["none = 1 AND n = 11", "n BETWEEN none AND 5", "NOT n = 10"]);
    assert_all(None, &["NOT none = 1", "none = 1 OR FALSE", "none = 1 AND TRUE", "n NOT BETWEEN none AND 50"]);
}

#[test]
fn each_item_of_a_list_is_compared_in_its_own_way() {
    assert_all(Some(true), &["kind IN ('z', 'call', 'message')", "n IN (30, -1, 1e1)", "kind IN (1, 'call')"]);
    assert_all(Some(true), &["n NOT IN ('10.0', nine)", "n + 1 IN (11)", "n IN (none, 10)", "ok IN (FALSE, TRUE)"]);
    assert_all(None, &["kind IN (1, 'x')", "n NOT IN (1, NULL)", "none IN ('a')"]);
}

#[test]
fn operators_bind_as_in_sql() {
    assert_all(Some(true), &["2 + 3 * 4 = 14", "n - 3 - 2 = 5", "n / 4 = 2.5", "-n * 2 = -20", "n--1 = 11", ".5 < 1"]);
    assert_all(Some(true), &["TRUE OR TRUE AND FALSE", "not n = 1 and n between 1 and 10", "(n > 1) + (n > 2) = 2"]);
    assert_all(Some(true), &["note LIKE 'it''s f_n%'", "kind NOT LIKE 'C%'", "NOT (n) < 5", "NOT NOT ok"]);
}

#[test]
fn patterns_may_ignore_case_and_have_an_escape() {
    assert_all(
        Some(true),
        &["kind ILIKE 'CA_L'", "kind NOT ilike 'X%'", "upper(note) ILIKE '%Fine'", "'ΟΔΟΣ' ILIKE 'οδος'"],
    );
    assert_all(
        Some(true),
        &["'5%_' LIKE '5!%!_' ESCAPE '!' AND ok", "'a\\b' LIKE 'a\\b'", "'A\\' ILIKE 'a\\\\' escape '\\'"],
    );
    assert_all(Some(false), &["'50' LIKE '5!%' ESCAPE '!'", "kind ILIKE 'cal'"]);
    assert_all(None, &["none ILIKE '%'", "none NOT LIKE 'a' ESCAPE '!'"]);
}

#[test]
fn only_a_comparison_with_empty_text_tells_that_from_null() {
    assert_all(Some(true), &["empty = ''", "'' = empty", "empty IN ('a', '')", "empty LIKE ''", "empty IS NULL"]);
    assert_all(Some(true), &["lower(empty) IN ('', 'a')", "trim(blank) = ''", "length(empty) = 0", "kind <> ''"]);
    assert_all(Some(true), &["coalesce(none, empty) = ''", "coalesce(empty, kind) <> ''", "kind NOT IN ('', 'a')"]);
    assert_all(Some(false), &["empty <> ''", "empty NOT IN ('', 'a')", "blank = ''", "trim(blank) <> ''"]);
    assert_all(None, &["none = ''", "none <> ''", "trim(none) = ''", "empty <> 'a'", "length(none) = 0"]);
}

#[test]
fn arithmetic_is_exact() {
    assert_all(Some(true), &["0.1 * 3 = 0.3", "0.1 + 0.2 = 0.3", "0.3 / 0.1 = 3", "price - 0.1 = 1250", "price > n"]);
    assert_all(
        Some(true),
        &["n / 3 * 3 = n", "1 / 3 + 2 / 3 = 1", "abs(n / -3) * 3 = 10", "1 / -3 < -0.3333333333333333"],
    );
    assert_all(None, &["1 / (1 / 0) = 0", "n / (0.3 - 0.1 * 3) > 0"]);
}

#[test]
fn the_nulls_that_alone_exclude_a_record_are_named() {
    let blamed = |text: &str| {
        let condition = compile(text).unwrap();
        assert_eq!(condition.evaluate(&Row), None, "{text}");
        let found = condition.exclusion(&Row)?;
        Some((found.slots().iter().map(|slot| ROW[*slot].0).collect::<Vec<_>>().join(" "), found.is_by_exception))
    };
    for test in ["none <> 'a'", "none NOT IN ('a', 1)", "NOT none = n", "lower(none) NOT LIKE 'a%'", "none <> ''"] {
        assert_eq!(blamed(&format!("n = 10 AND {test}")), Some(("none".into(), true)), "{test}");
    }
    assert_eq!(blamed("NOT (none = 'a' OR empty = 'b')"), Some(("none empty".into(), true)));
    assert_eq!(blamed("(empty = 'a' OR n = 10) AND NOT in_network(none, '::1')"), Some(("none".into(), true)));
    assert_eq!(blamed("NOT in_network(kind, '::1')"), Some(("kind".into(), true)));
    assert_eq!(blamed("n = 10 AND none BETWEEN 1 AND 5"), Some(("none".into(), false)));
    // Such a record is simply of another kind.
    assert_eq!(
        ["none = 'a'", "empty = 'a' AND none <> 'b'", "ok AND none > 1 AND empty > 1"].map(blamed),
        [None, None, None]
    );
}

#[test]
fn mutated_conditions_compile_or_are_explained() {
    let originals = [
        "kind NOT ILIKE 'c!_%' ESCAPE '!' AND (n + 1.5e1) / nine BETWEEN -1 AND 9 OR \"odd:name\" IN (2, '')",
        "in_network(ip(kind), '10.0.0.0/8', note) OR length(base64_decode(note)) > number(price, '.') * long",
    ];
    let (mut rng, signs): (_, Vec<_>) = (fastrand::Rng::with_seed(3), "'\"()!%_,./-e09 é$\\\0".chars().collect());
    let mut compiled = 0;
    for round in 0..4_000 {
        let mut text: Vec<_> = originals[round % 2].chars().collect();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..text.len());
            let end = text.len().min(at + rng.usize(..4));
            text.splice(at..end, rng.bool().then(|| *rng.choice(&signs).unwrap()));
        }
        match compile(&String::from_iter(&text)) {
            Ok(condition) if condition.evaluate(&Row).is_none() => drop(condition.exclusion(&Row)),
            Ok(_) => compiled += 1,
            Err(error) => assert!(!error.message.is_empty() && !error.help.is_empty(), "{text:?}"),
        }
    }
    assert!(compiled > 50, "{compiled}");
}

#[test]
fn names_may_be_dotted_quoted_or_keywords() {
    assert_all(Some(true), &["holder.id = 7", "\"odd:name\" = 2", "kind = $added.payee", "kind = $added.\"payee\""]);
    let keywords = sqlparser::keywords::ALL_KEYWORDS.iter().map(|keyword| keyword.to_lowercase());
    for name in keywords.filter(|name| !["not", "true", "false", "null", "end-exec"].contains(&name.as_str())) {
        let text = format!("{name} = 10 AND NOT {name} < 5 AND 10 IN ({name}) AND ({name}) IS NOT NULL");
        let mut asked = Vec::new();
        let condition = Condition::compile(&text, &mut |name| {
            asked.push(name.to_owned());
            Ok(0)
        });
        assert!(condition.is_ok_and(|condition| condition.holds(&Row)), "{text}");
        assert_eq!(asked, [name]);
    }
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        (" ", "the condition is empty"),
        ("n >", "the condition ends after `>`"),
        ("n == 1", "expected a field, a number or 'text' after `=`, found `=`; compare with a single ="),
        ("ok && ok", "expected an operator after `ok`, found `&`; join conditions with AND"),
        ("n = 1 kind", "expected an operator after `1`, found `kind`"),
        ("kind RLIKE 'a'", "expected an operator after `kind`, found `RLIKE`; conditions have ="),
        ("kind LIKE 'a' ESCAPE '!!'", "ESCAPE needs one character in single quotes"),
        ("kind LIKE 'C:\\Users%' ESCAPE '\\'", "in the pattern, `\\` must be followed by `%`, `_` or `\\`"),
        ("kind ILIKE 'a!' ESCAPE '!'", "in the pattern, `!` must be followed by"),
        ("kind = 'call", "a ' is never closed"),
        ("(n = 1", "a `(` is never closed"),
        ("n = 1)", "a `)` closes nothing"),
        ("n = 1, ok", "unexpected `,` after a complete condition"),
        ("n = 1 -- one", "a condition cannot hold a comment"),
        ("n BETWEEN 1", "cannot read the condition: expected AND, found its end"),
        ("ok IS TRUE", "`IS` must be followed by NULL or NOT NULL"),
        ("1 < n < 5", "comparisons cannot be chained"),
        ("kind = ('a', 'b')", "a list needs IN before it"),
        ("kind = 'a' OR 'b'", "the text 'b' is neither true nor false"),
        ("n + 1", "a number is neither true nor false"),
        ("n + 1 = '11'", "a number is compared with the text '11'"),
        ("kind = 10.0.0.1", "`10.0.0.1` is not a number; for text, write '10.0.0.1'"),
        ("kind LIKE note", "LIKE needs a field on its left and a pattern in single quotes on its right"),
        ("kind = \"call\"", "no field `call`; double quotes name a field; for text, write 'call'"),
    ] {
        let error = compile(text).expect_err(text).to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
}

#[test]
fn doubtful_conditions_carry_a_warning() {
    let warning = |text| compile(text).unwrap().warning().map(|warning| warning.message.clone());
    assert_eq!(warning("kind = \"note\"").unwrap(), "\"note\" in double quotes is the name of a field, not text");
    assert_eq!(warning("kind <> NULL").unwrap(), "a comparison with NULL is never true");
    assert_eq!([warning("\"kind\" = \"note\""), warning("n < \"nine\""), warning("kind = note")], [None, None, None]);
}

#[test]
fn large_conditions_work_and_huge_ones_are_refused() {
    let list = (0..20_000).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    let nested = |open: &str, close: &str, times| format!("{}ok{}", open.repeat(times), close.repeat(times));
    assert_all(Some(true), &[&format!("n IN ({list})"), &nested("n = 1 OR ", "", 500), &nested("(", ")", 30)]);
    assert_all(None, &[&format!("{} > 0", nested("", " + 1", 120))]);
    let shapes = [("(", ")"), ("NOT ", ""), ("-", ""), ("", " + 1"), ("", " IS NULL"), ("abs(", ")"), ("n IN (", ")")];
    for (open, close) in shapes {
        for times in [200, 990, 50_000] {
            let error = compile(&nested(open, close, times)).expect_err(open).message;
            assert!(error.contains("too deeply") || error.contains("too long"), "{open}{close} {times}: {error}");
        }
    }
    assert_eq!(compile(&nested("(", " IN (1, 2, 3, 4))", 20)).unwrap_err().message, "the condition is too long");
}

#[test]
fn any_run_of_tokens_compiles_or_is_explained() {
    let pieces =
        "n kind none ( ( ) ) , NOT AND OR IN IS NULL LIKE ILIKE ESCAPE BETWEEN TRUE = < - + * / 1 1e 'a' ' \" é $ . --";
    let pieces: Vec<_> = pieces.split(' ').collect();
    let mut rng = fastrand::Rng::with_seed(2);
    let mut true_ones = 0;
    for _ in 0..30_000 {
        let text = (0..rng.usize(1..9)).map(|_| *rng.choice(&pieces).unwrap()).collect::<Vec<_>>().join(" ");
        match compile(&text) {
            Ok(condition) => true_ones += usize::from(condition.holds(&Row)),
            Err(error) => assert!(!error.message.is_empty() && !error.help.is_empty(), "{text}"),
        }
    }
    assert!(true_ones > 0);
}

#[test]
fn the_texts_that_fields_are_tested_for_are_listed() {
    let condition = compile("n <> 'a' AND NOT ('b' = nine OR kind IN ('c', 'd', 1)) AND n < 'e' AND lower(n) = 'f'");
    assert_eq!(condition.unwrap().sought_texts(), [(0, "a"), (1, "b"), (2, "c"), (2, "d")]);
}
