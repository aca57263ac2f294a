//! Warnings, faults of the file as a whole, and the rendered form.

use super::{Folder, PIPELINE, load};

#[test]
fn a_fault_shows_file_line_and_key() {
    let folder = Folder::new();
    let report = folder.load(&[("time = \"at\"", "time = \"a\\u001bt\"")]).err().unwrap();
    let plain = anstream::adapter::strip_str(&report.render()).to_string();
    let expected = r#"error: sources.cards.time: the header of "./cards.csv" has no column `a\u{1b}t`
 --> ./my pipeline.toml:6:8
  |
6 | time = "a\u001bt"
  |        ^^^^^^^^^^
  |
  = help: did you mean `at`?
"#;
    assert_eq!(plain.replace(folder.path.to_str().unwrap(), "."), expected);
}

#[test]
fn doubtful_pipelines_load_with_warnings() {
    let folder = Folder::new();
    let edits = [
        ("event_id = \"id\"", ""),
        ("\"calls.jsonl\"", "[\"calls.jsonl\", \"c*.jsonl\"]\nnulls = [\"NA\"]"),
        ("source = \"calls\"", "source = \"cards\"\nwhere = 'status = \"bank\"'"),
    ];
    assert_eq!(
        folder.lines(&folder.loaded(&edits).warnings),
        [
            "11: sources.calls: no scope reads this source (give a role source = \"calls\", or remove the source)",
            "12: sources.calls.path[1]: \"calls.jsonl\" is listed twice, and is read once (list each \
             file once)",
            "27: scopes.fraud.events[0].where: \"bank\" in double quotes is the name of a field, not text (for text, \
             write 'bank'; if you do mean the field, quote both names)",
            "34: scopes.fraud.events[1].weight: the source `cards` has no `event_id`, so a producer's retries would \
             raise confidence (in [sources.cards], set event_id to the field that names an event)",
        ]
    );
}

#[test]
fn a_scope_has_at_most_32_roles() {
    let with_extra = |count| {
        let role = |n| format!("[[scopes.fraud.events]]\nrole = \"r{n}\"\nsource = \"calls\"\nfields = [\"f\"]\n");
        Folder::new().load_text(PIPELINE.to_owned() + &(0..count).map(role).collect::<String>())
    };
    assert_eq!(with_extra(30).unwrap().plan.scopes[0].roles.len(), 32);
    assert_eq!(
        with_extra(32).err().unwrap().lines(),
        ["154: scopes.fraud.events[32]: a scope has at most 32 roles, and this one has 34 (split the scope, or join \
          roles with OR in their `where`)"]
    );
}

#[test]
fn a_file_that_is_no_pipeline_is_refused() {
    let folder = Folder::new();
    let lines = |bytes: &[u8]| folder.lines(&folder.load_text(bytes).err().unwrap());
    assert_eq!(
        lines(b""),
        [
            "1: the pipeline has no source (add a [sources.NAME] table)",
            "1: the pipeline has no scope (add a [scopes.NAME] table)"
        ]
    );
    assert_eq!(
        lines(b"\n# caf\xe9"),
        ["0: cannot read the pipeline \"my pipeline.toml\": line 2 is not UTF-8 (save it as UTF-8)"]
    );
    assert!(lines(&vec![b'#'; 17 << 20])[0].contains("it is larger than 16 MiB"));
    assert_eq!(lines(b"{\"id\": 1}\n{\"id\": 2}\n").len(), 1);
    let missing =
        load(&folder.path.join("absent.toml"), crate::plan::Purpose::Replay, &folder.operators).err().unwrap();
    assert!(missing.render().contains("absent.toml"));
}
