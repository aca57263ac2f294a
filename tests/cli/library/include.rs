//! `include`.

use std::os::unix::fs::symlink;

use super::{found, pipeline, replay, scope, scopes};
use crate::support::Scratch;

fn write_scopes(scratch: &Scratch, files: &[(&str, &str)]) {
    files.iter().for_each(|(file, name)| scratch.write(file, scope(name, "who = 'ann'", "")));
}

#[test]
fn files_folders_and_globs_come_in_order_and_each_once() {
    let scratch = pipeline("include = ['last.toml', 'rules', 'teams/*', '*.toml']", &scope("own", "TRUE", ""));
    write_scopes(&scratch, &[("last.toml", "last"), ("rules/b.toml", "b"), ("rules/a/deep.TOML", "deep")]);
    write_scopes(&scratch, &[("teams/red/x.toml", "red"), ("teams/blue.toml", "blue"), ("more/n.toml", "nested")]);
    scratch.write("rules/c.toml", "include = ['../more/n.toml', '../last.toml', '.']");
    replay(&scratch, "");
    assert_eq!(scopes(&scratch), "own last deep b nested blue red");
    assert_eq!(found(&scratch, "nested"), "ann");
}

#[test]
fn backups_hidden_files_tests_and_other_settings_are_left_out() {
    let scratch = pipeline("include = 'rules'", "");
    for name in ["a.toml", "a.toml~", "a.toml.bak", "#a.toml#", ".a.toml", ".git/a.toml", "__MACOSX/._a.toml"] {
        write_scopes(&scratch, &[(&format!("rules/{name}"), "a")]);
    }
    symlink("someone@host.1", scratch.path("rules/.#a.toml")).unwrap();
    scratch.write("rules/a.test.toml", "format = 1\ntests = []");
    scratch.write("rules/mkdocs.yml", "site_name: Rules\n");
    scratch.write("rules/empty.toml", "# Nothing yet.\n");
    scratch.run("corrflow validate p.toml").expect(0, &["1 scope"]);
    scratch.write("rules/pyproject.toml", "[project]\nname = 'rules'");
    scratch.run("corrflow validate p.toml").expect(0, &["1 scope", "pyproject.toml:1", "is left out"]);
}

#[test]
fn a_folder_that_kubernetes_mounts_is_read_once() {
    let scratch = pipeline("include = ['rules']", "");
    write_scopes(&scratch, &[("rules/..2026_03_02/a.toml", "a"), ("rules/..2026_03_02/team/b.toml", "b")]);
    for (target, link) in
        [("..2026_03_02", "..data"), ("..data/a.toml", "a.toml"), ("..data/team", "team"), (".", "up")]
    {
        symlink(target, scratch.path(&format!("rules/{link}"))).unwrap();
    }
    replay(&scratch, "");
    assert_eq!(scopes(&scratch), "a b");
    symlink("..data/gone.toml", scratch.path("rules/gone.toml")).unwrap();
    scratch.run("corrflow validate p.toml").expect(2, &["gone.toml", "mend or remove the link"]);
}

#[test]
fn a_fault_is_shown_in_its_own_file() {
    let scratch = pipeline("include = ['rules']", &scope("own", "TRUE", ""));
    let faults: [(String, &[&str]); 8] = [
        (scope("a", "who = ", ""), &["scopes.a.events[0].where", "rules/a.toml:5"]),
        (scope("a", "TRUE", "severity = 'hihg'"), &["rules/a.toml:4", "did you mean `high`"]),
        (scope("own", "TRUE", ""), &["the name is taken, at p.toml:10", "rules/a.toml:1"]),
        (scope("a", "TRUE", "").replace("scopes.", "scope."), &["did you mean `scopes`"]),
        ("\n[scopes.a\n".to_owned(), &["rules/a.toml:2"]),
        ("tick = '1s'\n[scopes]".to_owned(), &["belongs in the pipeline file"]),
        ("[sources.x]\npath = 'x'".to_owned(), &["only sources that read a `scope`"]),
        ("include = '../p.toml'".to_owned(), &["include one another", "\"p.toml\" includes \"rules/a.toml\" includes"]),
    ];
    for (text, words) in faults {
        scratch.write("rules/a.toml", text);
        scratch.run("corrflow validate p.toml").expect(2, words);
    }
    scratch.edit("p.toml", "['rules']", "['rulez', 'x/*.toml', 'pay.jsonl']");
    scratch
        .run("corrflow validate p.toml")
        .expect(2, &["did you mean \"rules\"", "no file matches", "cannot be included"]);
}

#[cfg(feature = "state")]
#[test]
fn moving_a_scope_to_another_file_costs_no_state() {
    let moved = scope("a", "TRUE", "");
    let scratch = pipeline("#include", &moved);
    replay(&scratch, "--state state");
    scratch.edit("p.toml", &moved, "");
    scratch.edit("p.toml", "#include", "include = 'a.toml'");
    scratch.write("a.toml", moved);
    assert_eq!(super::changed(&scratch), "");
}

#[test]
fn what_validate_says_of_a_thousand_scopes_fits_a_screen() {
    let scratch = pipeline("include = 'all.toml'", "");
    scratch.write("all.toml", (0..1000).map(|n| scope(&format!("s{n}"), "who = NULL", "")).collect::<String>());
    let ended = scratch.run("corrflow validate p.toml --sample").expect(0, &["1,000 scopes", "999 more like it"]);
    assert!(ended.stderr.lines().count() + ended.stdout.lines().count() < 40, "{ended:#?}");
    let ended = scratch.run("corrflow validate p.toml --all").expect(0, &[]);
    assert_eq!(ended.stderr.matches("never true").count(), 1000);
}
