//! Times as people's files have them, events of one time, and calendar windows.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::Scratch;

const REPLAY: &str = "corrflow replay p.toml --out out";
/// Each record is a correlation, with its time as evidence.
const EACH: &str = "window = { session = '1s' }\nallowed_lateness = '400d'\nevents = [{ role = 'it', source = 's' }]";

/// A record for each time, whose `n` is its number.
fn log(keys: &str, scope: &str, times: &[impl AsRef<str>]) -> Scratch {
    let scratch = Scratch::new();
    let rows = times.iter().enumerate().map(|(n, time)| format!("{},{n},x\n", time.as_ref()));
    scratch.write("s.csv", format!("t,n,all\n{}", rows.collect::<String>()));
    let source = "path = 's.csv'\ntime = 't'\nmax_skew = '5s'\nentities = { record = 'n', all = 'all' }";
    let entity = if scope == EACH { "record" } else { "all" };
    scratch.write(
        "p.toml",
        format!(
            "checkpoint_interval = '1ms'\n[sources.s]\n{source}\n{keys}\n[scopes.it]\nentity = '{entity}'\n{scope}\n"
        ),
    );
    scratch
}

fn finals(scratch: &Scratch) -> Vec<Value> {
    scratch.records("out/correlation.it.jsonl").into_iter().filter(|it| it["status"] == "final").collect()
}

/// The time of each record that was used, in the file's order.
fn times(scratch: &Scratch) -> Vec<String> {
    let mut finals = finals(scratch);
    finals.sort_by_key(|it| it["entity"].as_str().unwrap().parse::<u32>().unwrap());
    finals.iter().map(|it| it["evidence"][0]["time"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_replay_asks_for_the_year_and_follows_the_log_from_there() {
    let written = ["Feb 29 10:00:00", "Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58", "Jan  1 00:00:02"];
    log("", EACH, &written).run(REPLAY).expect(2, &["source `s`: `t` has no year", "year = "]);
    let scratch = log("year = 2024", EACH, &written);
    scratch.run(REPLAY).expect(0, &[]);
    let days: Vec<_> = times(&scratch).iter().map(|time| time[..10].to_owned()).collect();
    assert_eq!(days, ["2024-02-29", "2024-12-31", "2025-01-01", "2024-12-31", "2025-01-01"]);

    let scratch = log("year = 2026", EACH, &written);
    scratch.run(REPLAY).expect(0, &[]);
    assert!(scratch.records("out/dlq.ingest.jsonl")[0].to_string().contains("29 February, in a year that has none"));
}

#[test]
fn a_clock_that_starts_at_new_year_does_not_move_the_rest_of_the_log() {
    let written = ["Sep 10 10:00:00", "Jan  1 00:00:05", "Jan  1 00:00:06", "Sep 10 10:00:10", "Sep 10 10:00:20"];
    let scratch = log("year = 2026", EACH, &written);
    scratch.run(REPLAY).expect(0, &[]);
    assert!(times(&scratch).ends_with(&["2026-09-10T10:00:10Z", "2026-09-10T10:00:20Z"].map(String::from)));
}

/// Times in order but for a few seconds, from before the clocks go back until after New Year.
fn autumn_and_winter(seed: u64, zone: &TimeZone) -> Vec<Timestamp> {
    let mut random = fastrand::Rng::with_seed(seed);
    let change = zone.following("2026-09-01T00:00Z".parse().unwrap()).next().unwrap().timestamp();
    let new_year = zone.to_timestamp(jiff::civil::date(2027, 1, 1).at(0, 0, 0, 0)).unwrap();
    let around = |moment: Timestamp| {
        let mut seconds: Vec<_> = (0..70).map(|_| random.i64(-5000..5000)).chain(-3..3).collect();
        seconds.sort_unstable();
        seconds
            .into_iter()
            .map(|second| moment + SignedDuration::from_secs(second + random.i64(0..4)))
            .collect::<Vec<_>>()
    };
    [change, new_year].map(around).concat()
}

#[test]
fn a_local_log_with_no_years_gives_back_the_instants_that_it_was_written_from() {
    for (seed, name) in (0..).zip(["America/Chicago", "Europe/Berlin", "America/St_Johns"]) {
        let zone = TimeZone::get(name).unwrap();
        let instants = autumn_and_winter(seed, &zone);
        let written: Vec<_> =
            instants.iter().map(|it| zone.to_datetime(*it).strftime("%b %e %T").to_string()).collect();
        let scratch = log(&format!("year = 2026\ntime_zone = '{name}'"), EACH, &written);
        if cfg!(feature = "state") {
            // Killed after every few records, so that each has to be dated from what a checkpoint holds.
            let line = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:4 {REPLAY} --state state");
            let kills = std::iter::repeat_with(|| scratch.run(&line)).take_while(|it| it.status.is_none()).count();
            assert!(kills > 0);
        } else {
            scratch.run(REPLAY).expect(0, &[]);
        }
        assert_eq!(times(&scratch), instants.iter().map(Timestamp::to_string).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn a_sparse_log_stays_in_the_repeated_hour_however_large_its_skew() {
    let scratch =
        log("time_zone = 'Europe/Berlin'", EACH, &["10", "50", "10", "50"].map(|it| format!("2026-10-25 02:{it}")));
    scratch.edit("p.toml", "'5s'", "'unbounded'");
    scratch.run(REPLAY).expect(0, &[]);
    assert_eq!(times(&scratch), ["00:10", "00:50", "01:10", "01:50"].map(|it| format!("2026-10-25T{it}:00Z")));
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_takes_the_year_from_its_clock() {
    let instants =
        [250 * 24, 1].map(|hours| Timestamp::from_second(Timestamp::now().as_second() - hours * 3600).unwrap());
    let scratch = log("year = 1999", EACH, &instants.map(|it| it.strftime("%b %e %T").to_string()));
    scratch.edit("p.toml", "allowed_lateness = '400d'", "emit = 'early'");
    let running = scratch.start("corrflow run p.toml --out out --state state");
    let seen = || scratch.records("out/correlation.it.jsonl").into_iter().map(|it| it["evidence"][0]["time"].clone());
    crate::support::eventually("both records", || instants.iter().all(|it| seen().any(|time| time == it.to_string())));
    running.stop().expect(0, &[]);
}

#[test]
fn day_numbers_are_named_and_seconds_of_a_recording_are_not() {
    let days = ["46083.25", "46083.5"];
    log("", EACH, &days).run(REPLAY).expect(2, &["spreadsheet", "time_format = \"excel\""]);
    let scratch = log("time_format = 'excel'", EACH, &days);
    scratch.run(REPLAY).expect(0, &[]);
    assert_eq!(times(&scratch), ["2026-03-02T06:00:00Z", "2026-03-02T12:00:00Z"]);
    let scratch = log("", EACH, &["0", "46083.25"]);
    scratch.run(REPLAY).expect(0, &[]);
    assert_eq!(times(&scratch), ["1970-01-01T00:00:00Z", "1970-01-01T12:48:03.25Z"]);
}

#[test]
fn seconds_that_are_read_as_milliseconds_are_named() {
    let run = |time| log("time_format = 'unix_ms'", EACH, &[time]).run(REPLAY);
    run("1772445600").expect(0, &["1970-01-21", "set time_format = \"unix_s\""]);
    assert!(!run("1772445600000").stderr.contains("wrong_time_unit"));
}

#[test]
fn weeks_start_on_monday_and_months_on_the_first() {
    let written = ["2026-02-28T22:59:59Z", "2026-02-28T23:00:00Z", "2026-03-29T21:59:59Z", "2026-03-29T22:00:00Z"];
    for (window, expected) in [
        ("'1w', zone = 'Europe/Paris'", json!([["02-22T23", 2], ["03-22T23", 1], ["03-29T22", 1]])),
        ("'1mo', zone = 'Europe/Paris'", json!([["01-31T23", 1], ["02-28T23", 3]])),
        ("'1mo'", json!([["02-01T00", 2], ["03-01T00", 2]])),
        ("'7d'", json!([["02-26T00", 2], ["03-26T00", 2]])),
    ] {
        let scope = format!("window = {{ tumbling = {window} }}\nevents = [{{ role = 'it', source = 's' }}]");
        let scratch = log("", &scope, &written);
        scratch.run(REPLAY).expect(0, &[]);
        let found = |it: &Value| json!([it["window"]["start"].as_str().unwrap()[5..13], it["counts"]["it"]]);
        assert_eq!(json!(finals(&scratch).iter().map(found).collect::<Vec<_>>()), expected, "{window}");
    }
    let scope = "window = { tumbling = '2w' }\nevents = [{ role = 'it', source = 's' }]";
    log("", scope, &written).run(REPLAY).expect(2, &["no calendar window"]);
}

const OPEN_THEN_CLOSE: &str = "operator = 'sequence'\nwithin = '1m'\nevents = [\n\
    { role = 'open', source = 's', where = \"kind = 'open'\", fields = ['n'] },\n\
    { role = 'close', source = 's', where = \"kind = 'close'\", fields = ['n'] }]";

#[test]
fn tie_break_gives_a_shuffled_second_the_matches_of_an_ordered_one() {
    let mut random = fastrand::Rng::with_seed(1);
    let kinds: Vec<_> = (0..200).map(|_| if random.bool() { "open" } else { "close" }).collect();
    let mut rows: Vec<_> = (0..200).map(|n| format!("{},{n},x,{}\n", 1_772_445_600 + n / 20 * 7, kinds[n])).collect();
    let matches = |keys: &str, rows: &[String], is_killed: bool| {
        let scratch = log(keys, OPEN_THEN_CLOSE, &[""; 0]);
        scratch.write("s.csv", format!("t,n,all,kind\n{}", rows.concat()));
        let killed = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:4 {REPLAY} --state state --workers 2");
        while scratch.run(if is_killed { &killed } else { REPLAY }).status.is_none() {}
        let steps = |it: &Value| [0, 1].map(|step| it["evidence"][step]["fields"]["n"].to_string());
        finals(&scratch).iter().map(steps).collect::<std::collections::BTreeSet<_>>()
    };
    let ordered = matches("", &rows, false);
    rows.chunks_mut(20).for_each(|second| random.shuffle(second));
    assert!(ordered.len() > 30 && matches("", &rows, false) != ordered);
    assert_eq!(matches("tie_break = 'n'", &rows, cfg!(feature = "state")), ordered);
}

#[test]
fn a_tie_break_that_cannot_be_ranked_is_set_aside_with_the_cause() {
    let scratch = log("tie_break = 'all'", EACH, &["1772445600", "1772445601"]);
    scratch.edit("s.csv", "1,x", "1,01ARZ3NDEKTSV4RRFFQ69G5FAV");
    scratch.run(REPLAY).expect(0, &[]);
    assert_eq!(times(&scratch).len(), 1);
    assert!(scratch.records("out/dlq.ingest.jsonl")[0].to_string().contains("`tie_break` takes a number"));
}
