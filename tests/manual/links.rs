//! Relative links lead to files, and their anchors to headings.

use std::fs;
use std::path::Path;

use crate::markdown::{Block, blocks};
use crate::{manual, pages, project};

fn prose(page: &Path) -> Vec<String> {
    let text = |block| if let Block::Prose(text) = block { Some(text) } else { None };
    blocks(&fs::read_to_string(page).unwrap()).into_iter().filter_map(text).collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &String| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    prose(page).iter().filter(|text| text.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_resolves() {
    let names = [manual(), pages("examples/**/README.md"), pages("CHANGELOG.md")].concat();
    let mut broken = Vec::new();
    for page in names.iter().map(|name| project(name)) {
        let text = prose(&page).join("\n");
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).iter().any(|it| it == anchor) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(project("README.md")).unwrap();
    for page in manual().iter().filter(|page| page.starts_with("docs/")) {
        assert!(readme.contains(&format!("]({page}) |")), "{page} is not in the README's table");
    }
}
