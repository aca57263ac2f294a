//! Numbers and sums at the edges of `i64` and `f64`, and against arithmetic on fractions.

use num_bigint::BigInt;

use super::{Number, Sum};

fn number(text: &str) -> Number {
    Number::parse(text).unwrap_or_else(|| panic!("{text} is a number"))
}

fn sum_of<'a>(terms: impl IntoIterator<Item = &'a Number>) -> Sum {
    let mut sum = Sum::default();
    terms.into_iter().for_each(|term| sum.add(term));
    sum
}

fn sum(terms: &str) -> Sum {
    sum_of(&terms.split_whitespace().map(number).collect::<Vec<_>>())
}

#[test]
fn only_plain_decimal_text_is_a_number() {
    for text in ["", "+", "-", ".", "e5", "1e", "--1", "+-1", " 1", "1 ", "1_0", "0x1", "inf", "-inf", "NaN", "1,5"] {
        assert_eq!(Number::parse(text), None, "{text:?}");
    }
}

#[test]
fn numbers_are_ordered_and_printed_by_value() {
    let (huge, minus_huge) = ("9".repeat(400), format!("-{}", "9".repeat(400)));
    // Rising. The numbers of a group are equal, and all print as the first.
    let groups: &[&[&str]] = &[
        &["-1e999"],
        &[&minus_huge],
        &["-9223372036854775809"],
        &["-9223372036854775808", "-9223372036854775808.0"],
        &["-0.5", "-.5"],
        &["0", "-0", "-0.0", "+0e9", "1e-999"],
        &["5e-324"],
        &["1.5e-7", "0.00000015"],
        &["0.000001", "1e-6"],
        &["1", "1.", "+1.0", "0000000000000000000000001", "10E-1"],
        &["1.0000000000000000000000001"],
        &["1.25", "1.2500", "125e-2"],
        &["9007199254740992"],
        &["9007199254740992.5"],
        &["9007199254740993", "9007199254740993.0"],
        &["9223372036854775807", "9223372036854775807.0"],
        &["9223372036854775808", "+09223372036854775808"],
        &["9223372036854775809"],
        &["1180591620717411300000", "1.1805916207174113e21"],
        &["1180591620717411303424"],
        &["1e30", "1000000000000000000000000000000"],
        &["1000000000000000019884624838656"],
        &[&huge],
        &["1e999", "2e400", "1e99999999999999999999"],
    ];
    let all = || groups.iter().enumerate().flat_map(|(rank, group)| group.iter().map(move |text| (rank, *text)));
    for (rank, text) in all() {
        assert_eq!(number(text).to_string(), groups[rank][0]);
        for (other_rank, other) in all() {
            assert_eq!(number(text).cmp(&number(other)), rank.cmp(&other_rank), "{text} and {other}");
        }
    }
}

#[test]
fn integer_arithmetic_is_exact_beyond_64_bits() {
    let max = Number::from(i64::MAX);
    assert_eq!(max.plus(&number("2")), Some(number("9223372036854775809")));
    assert_eq!(max.times(&max), Some(number("85070591730234615847396907784232501249")));
    assert_eq!(Number::from(u64::MAX).minus(&number("18446744073709551614")), Some(number("1")));
    assert_eq!(number("-27021597764222979").divided_by(&number("9007199254740993")), Some(number("-3")));
    assert_eq!(number("0").divided_by(&max), Some(number("0")));
}

#[test]
fn arithmetic_without_an_answer_gives_none() {
    assert_eq!(number("1").divided_by(&number("0.0")), None);
    assert_eq!(number("1e999").minus(&number("1e999")), None);
    assert_eq!(number(&"7".repeat(5000)).plus(&number("1")), None);
}

#[test]
fn totals_are_exact() {
    for (terms, total) in [
        ("0.1 0.2 0.3", "0.6"),
        ("1e100 1.5 -1e100", "1.5"),
        ("1e308 1e308 -1e308", "1e308"),
        ("5e-324 5e-324", "1e-323"),
        ("9007199254740992 1", "9007199254740993"),
        ("9007199254740992 1.0 1e-20", "9007199254740993.00000000000000000001"),
        ("525.56 261.65 212.79", "1000"),
        ("1000.10 -1000", "0.1"),
        ("9223372036854775807 9223372036854775807 1", "18446744073709551615"),
    ] {
        assert_eq!(sum(terms).total(), Some(number(total)), "{terms}");
    }
    assert_eq!(sum("1 2").mean(), Some(number("1.5")));
}

#[test]
fn empty_and_overflowing_sums_have_no_total() {
    for terms in ["", "1e308 1e308", "1e999 -1e999", &"9".repeat(400)] {
        assert_eq!((sum(terms).total(), sum(terms).mean()), (None, None), "{terms}");
    }
}

#[test]
fn sums_ignore_order_and_grouping_and_survive_storage() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let kinds = rng.u8(1..=4);
        let mut terms: Vec<_> = (0..rng.usize(1..20))
            .map(|_| match rng.u8(..kinds) {
                0 => Number::from(rng.i64(..)),
                1 => number(&format!("{}.{}", rng.i16(..), rng.u8(..))),
                2 => number(&rng.i128(..).to_string()),
                _ => number(&format!("{}e{}", rng.i32(..), rng.i32(-330..295))),
            })
            .collect();
        let whole = sum_of(&terms);
        rng.shuffle(&mut terms);
        let mut merged = Sum::default();
        terms.chunks(rng.usize(1..5)).for_each(|chunk| merged.merge(&sum_of(chunk)));
        assert_eq!(merged, whole, "seed {seed}");

        let kept = (whole, terms);
        let stored = postcard::to_stdvec(&kept).unwrap();
        assert_eq!(postcard::from_bytes::<(Sum, Vec<Number>)>(&stored).unwrap(), kept, "seed {seed}");
        assert!(postcard::to_stdvec(&kept.0).unwrap().len() < 400, "seed {seed}");
    }
}

#[test]
fn a_float_is_the_decimal_that_it_prints_as() {
    for (float, text) in
        [(0.1, "0.1"), (-2.0, "-2"), (1e23, "1e23"), (1.5e-7, "1.5e-7"), (1.0 / 3.0, "0.3333333333333333")]
    {
        let float = Number::from_f64(float).unwrap();
        assert_eq!((float.to_string().as_str(), &float), (text, &number(text)));
        assert_eq!(float.times(&number("3")), number(text).times(&number("3")));
    }
}

/// The bytes are those of a sum's value, count and two flags, as release 0.1 stored them.
#[test]
fn sums_of_format_1_go_on_as_decimals() {
    let mut old = super::FloatSum::default();
    [525.56, 261.65].into_iter().for_each(|term| old.add(term));
    let mut resumed: Sum = postcard::from_bytes(&postcard::to_stdvec(&old).unwrap()).unwrap();
    resumed.add(&number("212.79"));
    assert_eq!((resumed.total(), resumed.terms()), (Some(number("1000")), 3));
    // 3 × 2², of two integers.
    assert_eq!(postcard::from_bytes::<Sum>(&[0, 6, 4, 2, 0, 0]).unwrap(), sum("5 7"));
    let float = [&[1][..], &0.1_f64.to_le_bytes()].concat();
    assert_eq!(postcard::from_bytes::<Number>(&float).unwrap(), number("0.1"));
}

#[test]
fn long_numbers_cost_no_more_than_reading_them() {
    let long = number(&format!("0.5{}1", "0".repeat(1_000_000)));
    assert!(long > number("0.5"));
    assert_eq!(long.plus(&long), Some(number("1")));
    assert_eq!(sum_of([&long, &number("2")]).total(), Some(number("2.5")));
    assert_eq!(number("1").divided_by(&number(&format!("0.{}1", "0".repeat(1_000_000)))), None);
}

/// A decimal as a count of units of its 40th place, which holds any product of two of the tests' numbers.
fn units(number: &str) -> BigInt {
    let (digits, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let shift = 40 + exponent.parse::<i32>().unwrap() - fraction.len() as i32;
    [whole, fraction].concat().parse::<BigInt>().unwrap() * BigInt::from(10).pow(shift.try_into().unwrap())
}

#[test]
fn decimals_agree_with_counting_in_small_units() {
    let (mut rng, one) = (fastrand::Rng::with_seed(5), units("1"));
    for _ in 0..3_000 {
        let most = *rng.choice(&[1, 3, 10, 20]).unwrap();
        let [left, right, third] = std::array::from_fn(|_| {
            let mut digits = |least| (0..rng.usize(least..=most)).map(|_| rng.digit(10)).collect::<String>();
            let (whole, fraction) = (digits(1), digits(0));
            format!("{}{whole}.{fraction}", if rng.bool() { "-" } else { "" })
        });
        let ([a, b], [x, y]) = ([&left, &right].map(|it| number(it)), [&left, &right].map(|it| units(it)));
        let exact = |result: Option<Number>| units(&result.unwrap().to_string());
        assert_eq!((a.cmp(&b), a.to_f64()), (x.cmp(&y), left.parse().unwrap()), "{left} {right}");
        let expected = [&x + &y, &x - &y, &x * &y / &one];
        assert_eq!([a.plus(&b), a.minus(&b), a.times(&b)].map(exact), expected, "{left} {right}");
        assert_eq!(exact(sum(&format!("{left} {right} {third}")).total()), &x + &y + units(&third));
        if y != BigInt::ZERO {
            let (quotient, back) = (a.divided_by(&b).unwrap().to_f64(), a.times(&b).unwrap().divided_by(&b).unwrap());
            assert!((quotient - a.to_f64() / b.to_f64()).abs() <= quotient.abs() * 1e-15, "{left} / {right}");
            assert!(back == a || most > 18 && back.to_f64() == a.to_f64(), "{left} * {right} / {right}");
        }
    }
}
