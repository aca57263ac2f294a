//! Each example does what its README tells.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::Scratch;

/// The versions and the summary of one scope, from a replay that warns of nothing and sets no record aside.
fn replay(example: &str, scope: &str) -> (Vec<Value>, Value) {
    let scratch = Scratch::copy_of(&format!("examples/{example}"));
    let ended = scratch.run("corrflow replay pipeline.toml --out out --strict").expect(0, &[]);
    assert!(!ended.stderr.contains("warning"), "{}", ended.stderr);
    (scratch.records(&format!("out/correlation.{scope}.jsonl")), scratch.summary("out")["scopes"][scope].take())
}

/// Each version as its time of day, entity and status, and then the fields at `pointers`.
fn story(versions: &[Value], pointers: &[&str]) -> Vec<String> {
    let tell = |version: &Value| {
        let text = |pointer: &&str| version.pointer(pointer).unwrap().to_string().replace('"', "");
        let words: Vec<_> = ["/entity", "/status"].iter().chain(pointers).map(text).collect();
        format!("{} {}", &text(&"/emitted_at")[11..16], words.join(" "))
    };
    versions.iter().map(tell).collect()
}

#[test]
fn a_late_step_up_retracts_a_takeover_and_a_late_payee_completes_one() {
    assert_eq!(
        story(&replay("account_takeover", "takeover").0, &["/values/amount"]),
        [
            "09:10 ann confirmed 4800",
            "09:11 bob confirmed 900",
            "09:20 bob retracted 900",
            "09:25 dan confirmed 2500",
            "10:30 ann final 4800",
            "10:30 dan final 2500",
        ]
    );
}

#[test]
fn travel_is_impossible_by_its_speed_also_when_reported_late() {
    assert_eq!(
        story(&replay("impossible_travel", "travel").0, &["/evidence/0/fields/city", "/evidence/1/fields/city"]),
        [
            "09:00 ann confirmed London Singapore",
            "10:50 cat confirmed Madrid Lima",
            "13:00 ann final London Singapore",
            "13:00 cat final Madrid Lima",
        ]
    );
}

#[test]
fn a_late_payment_retracts_an_unpaid_order() {
    let (versions, summary) = replay("order_without_payment", "unpaid");
    assert_eq!(
        story(&versions, &[]),
        ["09:46 A101 confirmed", "09:46 A102 confirmed", "09:55 A102 retracted", "11:00 A101 final"]
    );
    assert_eq!(summary["undecided"], 1);
}

#[test]
fn held_heartbeats_retract_a_silence() {
    let (versions, summary) = replay("silent_device", "silent");
    assert_eq!(
        story(&versions, &["/window/start"]),
        [
            "09:20 pump-2 confirmed 2026-03-02T09:08:00Z",
            "09:24 pump-3 confirmed 2026-03-02T09:12:00Z",
            "09:28 pump-3 retracted 2026-03-02T09:12:00Z",
            "09:40 pump-2 final 2026-03-02T09:08:00Z",
        ]
    );
    assert_eq!(summary["undecided"], 2);
}

#[test]
fn each_attack_is_one_alert_and_a_success_at_its_end_is_a_break_in() {
    assert_eq!(
        story(&replay("brute_force", "guessing").0, &["/counts/failure"]),
        [
            "10:04 203.0.113.7 confirmed 10",
            "10:12 198.51.100.23 confirmed 10",
            "10:35 198.51.100.23 final 10",
            "10:50 203.0.113.7 final 31",
        ]
    );
    assert_eq!(
        story(&replay("brute_force", "break_in").0, &["/evidence/1/fields/user"]),
        ["10:22 203.0.113.7 confirmed root", "10:50 203.0.113.7 final root"]
    );
}

#[test]
fn a_late_success_raises_the_confidence_of_spraying() {
    assert_eq!(
        story(&replay("password_spraying", "spraying").0, &["/counts", "/confidence"]),
        [
            "09:12 203.0.113.7 confirmed {failure:5,success:0} 0.67232",
            "09:15 203.0.113.7 confirmed {failure:6,success:1} 0.921357",
            "09:50 203.0.113.7 final {failure:6,success:1} 0.921357",
        ]
    );
}

#[test]
fn a_limit_is_per_local_day_and_a_late_transfer_can_pass_it() {
    assert_eq!(
        story(&replay("transfers_over_limit", "over_limit").0, &["/values/total"]),
        [
            "14:20 ann provisional 10500",
            "23:30 ann confirmed 10500",
            "01:10 bob confirmed 10500",
            "07:00 ann final 10500",
            "07:00 bob final 10500",
        ]
    );
}

#[test]
fn spending_is_unusual_by_the_customers_own_baseline() {
    assert_eq!(
        story(&replay("unusual_spending", "unusual").0, &["/values/spent_observed"]),
        ["09:30 ann confirmed 310", "11:00 cat confirmed 202", "18:40 ann final 310", "18:40 cat final 202"]
    );
}

#[test]
fn a_country_is_new_once_and_a_late_sign_in_takes_the_place_of_the_first() {
    let (versions, _) = replay("new_country", "new_country");
    assert_eq!(
        story(&versions, &["/evidence/0/id", "/evidence/0/fields/new_values"]),
        [
            "09:05 ann confirmed l-6 [BR]",
            "10:05 bob confirmed l-8 [US]",
            "10:40 bob confirmed l-10 [US]",
            "10:40 bob retracted l-8 [US]",
            "18:00 bob final l-10 [US]",
            "18:00 ann final l-6 [BR]",
        ]
    );
    assert_eq!(versions[3]["replaced_by"], versions[2]["id"]);
}

#[test]
fn a_transfer_sees_the_watch_list_and_the_profile_of_its_time() {
    assert_eq!(
        story(&replay("watch_list", "risky").0, &["/evidence/0/fields"]),
        [
            "09:15 ann confirmed {amount:50,$listed.reason:mule,$profile.limit:1000}",
            "09:15 bob confirmed {amount:4000,$listed.reason:null,$profile.limit:1000}",
            "09:15 dan confirmed {amount:3000,$listed.reason:null,$profile.limit:1000}",
            "09:25 dan retracted {amount:3000,$listed.reason:null,$profile.limit:1000}",
            "10:30 ann final {amount:50,$listed.reason:mule,$profile.limit:1000}",
            "10:30 bob final {amount:4000,$listed.reason:null,$profile.limit:1000}",
        ]
    );
}

#[test]
fn the_aircraft_held_by_weather_are_those_of_a_plain_join() {
    let scratch = Scratch::copy_of("examples/flights");
    scratch.run("corrflow replay aircraft.toml --out out --strict").expect(0, &[]);
    let table = |name| -> Vec<Vec<String>> {
        let text = std::fs::read_to_string(scratch.path(name)).unwrap();
        text.lines().skip(1).map(|line| line.split(',').map(str::to_owned).collect()).collect()
    };
    let number = |cell: &str| cell.parse().unwrap_or(f64::NAN);
    let second = |cell: &str| cell.parse::<jiff::Timestamp>().unwrap().as_second();
    let mut weather = table("weather.csv");
    weather.retain(|hour| number(&hour[6]) < 1.0 || number(&hour[3]) >= 30.0);
    let mut expected = BTreeSet::new();
    for flight in table("departures.csv").iter().filter(|flight| number(&flight[6]) >= 60.0) {
        let (slot, aircraft, origin) = (second(&flight[1]), &flight[3], &flight[4]);
        if weather.iter().any(|hour| hour[1] == *origin && (slot - 3600..=slot).contains(&second(&hour[0]))) {
            expected.insert((aircraft.clone(), slot - 3600));
        }
    }
    let versions = scratch.records("out/correlation.held_by_weather.jsonl");
    let held =
        |it: &Value| (it["entity"].as_str().unwrap().to_owned(), second(it["window"]["start"].as_str().unwrap()));
    let finals: BTreeSet<_> = versions.iter().filter(|it| it["status"] == "final").map(held).collect();
    assert_eq!(finals, expected);
    assert_eq!(finals.len(), 88);
}
