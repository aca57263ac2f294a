//! Follows one page from top to bottom.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use corrflow_test_broker::{Broker, Options, eventually};
use toml::{Table, Value};

use crate::markdown::{Block, blocks, is_excerpt};
use crate::pages::ELSEWHERE;
use crate::project;
use crate::shell::Shell;

/// Among the lines of `Page::before`, it stops what is running.
pub const STOP: &str = "stop";

/// What a page takes for granted.
#[derive(Default)]
pub struct Page {
    pub uses_kafka: bool,
    /// Whether `pipeline.toml` is left for the reader to make. Otherwise it is that of `examples/payments`.
    pub starts_empty: bool,
    /// One for each TOML block, in order.
    pub toml: &'static [Toml],
    /// What the prose has the reader do before the first command that starts so.
    pub before: &'static [(&'static str, &'static [&'static str])],
}

/// What the reader does with a TOML block.
pub enum Toml {
    /// Saves it under this name, for a command that follows.
    Saved(&'static str),
    /// Adds its keys to that file.
    Added(&'static str),
    /// With these keys, and the sources and scopes that snippets may name, it is a pipeline. That is validated, and
    /// replayed unless it names a topic.
    Snippet(&'static str),
    /// It is part of this example's pipeline, which is replayed.
    Quoted(&'static str),
    /// This file's test runs it.
    RunBy(&'static str),
}

pub fn follow(name: &str, page: &Page) {
    static BROKER: OnceLock<Option<Broker>> = OnceLock::new();
    // Pipelines share the `dlq` topics, and would race to create them.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = page.uses_kafka.then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner));
    if page.uses_kafka && !Broker::is_available() {
        return;
    }
    let broker =
        page.uses_kafka.then(|| BROKER.get_or_init(|| Broker::start(Options::default()))).and_then(Option::as_ref);
    println!("Following {name}");
    let blocks = blocks(&fs::read_to_string(project(name)).unwrap());
    let count = blocks.iter().filter(|block| matches!(block, Block::Toml(_))).count();
    assert_eq!(count, page.toml.len(), "{name}: tests/manual/pages.rs must account for each TOML block");

    let mut shell = Shell::new(broker.map(Broker::address));
    if !page.starts_empty {
        prepare(&mut shell, name, page.uses_kafka);
    }
    let (mut uses, mut before) = (page.toml.iter(), page.before.to_vec());
    for (index, block) in blocks.iter().enumerate() {
        match block {
            Block::Toml(text) => apply(&mut shell, text, uses.next().unwrap(), name),
            Block::Commands(lines) => {
                let shown = if let Some(Block::Text(shown)) = blocks.get(index + 1) { Some(shown) } else { None };
                let mut attempt = |shell: &mut Shell| -> String {
                    lines.iter().map(|line| run(shell, line, &mut before, shown.is_some())).collect()
                };
                let mut output = attempt(&mut shell);
                let Some(shown) = shown else { continue };
                // Beside a live run, the reader looks again until it has got that far.
                eventually(&format!("the output is:\n{shown}"), || {
                    if is_excerpt(shown, &output) {
                        return Some(());
                    }
                    assert!(shell.has_live_command(), "{name} shows:\n{shown}\nbut {lines:?} gave:\n{output}");
                    thread::sleep(Duration::from_millis(500));
                    let earlier = std::mem::replace(&mut output, attempt(&mut shell));
                    if earlier != output {
                        println!("{output}");
                    }
                    None
                });
            }
            _ => {}
        }
    }
    shell.stop();
    assert!(before.is_empty(), "{name} no longer has the commands of {before:?}");
}

fn run(shell: &mut Shell, line: &str, before: &mut Vec<(&str, &[&str])>, is_shown: bool) -> String {
    for step in before.extract_if(.., |(start, _)| line.starts_with(*start)).flat_map(|(_, steps)| steps) {
        if *step == STOP {
            shell.stop();
        } else {
            shell.run(step);
        }
    }
    match () {
        () if ELSEWHERE.iter().any(|(start, _)| line.starts_with(start)) => String::new(),
        () if is_shown => shell.run_on_terminal(line),
        () => shell.run(line),
    }
}

/// The payments example, under names of the page's own, or without Kafka.
fn prepare(shell: &mut Shell, page: &str, uses_kafka: bool) {
    shell.run("cp examples/payments/*.jsonl .");
    let own = page.rsplit('/').next().unwrap().trim_end_matches(".md");
    let text = shell.read("examples/payments/payments.toml").replace("\"payments\"", &format!("\"{own}\""));
    let text = text.replace("\"raw.", &format!("\"raw.{own}."));
    let text = text.replace("\nentity =", &format!("\ntopic = \"correlation.{own}\"\nentity ="));
    let is_of_kafka =
        |line: &str| ["[kafka]", "brokers", "partitions", "topic", "canonical"].iter().any(|it| line.starts_with(it));
    let lines: Vec<_> = text.lines().filter(|line| uses_kafka || !is_of_kafka(line)).collect();
    shell.write("pipeline.toml", &(lines.join("\n") + "\n"));
}

fn apply(shell: &mut Shell, text: &str, what: &Toml, page: &str) {
    match what {
        Toml::Saved(file) => shell.write(file, text),
        Toml::Added(file) => {
            shell.write(file, &merged(&shell.read(file), text).to_string());
            shell.run(&format!("corrflow replay {file}"));
        }
        Toml::Snippet(rest) => {
            let mut pipeline = merged(rest, text);
            for (kind, usual) in include_str!("surroundings.toml").parse::<Table>().unwrap() {
                let own = pipeline.entry(kind).or_insert(Table::new().into()).as_table_mut().unwrap();
                for (name, table) in usual.as_table().unwrap() {
                    own.entry(name).or_insert(table.clone());
                }
            }
            shell.run(
                "mkdir -p snippet && cd snippet && touch {bank,calls,cards,logs,profiles}.jsonl {access,app,auth}.log",
            );
            shell.write("snippet/cards.csv", "id,at,holder,status,amount\n");
            shell.write("snippet/crm.csv", "customer_no,card_number,email\n");
            shell.write("snippet/watch.csv", "account,reason\n");
            shell.write("snippet/p.toml", &pipeline.to_string());
            shell.run("corrflow validate snippet/p.toml");
            if !text.contains("topic =") {
                shell.run("corrflow replay snippet/p.toml");
            }
        }
        Toml::Quoted(file) => {
            let pipeline = shell.read(file);
            assert_eq!(merged(&pipeline, text), pipeline.parse().unwrap(), "{page} misquotes {file}");
            shell.run(&format!("corrflow replay {file}"));
        }
        Toml::RunBy(test) => {
            assert!(fs::read_to_string(project(test)).unwrap().contains(page), "{test} ignores {page}")
        }
    }
}

fn merged(text: &str, more: &str) -> Table {
    fn merge(table: &mut Table, more: Table) {
        for (key, value) in more {
            match (table.get_mut(&key), value) {
                (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
                (_, value) => drop(table.insert(key, value)),
            }
        }
    }
    let mut table = text.parse().unwrap();
    merge(&mut table, more.parse().unwrap());
    table
}

#[test]
#[should_panic(expected = "must account for each TOML block")]
fn a_block_that_nothing_accounts_for_fails_its_page() {
    follow("docs/guides/writing-rules.md", &Page { toml: &[Toml::Snippet("")], ..Page::default() });
}

#[test]
#[should_panic(expected = "`corrflow replay pipeline.toml --out results` said")]
fn a_command_that_fails_fails_its_page() {
    follow("docs/reference/monitoring.md", &Page { starts_empty: true, ..Page::default() });
}

/// The README shows this after some prose, and `make demo` would compile the program anew.
#[test]
fn the_demo_shows_what_the_readme_says() {
    let makefile = fs::read_to_string(project("Makefile")).unwrap();
    let arguments = makefile.split_once("\ndemo:").unwrap().1.split_once("-- \\\n").unwrap().1.lines().next().unwrap();
    let output = Shell::new(None).run_on_terminal(&format!("corrflow {arguments}"));
    let text = |block| if let Block::Text(text) = block { Some(text) } else { None };
    let shown = blocks(&fs::read_to_string(project("README.md")).unwrap()).into_iter().find_map(text).unwrap();
    assert!(is_excerpt(&shown, &output), "{output}");
}
