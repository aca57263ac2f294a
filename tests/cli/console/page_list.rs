//! The console's list in a real browser: pages, filters, the address, and refreshes that keep out of the way.

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::handwritten::{lines, prepare, source};
use crate::support::web::Served;
use crate::support::{Scratch, eventually};

const EACH: &str = "[scopes.each]\nentity = 'customer'\nwindow = { tumbling = '1m' }\nemit = 'early'
events = [{ role = 'order', source = 'orders', min = 1, max = 1 }]\n";

/// One order a minute, each by another customer.
fn orders(prefix: &str, minutes: std::ops::Range<u64>) -> Vec<Value> {
    minutes.map(|it| json!({ "at": it * 60, "seen": it * 60, "who": format!("{prefix}{it:02}") })).collect()
}

fn with_orders(orders: &[Value]) -> Scratch {
    let scratch = prepare(&(source("orders", "") + EACH), &[("orders", orders)]);
    scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
    scratch
}

#[track_caller]
fn lists(browser: &Browser, prefix: &str, minutes: std::ops::Range<u64>) {
    let expected: Vec<_> = minutes.rev().map(|it| format!("{prefix}{it:02}")).collect();
    eventually(&format!("{expected:?}"), || browser.texts("a.entity") == expected);
}

#[test]
fn pages_and_filters_are_in_the_address_and_back_undoes_each() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_orders(&orders("c", 0..60));
    scratch.append("orders.jsonl", &lines(&[json!({ "at": 3545, "seen": 3545, "who": "last" })]));
    let served = Served::finished(&scratch, "corrflow replay p.toml --out out");
    browser.visit(&served.address);
    lists(&browser, "c", 35..60);
    browser.click("#older");
    lists(&browser, "c", 10..35);
    browser.click("#older");
    lists(&browser, "c", 0..10);
    browser.sees("#pager", "51 to 60 of 60");
    browser.click("#newer");
    lists(&browser, "c", 10..35);
    browser.reload();
    lists(&browser, "c", 10..35);

    browser.click("a.entity");
    browser.sees("dialog h2", "c34");
    browser.back();
    eventually("the dialog's end", || browser.texts("dialog").is_empty());
    browser.click("a.entity");
    browser.click("#close");
    eventually("the dialog's end", || browser.texts("dialog").is_empty());
    assert!(browser.address().contains("?before=") && !browser.address().contains('#'));

    // The last window is still open when the input ends, so its absence is not proved.
    browser.click("#status option[value=retracted]");
    lists(&browser, "c", 59..60);
    assert!(browser.address().ends_with("/?status=retracted"));
    browser.click("#status option[value=final]");
    browser.type_in("#entity", "c");
    eventually("the entity", || browser.address().ends_with("?entity=c&status=final"));
    browser.type_in("#entity", "2");
    lists(&browser, "c", 20..30);
    browser.type_in("#from", "1970-01-01 00:22\n");
    lists(&browser, "c", 22..30);
    browser.type_in("#to", "1970-01-01T01:25+01:00\n");
    lists(&browser, "c", 22..25);
    let values = "return [...document.querySelectorAll('#filters input, #filters select')].map(it => it.value)";
    browser.reload();
    lists(&browser, "c", 22..25);
    assert_eq!(browser.run(values), json!(["", "final", "c2", "1970-01-01 00:22", "1970-01-01T01:25+01:00"]));
    browser.screenshot("filters");
    for minutes in [22..30, 20..30, 34..59, 59..60, 10..35] {
        browser.back();
        lists(&browser, "c", minutes);
    }
    assert_eq!(browser.run(values), json!(["", "", "", "", ""]));
    assert_eq!(browser.logged_errors(), json!([]));

    browser.open(&format!("{}/?scope=gone&status=final", served.address));
    browser.sees("#correlations", "no such scope");
    browser.click("#clear");
    lists(&browser, "c", 35..60);
}

#[test]
fn a_rerun_with_the_same_figures_replaces_the_rows_and_the_open_correlation() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_orders(&orders("a", 0..4));
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let served = Served::finished(&scratch, "corrflow console out");
    browser.visit(&served.address);
    browser.click("a.entity");
    browser.sees("dialog h2", "a02");
    scratch.write("orders.jsonl", lines(&orders("b", 0..4)));
    scratch.run("corrflow replay p.toml --out out --overwrite").expect(0, &[]);
    lists(&browser, "b", 0..3);
    browser.sees("dialog", "No such correlation");
}

#[cfg(feature = "state")]
#[test]
fn a_live_refresh_keeps_the_focus_and_loses_no_click() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_orders(&orders("c", 0..1));
    let served = Served::start(&scratch, "corrflow run p.toml");
    let more = |minutes: std::ops::Range<u64>| {
        minutes.for_each(|minute| {
            scratch.append("orders.jsonl", &lines(&orders("c", minute..minute + 1)));
            served.until("the order", |report| report["sources"][0]["read"] == minute + 1);
        })
    };
    browser.visit(&served.address);
    lists(&browser, "c", 0..1);
    let focused = || browser.run("return document.activeElement.id || document.activeElement.textContent");
    browser.run("document.querySelector('a.entity').focus()");
    more(1..3);
    lists(&browser, "c", 0..3);
    browser.sees("#correlations tr:last-child", "final");
    assert_eq!(focused(), "c00");

    // The row that has the focus would leave the page.
    more(3..26);
    browser.sees("#resume", "newer results");
    assert_eq!(focused(), "c00");
    browser.click("#resume");
    lists(&browser, "c", 1..26);

    browser.type_in("#entity", "c2");
    lists(&browser, "c", 20..26);
    more(26..27);
    lists(&browser, "c", 20..27);
    assert_eq!(focused(), "entity");

    // New rows and a new diagnosis come between the press and the release.
    browser.press("a.entity");
    let count =
        "return performance.getEntriesByType('resource').filter(it => it.name.includes('/correlations?')).length";
    browser.run("performance.clearResourceTimings()");
    scratch.append("orders.jsonl", "nonsense\n");
    scratch.append("orders.jsonl", &lines(&orders("c", 27..29)));
    eventually("a new listing", || browser.run(count) != 0);
    browser.release();
    browser.sees("dialog h2", "c26");
    browser.click("#close");
    browser.sees("#diagnoses", "quarantined");
    lists(&browser, "c", 20..29);
    assert_eq!(browser.logged_errors(), json!([]));
}

#[cfg(feature = "state")]
#[test]
fn an_answer_that_never_comes_holds_up_nothing() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_orders(&orders("c", 0..1));
    let served = Served::start(&scratch, "corrflow run p.toml");
    browser.visit(&served.address);
    lists(&browser, "c", 0..1);
    browser.run(
        "const real = fetch;
        window.fetch = (path, options) => path.includes('correlations') && !window.isLost
            ? new Promise(() => { window.isLost = true; })
            : real(path, options)",
    );
    for minute in 1..3 {
        scratch.append("orders.jsonl", &lines(&orders("c", minute..minute + 1)));
        lists(&browser, "c", 0..minute + 1);
    }
    assert_eq!(browser.run("return window.isLost"), true);
}
