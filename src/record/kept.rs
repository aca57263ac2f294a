//! Versions of correlations that a console keeps in memory. They stay the dataflow's own values, so that the console
//! has no JSON to parse, and a record is made only of the few that it shows.

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::Version;
use serde::{Deserialize, Serialize};

use super::correlation::position_bytes;
use super::fields::Window;
use crate::plan::ScopeIndex;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeptVersion {
    pub scope: ScopeIndex,
    pub version: Version,
    pub emitted_at: Time,
}

impl KeptVersion {
    pub fn window(&self) -> Window {
        Window::new(self.version.identity.start, self.version.content.end)
    }

    /// Puts versions in the order that their lines have in each scope's output.
    pub fn sort(versions: &mut [Self]) {
        versions.sort_by_cached_key(|Self { version: Version { tick, identity, .. }, .. }| {
            (*tick, identity.start, identity.first_event.map(position_bytes), identity.subject.clone())
        });
    }

    /// About as much memory as it takes.
    pub fn bytes(&self) -> usize {
        let Version { identity, content, .. } = &self.version;
        let evidence = content.evidence.iter().map(|citation| size_of_val(citation) + citation.event.cell_bytes());
        let values = size_of_val(&content.values[..]);
        size_of::<Self>() + size_of_val(&**content) + identity.subject.len() + values + evidence.sum::<usize>()
    }
}
