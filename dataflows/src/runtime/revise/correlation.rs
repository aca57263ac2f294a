//! What is known of one correlation, and the changes that update it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::version::Status;
use crate::event::{MINUS_INFINITY, Tick, Time};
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
    /// Its window has grown, so a retracted correlation may come back until this time is settled.
    LivesUntil(Time),
    /// An attempt reached its limit, so whether it is a correlation in the window up to `end` is not known.
    GivenUp {
        end: Time,
    },
    /// Whether an attempt near this match reached its limit. If so, the match carries a gap.
    NearLimit(bool),
    /// Its burst is over, so the longest of its findings is final.
    Over,
    /// Whether the rolling window that starts with the identity ends on a hit. Only the stream of onsets reads this.
    Hit(bool),
}

pub(crate) type Changes = Vec<(Tick, Identity, Change)>;

/// What is stored of a correlation. Its content is computed again from the events.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Emitted {
    pub versions: u64,
    pub status: Status,
    pub lives_until: Time,
}

impl Default for Emitted {
    /// No version yet, which is treated like a retraction.
    fn default() -> Self {
        Self { versions: 0, status: Status::Retracted, lives_until: MINUS_INFINITY }
    }
}

#[derive(Default)]
pub(super) struct Correlation {
    pub emitted: Emitted,
    /// The content of the last version, unless that is a retraction.
    pub shown: Option<Arc<Content>>,
    /// The causes of its gaps, as bits; not known after a restart.
    pub causes: Option<u8>,
    pub is_near_limit: bool,
    pub is_over: bool,
    /// Whether a restart computed something other than what was emitted.
    pub differs_after_restart: bool,
    /// The findings with this identity, with their multiplicities: one at most once a tick is complete, but two for a
    /// burst that is over.
    pub found: SmallVec<[(Time, Arc<Content>, isize); 1]>,
    pub replaced_by: Option<Box<Identity>>,
    /// Its earliest timers, on the watermark and on the settled one.
    pub confirms_at: Option<Time>,
    pub settles_at: Option<Time>,
    pub row: RowState,
}

impl Correlation {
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
            Change::Over => self.is_over = true,
            Change::GivenUp { .. } | Change::Hit(_) => {}
        }
        self.row.changed = true;
    }
}
