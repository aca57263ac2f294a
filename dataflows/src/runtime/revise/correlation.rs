//! What is known of one correlation, and the changes that it hears of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::version::Status;
use crate::event::{Tick, Time};
use crate::module::{Content, Identity};
use crate::runtime::state::RowState;

/// Something that happened to an identity in a tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change {
    Finding {
        due: Time,
        content: Arc<Content>,
        diff: isize,
    },
    ReplacedBy(Box<Identity>),
    /// Its window has grown, so a retracted correlation may hold again until this is settled.
    LivesUntil(Time),
    /// An attempt reached its limit, so whether it is a correlation in the window up to `end` is not known.
    GivenUp {
        end: Time,
    },
    /// Whether that happened to an attempt near this match, which then carries a gap.
    NearLimit(bool),
}

pub(crate) type Changes = Vec<(Tick, Identity, Change)>;

/// What is stored of a correlation. Its content is computed again from the events.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Emitted {
    pub versions: u64,
    pub status: Status,
    pub lives_until: Time,
}

pub(super) struct Correlation {
    pub emitted: Emitted,
    /// The content of the last version, while that stands.
    pub shown: Option<Arc<Content>>,
    /// The causes of its gaps, as bits; not known after a restart.
    pub causes: Option<u8>,
    pub is_near_limit: bool,
    /// Whether a restart found it other than it was emitted.
    pub differs_after_restart: bool,
    /// The findings with this identity, with their multiplicities: one at most, once a tick is complete.
    pub found: SmallVec<[(Time, Arc<Content>, isize); 1]>,
    pub replaced_by: Option<Box<Identity>>,
    /// Its earliest timers, on the watermark and on the settled one.
    pub confirms_at: Option<Time>,
    pub settles_at: Option<Time>,
    pub row: RowState,
}

impl Correlation {
    pub fn new(emitted: Emitted, row: RowState) -> Self {
        let (shown, causes, found, replaced_by, confirms_at, settles_at) = Default::default();
        Self {
            emitted,
            shown,
            causes,
            is_near_limit: false,
            differs_after_restart: false,
            found,
            replaced_by,
            confirms_at,
            settles_at,
            row,
        }
    }

    pub fn apply(&mut self, change: Change, grace: Time) {
        match change {
            Change::Finding { due, content, diff } => {
                self.emitted.lives_until = self.emitted.lives_until.max(due.saturating_add(grace));
                match self.found.iter().position(|(at, other, _)| *at == due && *other == content) {
                    Some(index) => self.found[index].2 += diff,
                    None => self.found.push((due, content, diff)),
                }
                self.found.retain(|(.., count)| *count != 0);
            }
            Change::ReplacedBy(other) => self.replaced_by = self.replaced_by.take().into_iter().chain([other]).min(),
            Change::LivesUntil(end) => self.emitted.lives_until = self.emitted.lives_until.max(end),
            Change::NearLimit(is_near) => self.is_near_limit = is_near,
            Change::GivenUp { .. } => {}
        }
        self.row.changed = true;
    }
}
