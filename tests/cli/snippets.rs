//! The manual's snippets are valid, given the sources and scopes that they name.

use crate::story::source;
use crate::support::{Scratch, project};

const PAGES: [&str; 4] = ["operators", "context", "resolution", "insights"];

fn scope(name: &str) -> String {
    format!(
        "[scopes.{name}]\nentity = 'customer'\nwindow = {{ tumbling = '1m' }}\nvalues = {{ total = 'sum($any.amount)' }}\n\
         events = [{{ role = 'any', source = 'cards' }}]\n"
    )
}

#[test]
fn every_snippet_validates() {
    let scratch = Scratch::new();
    scratch.write("watch.csv", "account,reason\n");
    scratch.write("crm.csv", "customer_no,card_number,email\n");
    let sources = ["bank", "cards", "profiles"];
    sources.iter().for_each(|name| scratch.write(&format!("{name}.jsonl"), ""));
    let scopes = ["repeated_declines", "new_payee", "unusual"].map(scope);
    let others = [sources.map(|name| source(name, "")), scopes].concat();
    for page in PAGES {
        let text = std::fs::read_to_string(project(&format!("docs/{page}.md"))).unwrap();
        let snippets: Vec<_> = text.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
        assert!(!snippets.is_empty(), "{page}");
        for snippet in snippets {
            let lacking = others.iter().filter(|table| !snippet.contains(table.lines().next().unwrap()));
            scratch.write("p.toml", lacking.fold(snippet.to_owned(), |pipeline, table| pipeline + table));
            scratch.run("corrflow validate p.toml").expect(0, &[]);
        }
    }
}
