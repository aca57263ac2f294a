//! What a scan prints, and the pipeline that it saves.

use corrflow_test_tools::has;
use serde_json::json;

use super::{PROCESSES, TIME, found, lines, matches, process, rule, scan, with_evil, with_rules};
use crate::support::{Scratch, finals};

#[test]
fn the_example_gives_the_same_as_a_scan_and_as_a_pipeline() {
    let scratch = Scratch::copy_of("examples/sigma_intrusion");
    let ended =
        scratch.run("corrflow scan --rules rules logs").expect(0, &["6 matches of 4 rules: 1 critical, 2 high"]);
    let story = |records: Vec<serde_json::Value>| {
        let finals = records.iter().filter(|it| it["status"] == "final");
        let mut told: Vec<_> =
            finals.map(|it| format!("{} {}", it["rule"]["title"], it["entity"]).replace('"', "")).collect();
        told.sort();
        told
    };
    let expected = [
        "Accepted SSH password gateway",
        "Accepted SSH password gateway",
        "SSH login after guessing 203.0.113.7",
        "SSH password guessing 203.0.113.7",
        "Shadow copies deleted files-1",
        "Shadow copies deleted files-2",
    ];
    assert_eq!(story(matches(&ended)), expected);
    let replayed = matches(&scratch.run("corrflow replay pipeline.toml --strict").expect(0, &[]));
    let burst = replayed.iter().filter(|it| it["rule"]["title"] == "SSH password guessing");
    assert_eq!(burst.map(|it| it["evidence"].as_array().unwrap().len()).collect::<Vec<_>>(), [5, 7]);
    assert_eq!(story(replayed), expected);
}

#[test]
fn a_match_is_an_ordinary_correlation_with_its_rule_and_its_place() {
    let scratch = with_evil();
    scratch.edit("rules.yml", "level:", "id: 0b0e7f0e-3b0a-4c55-9a53-0d6a1f2b7c01\ntags: [attack.t1059]\nlevel:");
    let image = r#"x","source":"windows","id":"0:0" evil.exe"#;
    scratch.write("a \"b\"", lines(&[process(image, TIME)]));
    let [found] = &matches(&scan(&scratch, "a*").expect(0, &[]))[..] else { panic!("not one match") };
    let rule = json!({ "id": "0b0e7f0e-3b0a-4c55-9a53-0d6a1f2b7c01", "title": "evil", "severity": "high",
        "tags": ["attack.t1059"], "author": "Ann", "references": [] });
    assert_eq!((&found["rule"], &found["entity"]), (&rule, &json!("pc-1")));
    assert_eq!([&found["evidence"][0]["file"], &found["evidence"][0]["fields"]["Image"]], ["a \"b\"", image]);

    let schema = serde_json::from_str(&scratch.run("corrflow schema correlation").stdout).unwrap();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:correlation", schema).unwrap();
    let index = compiler.compile("urn:correlation", &mut schemas).unwrap();
    schemas.validate(found, index).unwrap();
}

#[test]
fn the_summary_fits_a_screen_and_severity_can_be_chosen() {
    let levels = ["informational", "low", "medium", "high", "critical"];
    let leveled = |n: usize| rule(&format!("r{n}"), PROCESSES, "s: {Image: a}").replace("high", levels[n % 5]);
    let for_cloud = |n| rule(&format!("c{n}"), "product: aws", "s: {a: b}");
    let scratch = with_rules(&(0..100).flat_map(|n| [leveled(n), for_cloud(n)]).collect::<Vec<_>>());
    (0..3).for_each(|n| scratch.write(&format!("logs/{n}"), lines(&[process("a", TIME)])));
    let all = "300 matches of 100 rules: 60 critical, 60 high, 60 medium, 60 low, 60 info";
    let ended = scan(&scratch, "logs").expect(0, &[all, "and 85 more", "100 left out", "--skipped"]);
    assert!(ended.stderr.lines().count() < 30, "{}", ended.stderr);
    let ended = scan(&scratch, "logs --min-severity high --skipped").expect(0, &["excluded: 60 rules", "\"c99\""]);
    assert_eq!(found(&ended).len(), 120);
}

#[test]
fn a_terminal_gets_a_table_that_no_text_can_drive() {
    if !has("script") {
        return;
    }
    let scratch = with_evil();
    scratch.edit("rules.yml", "title: evil", "title: \"evil\\e[2J\"");
    let mut event = process("\u{1b}[2J\t\nC:\\evil.exe", TIME);
    event["Computer"] = "pc\u{1b}[2J".into();
    scratch.write("e\u{1b}[2J", lines(&[event]));
    let ended = scratch.run("script -qec 'corrflow scan --rules rules.yml e*' /dev/null < /dev/null");
    let words = ["TIME (UTC)", "2026-03-02 10:00:00", r"e\u{1b}[2J:1", r"Image=\u{1b}[2J\t\nC:\evil.exe", "Ann"];
    assert!(!ended.expect(0, &words).stdout.contains("\u{1b}[2J"));
}

#[test]
fn the_saved_pipeline_gives_the_same_and_runs_live() {
    let scratch = Scratch::copy_of("examples/sigma_intrusion");
    let line = "mkdir -p live; corrflow scan --rules rules logs --min-severity low --save-pipeline live/scan.toml";
    let scanned = finals(matches(&scratch.run(line).expect(0, &[])));
    scratch.run(line).expect(2, &["exists"]);
    let replayed = finals(matches(&scratch.run("cd live; corrflow replay scan.toml --batch").expect(0, &[])));
    assert_eq!((replayed.len(), Vec::from_iter(replayed.keys())), (4, Vec::from_iter(scanned.keys())));
    #[cfg(feature = "state")]
    {
        let running = scratch.start("corrflow run live/scan.toml --state state --out out");
        let has_match = |file: &std::fs::DirEntry| {
            std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains("Delete Shadows"))
        };
        crate::support::eventually("a match", || {
            std::fs::read_dir(scratch.path("out")).into_iter().flatten().flatten().any(|file| has_match(&file))
        });
        running.stop().expect(0, &[]);
    }
}
