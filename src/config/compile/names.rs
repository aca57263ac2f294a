//! The rule for names that become parts of file and topic names.

use std::collections::HashMap;

use crate::config::keys::{Key, Name, Optional};
use crate::config::toml::{Location, Node};

/// A topic name holds two of these and a prefix, and must stay within Kafka's 249 characters.
const MAX_LENGTH: usize = 100;

/// Reports a name that is not 1 to 100 ASCII letters, digits, `_` and `-`, or that starts with `-`. A dot is refused
/// because it separates the parts of a topic name.
pub(super) fn check(name: &str, kind: &str, at: &Location) {
    if name.is_empty() || name.len() > MAX_LENGTH {
        at.error(format!("the name of {kind} must have 1 to {MAX_LENGTH} characters"), "choose another");
    } else if name.starts_with('-') || !name.chars().all(is_allowed) {
        let safe = made_safe(name);
        let help = format!("it goes into file and topic names, so use letters, digits, _ and -, such as `{safe}`");
        at.error(format!("{name:?} cannot be the name of {kind}"), help);
    }
}

/// Reads a key whose value is the name of a `kind` of thing.
pub(super) fn read(table: &Node, key: Key<Name, Optional>, kind: &str) -> Option<String> {
    let Name(name) = table.optional(key)?;
    check(&name, kind, table.locate(key));
    Some(name)
}

/// Checks the names of all the tables of one `kind`, such as "source".
pub(super) fn check_sections(sections: &[Node], kind: &str) {
    let (article, mut seen) = (if kind.starts_with(['a', 'i']) { "an" } else { "a" }, HashMap::new());
    for section in sections {
        check(&section.name, &format!("{article} {kind}"), &section.at_name());
        if let Some(earlier) = seen.insert(section.name.to_ascii_lowercase(), &section.name) {
            let message = format!("the name differs from `{earlier}` only in case");
            section.at_name().error(message, "rename one, as some file systems take them for the same");
        }
    }
}

/// The nearest name that [`check`] accepts, for any that is not empty.
pub(crate) fn made_safe(name: &str) -> String {
    let safe = |(index, c)| if is_allowed(c) && (index, c) != (0, '-') { c } else { '_' };
    name.chars().take(MAX_LENGTH).enumerate().map(safe).collect()
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
