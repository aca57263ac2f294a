//! The index against the evaluation of every condition, on seeded conditions and records.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{ConditionIndex, Search};
use crate::condition::test_record::{Record, slot_of};
use crate::condition::{
    Case, Comparison, Condition, Definitions, Detection, Expected, Fields, Placement, RegexFlags, Wildcard,
};

const FIELDS: [&str; 4] = ["a", "b", "c", "d"];
const PIECES: [&str; 9] = ["x", "X", "yz", "Yz", "é", "É", "İ", "1", "2"];
const NETWORKS: [&str; 4] = ["10.0.0.0/8", "10.1.2.3", "10.2.9.9/16", "fe80::/10"];
const NO_SLOT: usize = usize::MAX;

fn pick<T: Copy>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())]
}

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| pick(random, &PIECES)).collect()
}

fn value(random: &mut Rng, may_be_list: bool) -> Value {
    match random.usize(..12) {
        0 => Value::Null,
        1 => "".into(),
        2..=4 => random.u8(1..3).into(),
        5 if may_be_list => (0..random.usize(..3)).map(|_| value(random, false)).collect(),
        6 if may_be_list => json!({ "k": text(random, 2) }),
        7 | 8 => text(random, 4).into(),
        9 => pick(random, &["10.1.2.3", "10.2.0.1:80", "fe80::1"]).into(),
        _ => text(random, 1).into(),
    }
}

fn record(random: &mut Rng) -> Value {
    let field = |name| if random.u8(..8) > 0 { Some((name, value(random, true))) } else { None };
    FIELDS.into_iter().filter_map(field).collect()
}

fn expected(random: &mut Rng) -> Expected {
    let case = pick(random, &[Case::Sensitive, Case::Insensitive, Case::Insensitive]);
    let placement = pick(random, &[Placement::Whole, Placement::Start, Placement::End, Placement::Anywhere]);
    match random.usize(..15) {
        0 => Expected::Null,
        1 => Expected::Exists,
        2 => Expected::Number(Comparison::Less, 2_i64.into()),
        3 => Expected::Field(pick(random, &FIELDS).into(), placement, case),
        9 => Expected::Network(pick(random, &NETWORKS).into()),
        4 | 5 => {
            let pattern = pick(random, &["xyz", ".*(yzx|xyz)1?", "^yz[12]", "é?yzyz$", "x.", "(?i)Yzx", "(x|yz)+"]);
            Expected::Regex(pattern.into(), RegexFlags { ignores_case: random.bool(), ..RegexFlags::default() })
        }
        6..=8 => {
            let parts = (0..random.usize(..4)).fold(Wildcard::default(), |parts, _| match random.usize(..4) {
                0 => parts.any_text(),
                1 => parts.any_character(),
                _ => parts.text(&text(random, 1)),
            });
            Expected::Text(parts.placed(placement), case)
        }
        _ => Expected::Text(Wildcard::literal(&text(random, 2)).placed(placement), case),
    }
}

fn detection(random: &mut Rng, depth: usize) -> Detection {
    let parts = |random: &mut Rng| (0..random.usize(..5)).map(|_| detection(random, depth + 1)).collect();
    let values = |random: &mut Rng| (0..random.usize(1..3)).map(|_| expected(random)).collect();
    match random.usize(if depth < 3 { 0..12 } else { 6..12 }) {
        0..=2 => Detection::All(parts(random)),
        3 | 4 => Detection::Any(parts(random)),
        5 => Detection::Not(detection(random, depth + 1).into()),
        6 => Detection::Keywords(values(random)),
        // Common enough to become gates.
        7 | 8 => is("a", pick(random, &["1", "x"])),
        _ => Detection::Field(pick(random, &FIELDS).into(), values(random)),
    }
}

fn is(field: &str, text: &str) -> Detection {
    Detection::Field(field.into(), vec![Expected::Text(Wildcard::literal(text), Case::Insensitive)])
}

fn sql(random: &mut Rng, depth: usize) -> String {
    let (field, other, word) = (pick(random, &FIELDS), pick(random, &FIELDS), text(random, 1));
    let joined = |random: &mut Rng, joint| {
        (0..random.usize(2..4)).map(|_| sql(random, depth + 1)).collect::<Vec<_>>().join(joint)
    };
    let pattern = format!("{}{word}{}", pick(random, &["", "%", "_"]), pick(random, &["", "%", "%x"]));
    match random.usize(if depth < 2 { 0..30 } else { 12..30 }) {
        0..=7 => format!("({})", joined(random, " AND ")),
        8..=10 => format!("({})", joined(random, " OR ")),
        11 => format!("NOT ({})", sql(random, depth + 1)),
        12 | 13 => format!("a = '{}'", pick(random, &["1", "x"])),
        14 => format!("{field} = '{word}'"),
        15 => format!("{field} IN ('{word}', 'yz', {})", pick(random, &["2", "'x'", "NULL", "''"])),
        16 => format!("{field} {}", pick(random, &["= 1", "IN (1.0, 12)", "> 1", "BETWEEN 1 AND 2"])),
        17 | 18 => format!("{field} LIKE '{pattern}'"),
        19 | 20 => format!("{field} ILIKE '{pattern}'"),
        21 => format!("lower({field}) LIKE '{pattern}'"),
        22 => format!("lower({field}) {}", pick(random, &["= 'x'", "IN ('yz', 'i')", "= 'é'", "LIKE '%i%'"])),
        23 => format!("{field} {}", pick(random, &["<> 'x'", "IS NULL", "= ''"])),
        25 => format!("{field} {}", pick(random, &["IN @words", "LIKE @patterns", "ILIKE @patterns", "IN @none"])),
        26 => format!("lower({field}) {}", pick(random, &["IN @words", "LIKE @patterns"])),
        27 => format!("in_network({field}, '{}')", pick(random, &NETWORKS)),
        28 => format!("{field} {} {}", pick(random, &["<", "<=", ">", ">="]), pick(random, &[1, 2, 12])),
        24 => format!("{field} < {other}"),
        _ => format!("trim({field}) > {}", pick(random, &["1", other])),
    }
}

/// Whether evaluating it gives anything to act on.
fn matters(condition: &Condition, record: &Value) -> bool {
    let fields = Record::new(record);
    if condition.leading_equality().is_some_and(|(slot, ..)| !fields.has_lists() && fields.text(slot).is_none()) {
        return false;
    }
    let truth = condition.evaluate(&fields).unwrap_or_else(|| condition.exclusion(&fields).is_some());
    truth || !fields.non_numbers.borrow().is_empty()
}

#[test]
fn the_index_decides_detections_and_passes_over_no_sql_that_matters() {
    let (mut skipped, mut held) = (0, 0);
    let mut lists = Definitions::default();
    lists.add_list("words", vec!["x".into(), "yz".into()], vec![2_i64.into()]);
    lists.add_list("patterns", vec!["%Yz".into(), "x_%".into(), "1".into()], Vec::new());
    lists.add_list("none", Vec::new(), Vec::new());
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let condition = |_| match random.bool() {
            true => Condition::detect(&detection(random, 0), &mut slot_of).unwrap(),
            false => Condition::compile_with(&sql(random, 0), &lists, &mut slot_of).unwrap(),
        };
        let conditions: Vec<_> = (0..100).map(condition).collect();
        let (index, numbers) = ConditionIndex::new(&conditions, NO_SLOT);
        let mut search = Search::new(&index);
        for record in (0..40).map(|_| record(random)) {
            let fields = Record::new(&record);
            let candidates = search.candidates(&index, &fields);
            assert!(fields.non_numbers.borrow().is_empty());
            for (condition, number) in conditions.iter().zip(&numbers) {
                let found = candidates.iter().filter(|it| it.number == *number).count();
                let (text, wanted) = (condition.text(), usize::from(matters(condition, &record)));
                let is_right = found == wanted || found == 1 && !condition.is_detection();
                assert!(is_right, "seed {seed}: found {found} times: {text} on {record}");
                skipped += usize::from(found == 0 && !condition.is_detection());
                held += usize::from(found == 1 && condition.is_detection());
            }
        }
    }
    assert!(skipped > 10_000 && held > 10_000, "{skipped} skipped, {held} held");
}

#[test]
fn only_the_conditions_that_a_record_is_about_are_candidates() {
    let shapes = ["a = 'k' AND b = 'v#'", "d > 5 AND b IN ('v#', 'w#')", "a = 'k' AND c ILIKE '%<#>%'", "d = #"];
    let texts = (0..4000).map(|at| shapes[at % 4].replace('#', &(at / 4 % 500).to_string()));
    let conditions: Vec<_> = texts.map(|text| Condition::compile(&text, &mut slot_of).unwrap()).collect();
    let (index, numbers) = ConditionIndex::new(&conditions, NO_SLOT);
    assert_eq!(numbers[..2000], numbers[2000..]);
    let mut search = Search::new(&index);
    let mut count = |record| search.candidates(&index, &Record::new(&record)).len();
    assert_eq!(count(json!({ "a": "k", "b": "v7", "c": "a<7>", "d": 7 })), 4);
    assert_eq!(count(json!({ "b": "none" })), 0);
}

#[test]
fn a_condition_that_may_read_an_unknown_field_is_a_candidate() {
    let texts = ["a = 'k' AND h = 'x'", "h = 'x' AND a = 'k'"];
    let conditions = texts.map(|text| Condition::compile(text, &mut slot_of).unwrap());
    let (index, _) = ConditionIndex::new(&conditions, slot_of("h").unwrap());
    let mut search = Search::new(&index);
    let counts = [json!({ "a": "k" }), json!({}), json!({ "a": "other" })]
        .map(|record| search.candidates(&index, &Record::new(&record)).len());
    assert_eq!(counts, [2, 2, 1]);
}
