//! The console's page, in a real browser.

use serde_json::json;

use crate::support::browser::{Browser, ELSEWHERE};
use crate::support::handwritten::{prepare, source};
use crate::support::web::Served;
use crate::support::{Scratch, eventually};

const EACH: &str = "[scopes.each]\nentity = 'customer'\nwindow = { tumbling = '10s' }
events = [{ role = 'order', source = 'orders', fields = ['note'] }]\n";

#[test]
fn a_finished_replay_shows_its_funnel_and_opens_a_revised_correlation() {
    let Some(browser) = Browser::start() else { return };
    let scratch = Scratch::copy_of("examples/flights");
    scratch.run("corrflow replay disruption.toml --out out").expect(0, &[]);
    let served = Served::finished(&scratch, "corrflow console out");
    browser.visit(&served.address);
    browser.sees("#summary", "disruption finished");
    browser.sees("#correlations", "weather_disruption");
    let counts = &scratch.summary("out")["scopes"]["weather_disruption"];
    for stage in ["unmatched", "late", "admitted", "emitted"] {
        let shown = browser.texts(&format!(".stage.{stage} .figure"))[0].replace(',', "");
        assert_eq!(shown, counts[stage].to_string(), "{stage}");
    }
    browser.sees(".roles li", "weather ");
    browser.sees("#partitions tr", "weather 0 weather.csv ended");
    browser.screenshot("console");

    browser.click("#scope option[value=weather_disruption]");
    browser.type_in("#entity", "EW");
    eventually("the filter", || {
        browser.texts("#correlations tbody tr").iter().all(|it| it.starts_with("EWR weather_"))
    });
    let versions = scratch.records("out/correlation.weather_disruption.jsonl");
    let hour = |it: &&serde_json::Value| it["entity"] == "EWR" && it["window"]["start"] == "2013-03-06T18:00:00Z";
    let last = versions.iter().rfind(hour).unwrap();
    browser.click(&format!("a[href$='{}']", last["id"].as_str().unwrap()));
    browser.sees(".versions tr", "2 2013-03-06 19:49:00 confirmed 0.687 added late: delay");
    browser.sees(".versions tr", "delay 3 → 4");
    assert_eq!(browser.texts(".versions tbody tr").len(), last["version"]);
    assert_eq!(browser.texts("svg .event").len(), last["evidence"].as_array().unwrap().len());
    browser.screenshot("correlation");
    browser.click("#close");
    eventually("the dialog's end", || browser.texts("dialog").is_empty());
    assert_eq!(browser.logged_errors(), json!([]));

    served.running.stop().expect(0, &[]);
    browser.sees("#trouble", "does not answer");
}

#[test]
fn markup_in_the_data_stays_text_behind_a_token() {
    let Some(browser) = Browser::start() else { return };
    let markup = "<img src=x><b>bold</b>";
    let order = json!({ "at": 1, "seen": 1, "who": format!("{markup}\u{202e}"), "note": markup, "id": markup });
    let pipeline = source("orders", "event_id = 'id'") + EACH;
    let scratch = prepare(&pipeline, &[("orders", &[order, json!(markup), json!(markup)])]);
    let served = Served::finished(&scratch, "CORRFLOW_CONSOLE_TOKEN=0123456789abcdef corrflow replay p.toml");
    browser.visit(&served.address);
    browser.sees("#trouble", "needs its token");
    browser.type_in("#token", "0123456789abcdeX\n");
    browser.sees("#trouble", "not the token");
    assert!(browser.texts("#content").is_empty());
    browser.type_in("#token", "0123456789abcdef\n");
    browser.sees(".finding pre", markup);
    browser.sees("a.entity", &format!("{markup}\\u{{202e}}"));
    browser.click("a.entity");
    ["dialog h2", ".events .fields", "svg .event"].iter().for_each(|selector| browser.sees(selector, markup));
    assert!(browser.texts("main img, dialog img, b").is_empty());
    let complaints = browser.logged_errors();
    assert!(complaints.as_array().unwrap().iter().all(|it| it["message"].to_string().contains("401")), "{complaints}");
}

#[test]
fn faults_in_values_and_roles_are_shown_with_their_counts_on_any_screen() {
    let Some(browser) = Browser::start() else { return };
    let scope = "[scopes.each]\nentity = 'customer'\nwindow = { tumbling = '1m' }\nevents = [
        { role = 'large', source = 'orders', where = \"amount > 10 AND clerk <> 'backup'\" },
        { role = 'refund', source = 'orders', where = 'amount < 0' },\n]\n";
    let orders =
        [("ann", "20", Some("cy")), ("Ann  ", "30", Some("cy")), ("bob", "40", None), ("bob", "n/a", Some("cy"))];
    let orders =
        orders.map(|(who, amount, clerk)| json!({ "at": 1, "seen": 1, "who": who, "amount": amount, "clerk": clerk }));
    let scratch = prepare(&(source("orders", "") + scope), &[("orders", &orders)]);
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let served = Served::finished(&scratch, "corrflow console out");
    browser.visit(&served.address);
    for code in ["not_a_number", "excluded_by_null", "role_never_matches", "lookalike_keys"] {
        browser.sees(".finding .code", code);
    }
    browser.sees(".roles li", "1 left out by a null in clerk");
    browser.sees(".roles .unplayed", "refund 0");
    assert!(browser.texts(".fine").is_empty());
    browser.screenshot("values");
    browser.resize_to_phone();
    assert_eq!(browser.illegible("body"), [""; 0]);
    browser.screenshot("values_on_phone");
}

/// To the browser this is another machine, and without TLS no secure context.
#[test]
fn under_another_name_than_loopback_the_page_works_with_its_token_and_only_so() {
    let Some(browser) = Browser::start() else { return };
    let orders = [1, 11].map(|at| json!({ "at": at, "seen": at, "who": format!("c{at}"), "note": "" }));
    let scratch = prepare(&(source("orders", "") + EACH), &[("orders", &orders)]);
    let open = Served::finished(&scratch, "corrflow replay p.toml --out out");
    browser.visit(&open.address.replace("127.0.0.1", ELSEWHERE));
    browser.sees("body", "start it with CORRFLOW_CONSOLE_TOKEN");

    let guarded = Served::finished(&scratch, "CORRFLOW_CONSOLE_TOKEN=0123456789abcdef corrflow console out");
    let id = &scratch.records("out/correlation.each.jsonl")[1]["id"];
    let address = guarded.address.replace("127.0.0.1", ELSEWHERE);
    browser.open(&format!("{address}/?entity=c11#each/{}", id.as_str().unwrap()));
    browser.sees("#trouble", "needs its token");
    assert_eq!(browser.run("return isSecureContext"), false);
    assert!(browser.texts("#content, dialog").is_empty());
    browser.screenshot("token");
    browser.type_in("#token", "0123456789abcdef\n");
    browser.sees("dialog h2", "c11");
    browser.reload();
    browser.click("#close");
    eventually("the filter", || browser.texts("a.entity") == ["c11"]);
    browser.sees(".fine", "No trouble found.");
    assert!(browser.address().ends_with("/?entity=c11") && browser.texts("#login").is_empty());
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_shows_each_fault_and_follows_a_stalled_partition_as_it_recovers() {
    use crate::health::diagnoses::{BROKEN, order, stalled};

    let Some(browser) = Browser::start() else { return };
    for case in BROKEN {
        let scratch = (case.prepare)();
        let served = Served::start(&scratch, "corrflow run p.toml --workers 2");
        case.provoke(&scratch, &served);
        browser.visit(&served.address);
        eventually(case.code, || browser.texts(".finding.warning .code") == [case.code]);
        browser.sees(".finding.warning", case.advice.replace('`', "").as_str());
        browser.screenshot(case.code);
    }
    let scratch = stalled();
    let served = Served::start(&scratch, "corrflow run p.toml --workers 2");
    browser.visit(&served.address);
    browser.sees("tr.stalled", "orders 1 orders-1.jsonl active 1");
    assert_eq!(browser.texts("tr.stalled .holds"), ["each"]);
    scratch.append("orders-1.jsonl", &order(1000));
    browser.sees("#diagnoses", "No trouble found");
    browser.sees("#correlations tr", "ann each");
    assert!(browser.texts("tr.stalled").is_empty());
}
