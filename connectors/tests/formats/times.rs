//! Reading and writing times, by example and against `jiff`.

use corrflow_connectors::{Parsed, TimeParser, write_time};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::support::{damage, pick, seeds};

fn parser(format: &str, zone: &str) -> TimeParser {
    TimeParser::new(format, TimeZone::get(zone).unwrap()).unwrap()
}

fn written(micros: i64) -> String {
    let mut out = Vec::new();
    write_time(micros, &mut out);
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn assert_reads(parser: &TimeParser, texts: &[&str], expected: Option<&str>) {
    for text in texts {
        assert_eq!(parser.parse(text).map(written).as_deref(), expected, "{text}");
    }
}

#[test]
fn auto_reads_iso_numbers_and_clear_spellings() {
    let auto = parser("auto", "UTC");
    let afternoon = [
        "2026-03-02T15:04Z",
        "2026-03-02 15:04:00",
        "20260302T150400",
        "2026-W10-1T15:04:00,0000009",
        "2026-03-02T20:34:00+0530",
        "2026-03-02T10:04-05",
        " 2026-03-02 15:04:00 UTC ",
        "2026-03-02 16:04:00 +0100 CET",
        "2026-03-02T16:04:00+01:00[Europe/Paris]",
        "1772463840",
        "1772463840000",
        "+1772463840000000.9",
        "1772463840000000999",
        "1.77246384e9",
        "2026/3/2 15:04",
        "02.03.2026 15:04",
        "Mon, 02 Mar 2026 15:04:00 GMT",
        "March 2nd, 2026 at 3:04 PM",
        "02/Mar/2026:16:04:00 +0100",
        "[02/Mar/2026:16:04:00 +0100]",
        "/Date(1772463840000)/",
        r"\/Date(1772463840000-0500)\/",
        "Mon Mar  2 15:04:00 2026",
        "Mon Mar 02 15:04:00 UTC 2026",
        "Mon Mar 02 16:04:00.000000 +0100 2026",
        "Mon Mar  2 03:04:00 PM UTC 2026",
        "Mon Mar 02 2026 16:04:00 GMT+0100 (Central European Standard Time)",
        "Mar 2, 2026 @ 15:04:00.000",
        "Mar 2, 2026, 3:04:00\u{202f}PM",
        "2026-03-02 15:04:00 +0000 UTC m=+0.001",
        "2026-03-02 15:04:00:000",
        "2026:03:02 15:04:00",
        "202603021504",
        "20260302150400",
        "20260302150400000",
        "20260302150400.0Z",
        "\u{a0}2026-03-02T15:04Z",
    ];
    assert_reads(&auto, &afternoon, Some("2026-03-02T15:04:00Z"));
    assert_reads(
        &auto,
        &["2026-03-02", "2026W101", "2026-03-02T00", "2-Mar-2026", "20260302", "20260302.0"],
        Some("2026-03-02T00:00:00Z"),
    );
    assert_reads(&auto, &["1969-12-31T23:59:59.9999999Z", "-1e-30", "-.0000001"], Some("1969-12-31T23:59:59.999999Z"));
    assert_reads(&auto, &["20261302"], Some("1970-08-23T12:08:22Z"));
    assert_reads(&auto, &["2026030210"], Some("2034-03-15T10:10:10Z"));
    assert_reads(&parser("unix_s", "UTC"), &["20260302"], Some("1970-08-23T11:51:42Z"));
    assert_reads(&auto, &["99999999999"], Some("5138-11-16T09:46:39Z"));
    assert_reads(&auto, &["100000000000", "1e14", "1e17"], Some("1973-03-03T09:46:40Z"));
    let bad =
        ["", ".", "1e", "1e99", "NaN", "2026-02-30", "2026-03-02T24:00", "2026-03-02T23:59:60Z", "2026-03", "1.2.3"];
    assert_reads(&auto, &bad, None);
    assert_reads(
        &auto,
        &["13/02/2026", "2 Mar 26", "2026-03-02-", "2026-03-02 15:04 EST", "0999-12-31", "9001-01-01"],
        None,
    );
}

#[test]
fn numbers_keep_to_the_years_1000_to_9000() {
    let micros = parser("unix_us", "UTC");
    assert_reads(&micros, &["-30610224000000000"], Some("1000-01-01T00:00:00Z"));
    assert_reads(&micros, &["221876927999999999"], Some("9000-12-31T23:59:59.999999Z"));
    assert_reads(&micros, &["-30610224000000001", "221876928000000000", "2026-03-02"], None);
}

#[test]
fn clock_changes_take_the_earlier_offset() {
    let local = parser("auto", "America/New_York");
    assert_reads(&local, &["2026-11-01 01:30"], Some("2026-11-01T05:30:00Z"));
    assert_reads(&local, &["2026-03-08 02:30"], Some("2026-03-08T07:30:00Z"));
}

#[test]
fn the_zone_settles_its_own_abbreviations() {
    let local = parser("auto", "America/New_York");
    assert_reads(&local, &["2026-11-01 01:30 EDT", "Sun Nov 1 00:30:00 EST 2026"], Some("2026-11-01T05:30:00Z"));
    assert_reads(&local, &["2026-11-01 01:30 EST"], Some("2026-11-01T06:30:00Z"));
    assert_reads(&local, &["2026-07-01 10:00 EST"], Some("2026-07-01T15:00:00Z"));
    assert_reads(&local, &["2026-07-01 10:00 CEST"], None);
    assert!(local.advice("2026-07-01 10:00 CEST").contains("`time_zone` is never called CEST"));
}

#[test]
fn a_time_without_a_year_waits_for_one() {
    for (format, text) in
        [("auto", "Feb 29 15:04:00"), ("auto", "Thu 29 Feb 16:04 +0100"), ("%b %e %R", "Feb 29 15:04")]
    {
        let parser = parser(format, "UTC");
        let Some(Parsed::Yearless(time)) = parser.read(text) else { panic!("{text}") };
        let in_year = |year| parser.in_year(time, year).and_then(Parsed::first).map(written);
        assert_eq!([2028, 2026].map(in_year), [Some("2028-02-29T15:04:00Z".to_owned()), None]);
        assert_eq!(parser.parse(text), None);
    }
}

#[test]
fn day_numbers_are_local_times_to_the_millisecond() {
    let sheet = parser("excel", "Europe/Paris");
    assert_reads(&sheet, &["46083.41666666666", "46083,4166666667", "2026-03-02 10:00"], Some("2026-03-02T09:00:00Z"));
    assert_reads(&sheet, &["60", "-1", "1e9", "1e5e", ""], None);
    assert!(matches!(parser("auto", "UTC").read("46083.25"), Some(Parsed::MaybeDays(_))));
}

#[test]
fn a_count_in_the_wrong_unit_names_the_right_one() {
    let (seconds, millis) = (parser("unix_s", "UTC"), parser("unix_ms", "UTC"));
    assert!(seconds.advice("1772463840000").contains("unix_ms"));
    let likely = |text| millis.likely_format(millis.parse(text).unwrap());
    assert_eq!(["1772463840", "1772463840000", "5000"].map(likely), [Some("unix_s"), None, None]);
    let likely = |text| seconds.likely_format(seconds.parse(text).unwrap());
    let dates = ["20260302", "03252026", "25032026", "260302", "86400"].map(likely);
    assert_eq!(dates, [Some("%Y%m%d"), Some("%m%d%Y"), Some("%d%m%Y"), Some("%y%m%d"), None]);
}

#[test]
fn patterns_read_what_strptime_reads() {
    for (pattern, texts) in [
        ("%d/%m/%Y %H:%M", &["02/03/2026 16:04", "2/3/2026  16:04"][..]),
        ("%m/%d/%y %I:%M:%S.%f %p", &["03/02/26 04:04:00.0 PM"]),
        ("%Y%m%d%H%M", &["202603021604"]),
        ("%FT%R%z", &["2026-03-02T15:04Z", "2026-03-02T17:04+0200", "2026-03-02T17:04+02:00"]),
        ("%a %b %d %X %Z %Y", &["Mon Mar  2 15:04:00 UTC 2026", "Tue mar 02 15:04:00 GMT 2026"]),
        ("%Y-%j %H%M", &["2026-061 1604"]),
        ("%F %R %Q", &["2026-03-02 10:04 America/New_York"]),
        ("%s", &["1772463840"]),
    ] {
        assert_reads(&parser(pattern, "Europe/Paris"), texts, Some("2026-03-02T15:04:00Z"));
    }
    assert_reads(
        &parser("%a %b %d %X %Z %Y", "Europe/Paris"),
        &["MON MAR 2 16:04:00 CET 2026"],
        Some("2026-03-02T15:04:00Z"),
    );
    assert_reads(&parser("%d/%m/%Y", "UTC"), &["30/02/2026", "02/03/2026 x", "02/03/26"], None);
    for format in ["unix", "yyyy-MM-dd", "%Y-%", "%J"] {
        assert!(TimeParser::new(format, TimeZone::UTC).unwrap_err().contains("use auto"), "{format}");
    }
}

#[test]
fn an_ambiguous_date_gets_patterns_to_choose_from() {
    let advice = parser("auto", "UTC").advice("03/02/2026 10:04");
    assert!(advice.ends_with(r#"set time_format = "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M""#), "{advice}");
}

#[test]
fn times_agree_with_jiff() {
    let [auto, seconds, nanoseconds] = ["auto", "unix_s", "unix_ns"].map(|format| parser(format, "UTC"));
    for seed in seeds(10_000) {
        let random = &mut Rng::with_seed(seed);
        let step = 10i64.pow(random.u32(..8));
        let micros = random.i64(-30_600_000_000_000_000..221_800_000_000_000_000) / step * step;
        let instant = Timestamp::from_microsecond(micros).unwrap();
        assert_eq!(written(micros), instant.to_string());
        let offset = Offset::from_seconds(random.i32(-1439..1440) * 60).unwrap();
        assert_eq!(auto.parse(&instant.display_with_offset(offset).to_string()), Some(micros));
        let nanos = i128::from(micros) * 1000 + random.i128(0..1000);
        assert_eq!(seconds.parse(&format!("{nanos}e-9")), Some(micros));
        assert_eq!(nanoseconds.parse(&nanos.to_string()), Some(micros));
        assert_eq!(auto.parse(&micros.to_string()), auto.parse(&format!("{micros}.0")));
    }
    assert_eq!([i64::MIN, i64::MAX].map(written), ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"]);
}

#[test]
fn damaged_times_are_refused_with_advice_or_stay_in_range() {
    let parsers =
        ["auto", "unix_ns", "excel", "%FT%T%.f%z", "%b %e %T %Z %Y"].map(|format| parser(format, "Asia/Tokyo"));
    let samples = [
        "2026-03-02T15:04:00.25+01:00",
        "2026-W10-1",
        "-1.5e10",
        "Mon, 2 Mar 2026 3:04:05.5 PM",
        "3/2/26 1:00",
        "Mar  2 15:04:00 JST 2026",
        "/Date(1772463840000+0100)/",
        "20260302150400123",
        "46083.25",
    ];
    for seed in seeds(20_000) {
        let random = &mut Rng::with_seed(seed);
        let mut bytes = pick(random, &samples).as_bytes().to_vec();
        damage(random, &mut bytes, b"0199-+:./ TWZe\xc3");
        let text = String::from_utf8_lossy(&bytes);
        for parser in &parsers {
            match parser.parse(&text) {
                Some(micros) => assert!(("0999-12-31".."9001-01-02").contains(&written(micros).as_str()), "{text}"),
                None => assert!(parser.advice(&text).contains("time_format"), "{text}"),
            }
        }
    }
}
