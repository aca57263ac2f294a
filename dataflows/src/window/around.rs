//! One window around each time at which the first role has an event. It always holds that event.

use super::form::{KeyType, WindowForm, WindowKeys};
use super::{FirstEvent, Window, WindowKind, WindowLayout, Windows};
use crate::event::{Duration, Time};

pub(super) const FORM: WindowForm = WindowForm {
    description: "One window around each event of the first role. Either key can be left out, and is then `\"0s\"`.",
    keys: &[("before", KeyType::Offset), ("after", KeyType::Offset)],
    required: &[],
    examples: &[&[("before", "2h"), ("after", "10m")]],
    parse,
};

fn parse(keys: &WindowKeys) -> Option<Result<Windows, String>> {
    let (before, after) = (keys.only(&FORM)?.duration("before"), keys.duration("after"));
    before.or(after)?;
    let after = after.unwrap_or_default().max(Duration::from_micros(1));
    Some(Ok(Windows::Around { before: before.unwrap_or_default(), after }))
}

#[derive(Debug)]
pub(super) struct Around {
    pub before: Duration,
    pub after: Duration,
}

impl WindowKind for Around {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Overlapping { width: Duration::from_micros(self.before.micros() + self.after.micros()) }
    }

    #[inline]
    fn next_window(&self, time: Time, first_event: FirstEvent<'_>) -> Option<Window> {
        let anchor = first_event(time + 1 - self.after.micros(), Some(0))?;
        Some(Window { start: anchor - self.before.micros(), end: anchor + self.after.micros() })
    }
}
