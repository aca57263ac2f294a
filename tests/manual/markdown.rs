//! As much of Markdown as the manual uses.

#[derive(Debug, PartialEq)]
pub enum Block {
    Prose(String),
    /// An indented block, or a fenced one in a shell's language or in none; without comments.
    Commands(Vec<String>),
    Toml(String),
    Text(String),
    OtherCode,
}

pub fn blocks(page: &str) -> Vec<Block> {
    let (mut lines, mut blocks) = (page.lines().peekable(), Vec::new());
    while let Some(line) = lines.next() {
        if let Some(language) = line.trim_start().strip_prefix("```") {
            let body: Vec<_> = lines.by_ref().take_while(|line| line.trim() != "```").collect();
            blocks.push(match language {
                "toml" => Block::Toml(body.join("\n") + "\n"),
                "text" => Block::Text(body.join("\n")),
                "json" | "sql" | "rust" | "rust,no_run" => Block::OtherCode,
                _ => commands(&body),
            });
        } else if !line.trim().is_empty() {
            let mut body = vec![line];
            body.extend(std::iter::from_fn(|| lines.next_if(|it| !it.trim().is_empty() && !it.contains("```"))));
            let is_diagram = body.iter().any(|line| line.contains('─'));
            let is_indented = line.starts_with("    ") && !is_diagram;
            blocks.push(if is_indented { commands(&body) } else { Block::Prose(body.join("\n")) });
        }
    }
    blocks
}

fn commands(lines: &[&str]) -> Block {
    let bare = lines.iter().map(|line| line.split(" # ").next().unwrap().trim().to_owned());
    Block::Commands(bare.filter(|line| !line.is_empty()).collect())
}

/// Whether the lines of `shown` are among those of `output`, in order. `…` stands for any text, and columns may be narrower.
pub fn is_excerpt(shown: &str, output: &str) -> bool {
    let mut lines = output.lines();
    shown.lines().filter(|line| *line != "…").all(|shown| lines.any(|line| fits(&squeezed(shown), &squeezed(line))))
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn fits(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    let Some(line) = line.strip_prefix(start) else { return false };
    (0..=line.len()).filter_map(|skipped| line.get(skipped..)).any(|end| fits(rest, end))
}

#[test]
fn commands_are_found_in_every_form() {
    let found = blocks("Run:\n\n    a b   # why\n    c\n\n```sh\nd\n```\n```toml\ne = 1\n```\n");
    let commands = |lines: &[&str]| Block::Commands(lines.iter().map(ToString::to_string).collect());
    let toml = Block::Toml("e = 1\n".into());
    assert_eq!(found, [Block::Prose("Run:".into()), commands(&["a b", "c"]), commands(&["d"]), toml]);
}

#[test]
fn an_excerpt_keeps_to_the_words_and_their_order() {
    assert!(is_excerpt("one\n…\nth…e", "one\ntwo\nthree"));
    assert!(["three\none", "on", "t…x"].iter().all(|shown| !is_excerpt(shown, "one\ntwo\nthree")));
}
