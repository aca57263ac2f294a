//! Numbers as people write them.

use super::Number;

fn assert_all(expected: Option<&str>, texts: &[&str]) {
    for text in texts {
        assert_eq!(Number::read(text).map(|number| number.to_string()).as_deref(), expected, "{text:?}");
    }
}

#[test]
fn what_can_mean_one_number_is_that_number() {
    assert_all(
        Some("1250"),
        &["1,250.00", "1.250,00", "1 250", "1\u{202f}250,0", "1'250.00", "1_250", "$1,250", "1,25E+03"],
    );
    assert_all(
        Some("1250"),
        &["USD 1,250", "R$ 1.250,00", "1\u{a0}250\u{a0}€", "CHF 1’250", "1250,-", "1.250,-", "١٬٢٥٠", "１２５０円"],
    );
    assert_all(
        Some("40"),
        &[" 40 ", "\t+40\r", "$40", "40$", "€ 40", "HK$40", "40 kr.", "Rs.40", "$40 CAD", "40,00 zł"],
    );
    assert_all(Some("40"), &["=\"40\"", "'40", "0x28", "\u{200e}40", "EUR40", " 4e1 "]);
    assert_all(
        Some("-30"),
        &["(30.00)", "30.00-", "−30", "-$30", "$-30", "($30.00)", " $ (30) ", "(30,00 €)", "- 30", "30 -"],
    );
    assert_all(Some("1234567"), &["1,234,567", "1.234.567", "₹12,34,567.00"]);
    assert_all(Some("0.125"), &["0,125", "$.125", ",125", "€0.125", "٠٫١٢٥"]);
    assert_all(Some("1.25"), &["1,25", "1,2500", "1.250", " 1.250 "]);
}

#[test]
fn what_can_mean_two_numbers_is_neither() {
    for text in ["1,250", " (1,250) ", "1.250 €", "$1.250", "1,250 €", "R$ 1,250"] {
        let mut sizes = Number::readings(text).expect(text).map(|number| number.to_f64().abs());
        sizes.sort_by(f64::total_cmp);
        assert_eq!((Number::read(text), sizes), (None, [1.25, 1250.0]), "{text}");
    }
    assert_eq!(["1.250", "1,25", "N/A"].map(Number::readings), [None, None, None]);
}

#[test]
fn anything_else_is_no_number() {
    assert_all(
        None,
        &["", " ", "-", "$", "N/A", "#DIV/0!", "NaN", "12%", "1.2k", "5 k€", "$5M", "40¢", "30 CR", "12 ms", "c-17"],
    );
    assert_all(
        None,
        &["1,2,3", "12 34", "1,25.00", "1.2.3", "0,123,456", "1,234 567", "10.100.200.250", "10-20", "2026-03-02"],
    );
    assert_all(
        None,
        &["(30", "30)", "(-30)", "--3", "-3-", "100+", "40.-", "1/2", "10:30", "0x", "0x+1", "1e", "5e1.5"],
    );
    assert_all(None, &[&format!("${}", "1".repeat(1_000_000))]);
}

#[test]
fn an_amount_is_read_back_however_it_is_formatted() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..5_000 {
        let most = 10_u64.pow(rng.u32(1..17));
        let (cents, is_negative) = (rng.u64(..most), rng.bool());
        let (group, mark) =
            *rng.choice(&[(",", "."), (".", ","), (" ", ","), ("'", "."), ("", ","), ("", ".")]).unwrap();
        let whole = (cents / 100).to_string();
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|it| str::from_utf8(it).unwrap()).collect();
        let mut text = format!("{}{mark}{:02}", groups.join(group), cents % 100);
        text = rng.choice(&["#", "$#", "# €", "GBP #"]).unwrap().replace('#', &text);
        let signs = if is_negative { &["-#", "(#)", "#-"] } else { &["#", "+#", " # "] };
        text = rng.choice(signs).unwrap().replace('#', &text);
        let expected = Number::parse(&format!("{}{cents}e-2", if is_negative { "-" } else { "" }));
        assert_eq!(Number::read(&text), expected, "{text}");
    }
}

#[test]
fn mutated_text_is_no_number_or_one_that_prints_as_itself() {
    let originals = ["1,250.00", "(US$ 1.250,5e3)", "=\"0x1F\"", "−١٬٢٥٠ kr.", "12345678901234567890.123e-300", "40,-"];
    let signs: Vec<_> = "0019.,,  '-+()eE$€x\"=٫１é\0\u{200f}".chars().collect();
    let (mut rng, mut numbers) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..50_000 {
        let mut text: Vec<_> = rng.choice(&originals).unwrap().chars().collect();
        for _ in 0..rng.usize(1..5) {
            let at = rng.usize(..=text.len());
            text.splice(at..text.len().min(at + rng.usize(..3)), rng.bool().then(|| *rng.choice(&signs).unwrap()));
        }
        let text = String::from_iter(text);
        assert_eq!(Number::parse(&text).map(|it| it.to_f64()), text.parse().ok(), "{text:?}");
        match Number::read(&text) {
            Some(number) => {
                numbers += 1;
                assert_eq!(Number::parse(&number.to_string()), Some(number), "{text:?}");
            }
            None => assert!(Number::readings(&text).is_none_or(|[one, other]| one != other), "{text:?}"),
        }
    }
    assert!(numbers > 5_000, "{numbers}");
}
