//! Generates `docs/reference/commands.md` from the definitions of the command line, and tests that it is current.

use clap::{Arg, Command, CommandFactory};

use super::Arguments;
use crate::base::reference::assert_current;

const INTRODUCTION: &str = "\
<!-- Generated from the help texts by src/commands/cli/reference.rs. Do not edit. -->

# Commands

`corrflow COMMAND --help` prints the same descriptions, with examples. `PIPELINE` is the pipeline file.

## Exit status

| Status | Meaning |
|---|---|
| 0 | The command finished, or a run stopped when asked. Records that were set aside do not change this, unless you pass `--strict` |
| 1 | A replay finished and wrote its output, but gave up events or correlations. Its last line says which |
| 1 | A rule test failed, or anything else went wrong. With `--state`, the same command resumes |
| 2 | The pipeline or the arguments are at fault, or the state or output folder belongs to something else |
";

const TABLE_HEAD: &str = "| Argument | Meaning |\n|---|---|\n";

/// The commands that can be run, which leaves out those that only group others.
fn leaves(command: &Command) -> Vec<&Command> {
    let own = command.get_subcommands().filter(|it| it.get_name() != "help");
    own.flat_map(|it| if it.has_subcommands() { leaves(it) } else { vec![it] }).collect()
}

fn row(argument: &Arg) -> String {
    let mut meaning = argument.get_help().expect("every argument has a help text").to_string();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values().into_iter().map(|value| match value.get_help() {
            Some(help) => format!("`{}` ({help})", value.get_name()),
            None => format!("`{}`", value.get_name()),
        });
        if let values @ [_, ..] = &values.collect::<Vec<_>>()[..] {
            meaning += &format!(": {}", values.join(", "));
        }
        meaning.extend(argument.get_default_values().iter().map(|it| format!(" [default: {}]", it.display())));
    }
    format!("| `{}` | {} |\n", argument.to_string().replace('|', "\\|"), meaning.replace('|', "\\|"))
}

fn page() -> String {
    let mut root = Arguments::command();
    root.build();
    let (commands, mut page, mut shared_rows) = (leaves(&root), INTRODUCTION.to_owned(), Vec::new());
    let arguments = |command: &Command| -> Vec<Arg> {
        let is_known = |it: &Arg| it.get_id() == "help" || it.get_id() == "pipeline" && it.is_required_set();
        command.get_arguments().filter(|it| !is_known(it)).cloned().collect()
    };
    let all_rows: Vec<_> = commands.iter().flat_map(|command| arguments(command)).map(|it| row(&it)).collect();
    for command in commands {
        let is_shared = |argument: &Arg| all_rows.iter().filter(|it| **it == row(argument)).count() > 1;
        let (shared, own): (Vec<_>, Vec<_>) = arguments(command).into_iter().partition(is_shared);
        let name = command.get_bin_name().unwrap().trim_start_matches("corrflow ");
        let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
        page += &format!("\n## {name}\n\n{}.\n\n```text\n{usage}\n```\n", command.get_about().unwrap());
        if !own.is_empty() {
            page += &format!("\n{TABLE_HEAD}{}", own.iter().map(row).collect::<String>());
        }
        if !shared.is_empty() {
            let flags: Vec<_> = shared.iter().map(|it| format!("`--{}`", it.get_long().unwrap())).collect();
            page += &format!("\nIt also takes the [shared flags](#shared-flags) {}.\n", flags.join(", "));
        }
        shared_rows.extend(shared.iter().map(row));
    }
    shared_rows.sort();
    shared_rows.dedup();
    format!("{page}\n## Shared flags\n\n{TABLE_HEAD}{}", shared_rows.concat())
}

#[test]
fn the_reference_of_commands_is_current() {
    assert_current(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/commands.md"), &page());
}
