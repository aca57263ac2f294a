//! The checker itself, on small made-up crates.

use std::collections::BTreeMap;
use std::fs;

use crate::imports::{self, Siblings};

fn read(files: &[(&str, &str)]) -> BTreeMap<String, Siblings> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    imports::read(folder.path())
}

/// What points up in a crate of the parts `low` and `high`, with this code in `low/inner.rs`.
fn pointing_up(code: &str) -> Vec<String> {
    let files = [
        ("lib.rs", "mod high; mod low; pub use high::{Named, deep::Deep as Renamed}; pub use high::*; struct AtRoot;"),
        ("low/mod.rs", "mod inner; pub struct Low;"),
        ("low/inner.rs", code),
        ("high.rs", "use crate::low::Low; pub mod deep; pub struct Named; pub use deep::*;"),
        ("high/deep.rs", "pub struct Deep; pub const LIMIT: u8 = 1;"),
    ];
    read(&files)[""].against_order(&["low", "high"])
}

#[test]
fn an_import_that_points_up_is_found_however_it_is_written() {
    assert_eq!(pointing_up("use crate::high::Named;"), ["low -> high: low/inner.rs uses crate::high::Named"]);
    for code in [
        "use crate::high;",
        "use crate::high::*;",
        "pub(crate) use crate::high::Named as _;",
        "use crate::{low::Low, high::{deep::{self, Deep},},};",
        "use {std::fs, crate::high::Named};",
        "use super::super::high::Named;",
        "mod nested { use super::super::super::high::Named; }",
        "fn f() { use crate::high::Named; }",
        "fn f(_: Vec<crate::high::Named>) {}",
        "fn f() { assert!(matches!(0, 0..crate::high::LIMIT)); }",
        "macro_rules! m { () => { $crate::high::Named } }",
        "#[cfg(not(test))] mod real { use crate::high; }",
        r#"fn f<'a>(_: &'a str) { ('"', '\'', b'}', "\"{", r"\", crate::high::LIMIT); }"#,
        "use crate::Named;",
        "use crate::Renamed;",
        "use crate::LIMIT;",
        "use crate::*; fn f(_: Named) {}",
        "use crate as root; fn f(_: root::high::Named) {}",
    ] {
        assert_eq!(pointing_up(code).len(), 1, "{code}");
    }
}

#[test]
fn what_only_looks_like_such_an_import_passes() {
    for code in [
        "// use crate::high::Named;",
        "/// See [`crate::high::Named`].\nfn f() {}",
        "const TEXT: &str = r#\"use crate::high::Named;\"#;",
        "/* use crate::high::Named; */",
        "use other_crate::high::Named;",
        "use crate::AtRoot; use super::Low;",
        "mod high { pub struct Named; } use high::Named;",
        "use crate::*; fn f(high: Pair) { high.LIMIT; }",
        "#[cfg(test)] mod tests { use crate::high::Named; }",
    ] {
        assert_eq!(pointing_up(code), [""; 0], "{code}");
    }
}

#[test]
fn the_order_must_list_exactly_the_parts_that_there_are() {
    let faults = read(&[("lib.rs", "mod listed {} mod new {}")])[""].against_order(&["listed", "gone"]);
    assert_eq!(faults, ["`new` has no place in the order", "`gone` is in the order, but there is no such module"]);
}

#[test]
fn a_cycle_is_found_at_any_depth_and_through_a_parents_reexport() {
    let cycle = |code_of_c: &str| {
        let files = [
            ("lib.rs", "mod part;"),
            ("part.rs", "mod a; mod b; mod c; mod outside; pub use a::A; pub struct Parent;"),
            ("part/a.rs", "pub struct A(super::b::B);"),
            ("part/b.rs", "pub struct B; mod deep { use crate::part::c; }"),
            ("part/c.rs", code_of_c),
            ("part/outside.rs", "use super::A;"),
        ];
        read(&files)["part"].in_cycles()
    };
    let expected = [
        "a -> b: part/a.rs uses super::b::B",
        "b -> c: part/b.rs uses crate::part::c",
        "c -> a: part/c.rs uses super::A",
    ];
    assert_eq!(cycle("use super::A;"), expected);
    assert_eq!(cycle("use super::Parent;"), [""; 0]);
}
