//! Checks an event module's findings before they become versions, and gives those of sessions their ends.
//!
//! A finding that the engine would mishandle stops the run. The checks are part of the dataflow, so they are done
//! before anything of their tick is written.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Adapter;
use crate::event::{Event, Time};
use crate::module::finding::{Content, Finding, Identity};
use crate::module::{Collection, Pane};

const OWN_WINDOW: &str = "build it with `Finding::about` and the window of the pane whose events it rests on";

/// The payload of a panic that is a module's mistake and not corrflow's: what is wrong, and what to try.
#[derive(Debug)]
pub struct ModuleFault(pub String);

impl ModuleFault {
    /// Stops the run by a panic, as a dataflow has no other way to fail.
    pub(crate) fn raise(message: String) -> ! {
        std::panic::panic_any(Self(message))
    }
}

/// What facts are grouped by, so that those which must agree meet on one worker.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Topic {
    /// The window with this start, which all entities share.
    Window(Time),
    Correlation(Identity),
}

/// What is checked within a topic. Ends sort first, so they are known before the findings are read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Fact {
    /// A pane ends then.
    End(Time),
    /// A finding is due then.
    Due(Time),
    Found(Finding),
}

impl<M: 'static> Adapter<M> {
    pub(super) fn audit<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, Pane>,
        findings: Collection<'scope, Finding>,
    ) -> Collection<'scope, Finding> {
        let has_sessions = self.has_sessions();
        let ends = panes.map(move |Pane { window, entity }| match has_sessions {
            true => (Topic::Correlation(Identity::new(entity, window.start)), Fact::End(window.end)),
            false => (Topic::Window(window.start), Fact::End(window.end)),
        });
        let facts = findings.flat_map(move |finding| {
            let mut identity = finding.identity.clone();
            identity.first_event.take_if(|_| has_sessions);
            let due = (!has_sessions).then_some((Topic::Window(identity.start), Fact::Due(finding.due)));
            due.into_iter().chain([(Topic::Correlation(identity), Fact::Found(finding))])
        });
        let audited = ends.concat(facts).reduce_named("Audit", move |_, facts, audited| {
            audited.extend(self.review(facts).into_iter().map(|finding| (finding, 1)));
        });
        audited.map(|(_, finding)| finding)
    }

    /// The findings among one topic's facts, which are sorted.
    fn review(&self, facts: &[(&Fact, isize)]) -> Vec<Finding> {
        let (mut end, mut findings) = (None, Vec::<Finding>::new());
        for (fact, times) in facts {
            match fact {
                Fact::End(time) => end = Some(*time),
                _ if *times < 0 => Self::blame("retracted a finding that it never made", "check its use of `negate`"),
                Fact::Due(due) if end == Some(*due) => {}
                Fact::Due(_) => Self::blame("made a finding whose start and `due` are not a pane's window", OWN_WINDOW),
                Fact::Found(finding) if findings.last().is_some_and(|last| last.identity == finding.identity) => {
                    let problem = format!("made two findings about {:?} in one window", finding.identity.subject);
                    Self::blame(problem, "reduce them to one, or give each its own subject")
                }
                Fact::Found(finding) => findings.push(self.complete(finding.clone(), end)),
            }
        }
        findings
    }

    fn complete(&self, mut finding: Finding, session_end: Option<Time>) -> Finding {
        self.check(&finding);
        let content = Arc::make_mut(&mut finding.content);
        if self.has_sessions() {
            finding.due = session_end.unwrap_or_else(|| {
                let problem = format!("made a finding about {:?}, which has no such session", finding.identity.subject);
                Self::blame(problem, "with sessions, give `Finding::about` the entity and the window of one pane")
            });
            content.end = finding.due;
        }
        if !content.counts.is_empty() {
            content.counts.resize(self.roles, Some(0));
        }
        content.evidence.sort();
        content.evidence.dedup();
        finding
    }

    fn check(&self, finding: &Finding) {
        let Content { end, counts, values, evidence, .. } = &*finding.content;
        let blame = |problem: String, help: &str| {
            Self::blame(format_args!("made a finding about {:?} {problem}", finding.identity.subject), help)
        };
        let (roles, declared) = (self.roles, self.declaration.values.len());
        let strays = |role: usize, event: &Event| role >= roles || !event.roles.contains(role);
        if *end != finding.due {
            blame("whose `due` is not its window's end".to_owned(), OWN_WINDOW)
        } else if values.len() != declared {
            let problem = format!("with the wrong number of values: {} for {declared} declared", values.len());
            blame(problem, "call `Finding::with_value` once for each `Outline::value`")
        } else if counts.len() > roles {
            blame(format!("with more counts than roles: {} for {roles}", counts.len()), "give one count for each role")
        } else if let Some(stray) = evidence.iter().find(|it| strays(it.role.into(), &it.event)) {
            let problem = format!("that cites an event for the role numbered {}, which it does not play", stray.role);
            blame(problem, "take evidence from `digest`, or roles from `Event::roles`")
        }
    }

    fn blame(problem: impl Display, help: &str) -> ! {
        ModuleFault::raise(format!("the operator `{}` {problem}; {help}", std::any::type_name::<M>()))
    }
}
