//! Sliding windows: of one width, starting at each multiple of `every`. An event is in at most 10,000 of them.

use super::form::{KeyType, WindowForm};
use super::{FirstEvent, Window, WindowKind, WindowLayout, Windows};
use crate::event::{Duration, Time};

const MAX_WINDOWS_PER_EVENT: i64 = 10_000;

pub(super) const FORM: WindowForm = WindowForm {
    description: "Windows that overlap. They start at the multiples of `every`, which is at most their length.",
    keys: &[("sliding", KeyType::Length), ("every", KeyType::Length)],
    required: &["sliding", "every"],
    examples: &[&[("sliding", "1h"), ("every", "5m")]],
    parse: |keys| Some(check(keys.only(&FORM)?.duration("sliding")?, keys.duration("every"))),
};

fn check(width: Duration, every: Option<Duration>) -> Result<Windows, String> {
    let every = every.ok_or("a sliding window needs a step; add one, such as every = \"1m\"")?;
    if every > width {
        return Err(format!("windows of {width} every {every} leave gaps; write at most every = \"{width}\""));
    }
    let least = Duration::from_micros((width.micros() + MAX_WINDOWS_PER_EVENT - 1) / MAX_WINDOWS_PER_EVENT);
    if every < least {
        return Err(format!(
            "each event would fall in more than {MAX_WINDOWS_PER_EVENT} windows; write at least \
             every = \"{least}\", or use before = \"{width}\" for one window per event"
        ));
    }
    Ok(if every == width { Windows::Tumbling(width) } else { Windows::Sliding { width, every } })
}

#[derive(Debug)]
pub(super) struct Sliding {
    pub width: Duration,
    pub every: Duration,
}

impl WindowKind for Sliding {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Overlapping { width: self.width }
    }

    fn first_window(&self, time: Time) -> Window {
        let start = Window::aligned(time - self.width.micros(), self.every).end;
        Window { start, end: start + self.width.micros() }
    }

    fn late_before(&self, settled: Time) -> Time {
        self.first_window(settled).end - self.every.micros()
    }

    #[inline]
    fn next_window(&self, time: Time, first_event: FirstEvent<'_>) -> Option<Window> {
        let window = self.first_window(time);
        let first = first_event(window.start, None)?;
        Some(if first < window.end { window } else { self.first_window(first) })
    }
}
