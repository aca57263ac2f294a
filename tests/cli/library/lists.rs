//! Lists and macros.

use serde_json::json;

use super::{found, pipeline, replay, scope};
use crate::support::handwritten::{self, assert_refused, columns, source};

#[test]
fn a_named_list_means_what_it_would_if_it_were_written_out() {
    let pairs = [
        ("v IN @texts", "v IN ('007', 'x', '')"),
        ("v NOT IN @texts", "v NOT IN ('007', 'x', '')"),
        ("v IN @numbers", "v IN (7, 1.5)"),
        ("v + 0 NOT IN (@numbers, 8)", "v + 0 NOT IN (7, 1.5, 8)"),
        ("lower(v) IN (@texts, 'y')", "lower(v) IN ('007', 'x', '', 'y')"),
        ("v NOT IN @none", "v = v"),
        ("v ILIKE @patterns", "v ILIKE 'x%' OR v ILIKE '%.2._'"),
        ("v NOT LIKE @patterns", "NOT (v LIKE 'x%' OR v LIKE '%.2._')"),
        ("in_network(v, @networks, '10.0.0.1')", "in_network(v, '192.0.2.0/24', '::1', '10.0.0.1')"),
        ("NOT @either AND @twice > 14", "NOT (v = '7' OR v IN ('007', 'x', '')) AND (v + v) > 14"),
    ];
    let values =
        json!(["007", 7, 8, 9, 1.5, "x", "X", "Y", "", null, ["y", "x"], "192.0.2.7", "10.0.0.1", "x' OR TRUE"]);
    let events = values.as_array().unwrap().iter().enumerate();
    let events: Vec<_> = events.map(|(n, v)| json!({ "at": 1, "seen": 1, "who": n, "v": v })).collect();
    let mut text = source("pay", "")
        + "[lists]\ntexts = ['007', 'x', '']\nnumbers = [7, 1.5]\nnone = []\npatterns = ['x%', '%.2._']\n\
           networks = ['192.0.2.0/24', '::1']\n\
           [macros]\neither = \"v = '7' OR @listed\"\nlisted = 'v IN @texts'\ntwice = 'v + v'\n";
    for (n, (named, written)) in pairs.iter().enumerate() {
        text += &(scope(&format!("named{n}"), named, "") + &scope(&format!("written{n}"), written, ""));
    }
    let scratch = handwritten::replay(&text, &[("pay", &events)]);
    for (n, pair) in pairs.iter().enumerate() {
        let [named, written] = ["named", "written"].map(|it| found(&scratch, &format!("{it}{n}")));
        assert!(named == written && !named.is_empty(), "{pair:?}: {named} against {written}");
    }
}

#[test]
fn every_kind_of_condition_can_name_them() {
    let text = source("pay", "derive = { is_vip = 'who IN @vips' }")
        + "[lists]\nvips = ['ann', 'bob']\ncounts = [2]\n\
           [macros]\nsame_shop = 'shop = $first.shop'\nis_pair = 'n IN @counts'\n\
           [scopes.pair]\nentity = 'customer'\nwindow = { tumbling = '10s' }\nvalues = { n = 'count($pay)' }\n\
           having = '@is_pair'\nevents = [{ role = 'pay', source = 'pay', where = 'is_vip' }]\n\
           [scopes.again]\noperator = 'sequence'\nentity = 'customer'\nwithin = '10s'\n\
           events = [{ role = 'first', source = 'pay' }, { role = 'next', source = 'pay', provided = '@same_shop' }]\n";
    let events = [("ann", 1), ("ann", 2), ("bob", 1), ("cy", 3), ("cy", 3)];
    let events: Vec<_> =
        (0..).zip(events).map(|(at, (who, shop))| json!({ "at": at, "seen": at, "who": who, "shop": shop })).collect();
    let scratch = handwritten::replay(&text, &[("pay", &events)]);
    assert_eq!([found(&scratch, "pair"), found(&scratch, "again")], ["ann", "cy"]);
}

#[test]
fn a_file_is_read_as_people_save_it() {
    let scratch = pipeline("include = 'lib'", &scope("listed", "who IN @people", ""));
    let utf_16: Vec<u8> = "\u{feff}ann\r\ncy\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &str, &[u8]); 6] = [
        ("a.txt", "", "\u{feff}# People\r\n\r\n ann \r\n# bob\r\n\"cy\"".as_bytes()),
        ("a.txt", "", b"ann\rcy\r"),
        ("a.txt", "", &utf_16),
        ("a.txt", ", encoding = 'windows-1252'", b"ann\nzo\xeb\ncy\n"),
        ("a.csv", ", column = 'name'", b"id;name\r\n1;ann\r\n;\r\n2;\"cy\"\r\n"),
        ("a.jsonl", ", column = 'user.name'", b"{\"user\":{\"name\":[\"ann\",\"cy\"]}}\n"),
    ];
    for (file, more, content) in files {
        scratch.write("lib/lists.toml", format!("lists.people = {{ path = '{file}'{more} }}"));
        scratch.write(&format!("lib/{file}"), content);
        replay(&scratch, "");
        assert_eq!(found(&scratch, "listed"), "ann cy", "{}", content.escape_ascii());
    }
    scratch.write("lib/a.jsonl", "{\"user\":{\"name\":\"ann\u{a0}b\"}}");
    scratch.run("corrflow validate p.toml").expect(0, &["no-break or zero-width space"]);
    let refused: [(&str, &str, &[u8], &str); 6] = [
        ("a.txt", "", b"ann # the boss\n", "may end in a comment"),
        ("a.txt", "", b"zo\xeb\n", "is not UTF-8"),
        ("a.txt", "", b"[\"ann\", \"cy\"]\n", "looks like"),
        ("a.csv", "", b"ann\n", "does not say which field"),
        ("a.csv", ", column = 'nmae'", b"name\nann\n", "did you mean `name`"),
        ("a.jsonl", ", column = 'name'", b"{\"who\":1}\n", "no record of"),
    ];
    for (file, more, content, words) in refused {
        scratch.write("lib/lists.toml", format!("lists.people = {{ path = '{file}'{more} }}"));
        scratch.write(&format!("lib/{file}"), content);
        scratch.run("corrflow validate p.toml").expect(2, &[words, "lib/lists.toml:1"]);
    }
}

#[test]
fn a_list_of_100_000_values_serves_300_scopes() {
    let scopes: String = (0..300).map(|n| scope(&format!("s{n}"), "who IN @many", "")).collect();
    let scratch = pipeline("lists.many = { path = 'many.txt' }", &scopes);
    scratch.write("many.txt", (0..100_000).map(|n| format!("user-{n}\n")).collect::<String>() + "bob");
    replay(&scratch, "");
    assert_eq!(columns(&scratch, "correlation.s299", &["/entity"]), ["bob"]);
}

#[test]
fn a_fault_in_a_macro_is_shown_there() {
    let top = "lists.vips = ['ann']\nmacros.outer = '@inner OR FALSE'\nmacros.inner = 'who IN @vips'";
    let scratch = pipeline(top, &scope("a", "@outer", "values = { n = 'count($pay)' }\nhaving = 'n > 0'"));
    assert_refused(
        &scratch,
        &[
            ("who IN @vips", "who IN @vpis", "macros.inner: there is no list or macro `@vpis`"),
            ("who IN @vips", "who == 1", "macros.inner: expected a field"),
            ("who IN @vips", "@outer", "@outer uses @inner uses @outer"),
            ("who IN @vips", "who = @vips", "`@vips` is a list"),
            ("who IN @vips", "in_network(who, @vips)", "'ann' in `@vips` is no network"),
            ("macros.inner", "macros.vips", "a list has this name"),
            ("lists.vips", "lists.v-i-p", "cannot be the name"),
            ("n > 0", "@outer", "in the macro `@inner`, at p.toml:4"),
            ("\"\"\"@outer", "\"\"\"@timestamp > 1", "is written \"@timestamp\""),
        ],
    );
    let doubling: String = (0..30).map(|n| format!("macros.m{} = '@m{n} OR @m{n}'\n", n + 1)).collect();
    assert_refused(&scratch, &[("lists.vips", &format!("macros.m0 = 'a'\n{doubling}lists.vips"), "too long")]);
    scratch.write("pay.csv", "at,seen,whom\n");
    assert_refused(&scratch, &[("pay.jsonl", "pay.csv", "macros.inner: the header of")]);
}

#[cfg(feature = "state")]
#[test]
fn a_change_concerns_exactly_the_scopes_that_use_it() {
    let derive = "derive = { is_vip = 'who IN @derived', also = 'is_vip', other = 'upper(who)' }\n";
    let scopes = [("direct", "who IN @one"), ("nested", "@outer"), ("by_field", "also"), ("free", "other = '@one'")];
    let scopes = scopes.map(|(name, condition)| scope(name, condition, "")).concat();
    let top = "[lists]\none = ['a', 'b']\ntwo = ['c']\nderived = ['d']\nunused = ['e']\n\
               [macros]\nouter = '@inner'\ninner = 'who IN @two'";
    let scratch = pipeline(top, &(derive.to_owned() + &scopes));
    replay(&scratch, "--state state");
    scratch.write("one.txt", "b\na\nb\n");
    for (old, new, names) in [
        ("['a', 'b']", "['a']", "direct"),
        ("['a', 'b']", "{ path = 'one.txt' }", ""),
        ("['c']", "['x']", "nested"),
        ("who IN @two", "who NOT IN @two", "nested"),
        ("['d']", "['x']", "by_field"),
        ("['e']", "['x']", ""),
    ] {
        scratch.edit("p.toml", old, new);
        assert_eq!(super::changed(&scratch), names, "{old} to {new}");
        scratch.edit("p.toml", new, old);
    }
}
