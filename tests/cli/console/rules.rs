//! What scopes say about themselves, and pipelines with thousands of them: in the routes and in a real browser.

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::library::{SINGLE, events, library, rules};
use crate::support::web::Served;
use crate::support::{Scratch, eventually};

const MARKUP: &str = "<img src=x><b>bold</b>";

/// The rule with markup in all its texts.
fn odd_rule() -> String {
    format!(
        "[scopes.odd]\ntitle = '{MARKUP}'\ndescription = \"First line.\\n{MARKUP} Zebra\"\nauthor = '{MARKUP}'\n\
         id = 'a-1'\nseverity = 'critical'\ntags = ['<b>']\n{SINGLE}\n\
         references = ['https://example.com/a?b=1', 'javascript:alert(1)', ' data:text/html,x', 'Internal research']\n\
         events = [{{ role = 'sign', source = 'log', where = 'kind = 9999' }}]\n"
    )
}

/// The first 60 rules fire, one each second, and then the odd one.
fn with_rules(count: usize) -> Scratch {
    let log: String = (0..60).chain([9999]).zip(1..).map(|(kind, second)| events([kind], second)).collect();
    library(&(rules(0..count, SINGLE) + &odd_rule()), &log)
}

fn names(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it[field].as_str().unwrap().replace("rule_", "")).collect()
}

#[test]
fn the_routes_filter_scopes_and_their_correlations_alike() {
    let scratch = with_rules(300);
    for line in ["corrflow replay p.toml", "corrflow replay p.toml --out out", "corrflow console out"] {
        let served = Served::finished(&scratch, line);
        let cases: [(&str, &[&str]); 5] = [
            ("severity=high,critical&tag=attack.t1", &["13", "14", "18", "19"]),
            ("tag=ATTACK.T2.3", &["23"]),
            ("author=cy+dow&tag=attack.t0&severity=info", &["5"]),
            ("text=SIGN+57", &["57"]),
            ("text=zebra+a-1", &["odd"]),
        ];
        for (filter, expected) in cases {
            let mut scopes = names(&served.json(&format!("overview?only=fired&{filter}"))["scopes"], "name");
            let mut listed = names(&served.json(&format!("correlations?{filter}"))["correlations"], "scope");
            scopes.sort();
            listed.reverse();
            assert_eq!([scopes, listed], [expected; 2], "{filter}");
        }
        let first = served.json("overview?limit=2&scope=rule_299");
        assert_eq!(names(&first["scopes"], "name"), ["4", "9"]);
        assert_eq!(
            [&first["fitting"], &first["totals"]["fired"], &first["chosen"]["funnel"]["unmatched"]],
            [301, 61, 61]
        );

        // Pages go through all scopes that have fired.
        let (mut listed, mut before) = (Vec::new(), json!(""));
        while let Some(cursor) = before.as_str() {
            let page = served.json(&format!("correlations?limit=7&before={cursor}"));
            assert_eq!(page["skipped"], listed.len());
            listed.extend(names(&page["correlations"], "scope"));
            before = page["older"].clone();
        }
        assert!(listed[1..].iter().rev().cloned().eq((0..60).map(|it| it.to_string())) && listed[0] == "odd");
        let newest = served.json("correlations?limit=1");
        let history = served.json(&format!("correlations/odd/{}", newest["correlations"][0]["id"].as_str().unwrap()));
        assert_eq!([&newest["rules"]["odd"]["title"], &history["rule"]["author"]], [MARKUP; 2]);
        assert_eq!(served.json("choices")["authors"], json!([MARKUP, "Ann Lee", "Bo Chen", "Cy Dow"]));
        for query in ["overview?severity=grave", "overview?only=some", "overview?skip=-1", "correlations?severity=,"] {
            let answer = served.get(&format!("/api/v1/{query}"));
            assert!(answer.status == 400 && answer.body.contains("must be"), "{query}: {}", answer.body);
        }
    }
}

#[test]
fn thousands_of_scopes_are_a_table_that_can_be_searched_and_their_texts_stay_text() {
    let Some(browser) = Browser::start() else { return };
    let scratch = with_rules(3000);
    let served = Served::finished(&scratch, "corrflow replay p.toml --out out");
    assert!(served.get("/api/v1/overview").body.len() < 20_000);
    browser.visit(&served.address);
    browser.sees("#totals", "3,001 in all · 61 fired");
    browser.sees("#scope_pager", "1 to 10 of 3,001");
    browser.sees("#correlations tr", "Sign 59 was seen");
    browser.sees(".fine", "No trouble found.");
    browser.screenshot("library");
    browser.click("#next");
    browser.sees("#scope_pager", "11 to 20 of 3,001");

    let shows = |scopes: &str, correlations: usize| {
        browser.sees("#scope_pager", scopes);
        eventually("the list", || browser.texts("a.entity").len() == correlations);
    };
    browser.click("#severity option[value=high]");
    shows("1 to 10 of 600", 12);
    browser.type_in("#author", "lee");
    shows("of 300", 6);
    browser.click("#tag option[value='attack.t1.8']");
    shows("1 to 1 of 1", 1);
    browser.reload();
    browser.sees("#ranking", "Sign 18 was seen high attack.t1.8 1 1");
    browser.click("#clear");
    browser.click("#only option[value=fired]");
    shows("of 61", 25);
    browser.type_in("#text", "zebra");
    shows("1 to 1 of 1", 1);

    browser.click("#ranking a.name");
    [".scope h2", ".scope .description", ".scope .credits"].iter().for_each(|it| browser.sees(it, MARKUP));
    browser.sees(".scope .references", "javascript:alert(1)");
    assert_eq!(browser.texts(".scope .references a"), ["https://example.com/a?b=1"]);
    browser.screenshot("rule");
    browser.click("a.entity");
    browser.sees("dialog .about", "First line.");
    assert!(browser.texts("main img, dialog img, b").is_empty());
    browser.screenshot("rule_correlation");
    browser.click("#close");
    browser.resize_to_phone();
    browser.reload();
    browser.sees(".scope .description", "Zebra");
    assert_eq!(browser.illegible("body"), [""; 0]);
    browser.screenshot("rule_on_phone");
    assert_eq!(browser.logged_errors(), json!([]));
}

#[test]
fn a_few_scopes_keep_their_cards_and_can_be_filtered_by_a_tag() {
    let Some(browser) = Browser::start() else { return };
    let served = Served::finished(&with_rules(3), "corrflow replay p.toml");
    browser.visit(&served.address);
    eventually("the cards", || browser.texts(".scope h2").len() == 4);
    browser.screenshot("few_rules");
    browser.click(".scope:nth-child(2) .tag");
    eventually("the filter", || {
        browser.texts(".scope h2") == ["Sign 1 was seen"] && browser.texts("a.entity").len() == 1
    });
    assert_eq!(browser.run("return document.getElementById('tag').value"), "attack.t0.1");
    assert_eq!(browser.logged_errors(), json!([]));
}
