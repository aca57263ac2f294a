//! Which Sigma rules run, and why the others do not.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use crate::base::text::{counted, grouped, printable};
use crate::config::toml::Location;

/// A summary names every rule that is left out for one reason, if they are no more than this.
const MAX_NAMED: usize = 10;
/// Otherwise it gives this many lines.
const EXAMPLES: usize = 3;

#[derive(Default)]
pub(crate) struct Report {
    /// How many rules alert, are part of a correlation rule, or filter another.
    pub loaded: usize,
    /// In the order of their files.
    pub skipped: Vec<Skipped>,
}

pub(crate) struct Skipped {
    /// Its file and line.
    pub place: String,
    pub title: Option<String>,
    pub id: Option<String>,
    pub fault: Fault,
}

/// Why a rule is left out.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub reason: Reason,
    pub detail: String,
}

/// Those that most need attention come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    Invalid,
    Unsupported,
    Reference,
    NoList,
    NoField,
    NoInput,
    Duplicate,
    Retired,
    Excluded,
    Unneeded,
}

impl Reason {
    pub(super) fn because(self, detail: impl Into<String>) -> Fault {
        Fault { reason: self, detail: detail.into() }
    }

    pub(super) fn is_lack_of_input(self) -> bool {
        matches!(self, Self::NoInput | Self::NoField)
    }

    fn text(self) -> &'static str {
        match self {
            Self::Invalid => "not valid",
            Self::Unsupported => "not supported",
            Self::Reference => "a rule that it names is not there",
            Self::NoList => "no list for a placeholder",
            Self::NoField => "the input lacks a field",
            Self::NoInput => "no input for the log source",
            Self::Duplicate => "a copy of another rule",
            Self::Retired => "withdrawn by its status",
            Self::Excluded => "excluded",
            Self::Unneeded => "only a part of a rule that is left out",
        }
    }
}

impl Fault {
    /// The same fault, said of a part of a rule.
    pub(super) fn within(self, part: &str) -> Self {
        self.reason.because(format!("in `{part}`, {}", self.detail))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.reason.text(), printable(&self.detail, 400))
    }
}

impl Skipped {
    fn name(&self) -> String {
        let title = self.title.iter().map(|title| format!(" \"{}\"", printable(title, 120)));
        let id = self.id.iter().map(|id| format!(" ({})", printable(id, 60)));
        std::iter::once(printable(&self.place, usize::MAX)).chain(title).chain(id).collect()
    }
}

impl Report {
    /// The rules that are left out, by reason, in a screenful at most. `None` if there are none. `lister` is the
    /// command or the flag that prints the [`listing`](Self::listing).
    pub fn summary(&self, lister: &str) -> Option<String> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        self.skipped.iter().for_each(|it| groups.entry(it.fault.reason).or_default().push(it));
        let (loaded, skipped) = (counted(self.loaded as u64, "Sigma rule"), grouped(self.skipped.len() as u64));
        let mut lines = vec![format!("{loaded} loaded, {skipped} left out")];
        for (reason, rules) in &groups {
            lines.push(format!("  {}: {}", reason.text(), counted(rules.len() as u64, "rule")));
            let named = |it: &&Skipped| format!("    {}: {}", it.name(), printable(&it.fault.detail, 400));
            match reason {
                _ if rules.len() <= MAX_NAMED => lines.extend(rules.iter().map(named)),
                Reason::Invalid | Reason::Unsupported | Reason::Reference => {
                    lines.extend(rules[..EXAMPLES].iter().map(named));
                }
                _ => lines.extend(commonest(rules)),
            }
        }
        if groups.values().any(|rules| rules.len() > MAX_NAMED) {
            lines.push(format!("  {lister} lists them all"));
        }
        (!groups.is_empty()).then(|| lines.join("\n"))
    }

    /// Whether a rule is left out although nothing is wrong with it, as one for another kind of log is.
    pub fn has_unneeded(&self) -> bool {
        self.skipped.iter().any(|it| matches!(it.fault.reason, Reason::NoField | Reason::NoInput | Reason::Excluded))
    }

    /// Reports that no rule is left to run, with the first of the gravest reasons.
    pub(crate) fn refuse(&self, at: &Location) {
        let mut rules = Vec::from_iter(&self.skipped);
        rules.sort_by_key(|it| it.fault.reason);
        let shown = if rules.len() > MAX_NAMED { EXAMPLES } else { rules.len() };
        let reasons = Vec::from_iter(rules[..shown].iter().map(|it| format!("{}: {}", it.name(), it.fault)));
        let more = if shown < rules.len() { format!("; and {} more", rules.len() - shown) } else { String::new() };
        at.error("none of the Sigma rules can run", reasons.join("; ") + &more);
    }

    /// One line for each rule that is left out.
    pub fn listing(&self) -> impl Iterator<Item = String> {
        self.skipped.iter().map(|it| format!("{}: {}", it.name(), it.fault))
    }
}

/// A line for each of the details that most of these rules have.
fn commonest(rules: &[&Skipped]) -> impl Iterator<Item = String> {
    let mut counts = BTreeMap::<_, u64>::new();
    rules.iter().for_each(|it| *counts.entry(&it.fault.detail).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let line = |(detail, count): (&String, u64)| format!("    {}: {}", counted(count, "rule"), printable(detail, 400));
    counts.into_iter().take(EXAMPLES).map(line)
}
