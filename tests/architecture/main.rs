//! Imports run one way: the parts of each crate have an order, and no sibling modules at any depth form a cycle.
//!
//! `cargo test --test architecture -- --nocapture` also prints the counts of parts and imports.

mod imports;
mod made_up;
mod source;
mod tokens;

use std::path::Path;

/// A source folder, a module in it (`""` is the root), and that module's children. Each may import only those before
/// it.
const ORDERS: [(&str, &str, &str); 4] = [
    ("src", "", "base plan record config cluster engine io state run commands api"),
    ("connectors/src", "", "simd json_text row stream format file kafka private state"),
    ("dataflows/src", "", "number condition event window module operators runtime"),
    (
        "dataflows/src",
        "runtime",
        "shard watermark state side_inputs options dedup amend lookup revise windowing flow pool",
    ),
];
const SOURCE_FOLDERS: [&str; 4] = ["src", "connectors/src", "dataflows/src", "times/src"];
/// More parts than this are too many for a newcomer to keep in mind.
const MAX_PARTS: usize = 14;

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn each_part_imports_only_those_before_it() {
    let mut faults = Vec::new();
    for (folder, parent, order) in ORDERS {
        let (parts, order) = (&imports::read(&project().join(folder))[parent], Vec::from_iter(order.split(' ')));
        let (count, imports, upward) = (parts.names.len(), parts.imports.len(), parts.pointing_up(&order).len());
        println!("{folder}/{parent}: {count} parts, {imports} imports between them, {upward} of which point up");
        assert!(count <= MAX_PARTS, "{folder}/{parent} has {count} parts");
        faults.extend(parts.against_order(&order).iter().map(|fault| format!("{folder}/{parent}: {fault}")));
    }
    assert!(
        faults.is_empty(),
        "Move the code to where it belongs, or change ORDERS in {}:\n{}",
        file!(),
        faults.join("\n")
    );
}

#[test]
fn sibling_modules_form_no_cycle() {
    let mut faults = Vec::new();
    for folder in SOURCE_FOLDERS {
        for (parent, siblings) in imports::read(&project().join(folder)) {
            faults.extend(siblings.in_cycles().iter().map(|import| format!("{folder}/{parent}: {import}")));
        }
    }
    assert!(faults.is_empty(), "These imports are part of a cycle:\n{}", faults.join("\n"));
}
