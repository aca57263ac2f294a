//! Session windows: events less than a gap apart share a window, from the first to the last plus the gap.

use super::form::{KeyType, WindowForm};
use super::{WindowKind, WindowLayout, Windows};
use crate::event::Duration;

pub(super) const FORM: WindowForm = WindowForm {
    description: "Events that are less than this gap apart share a window, from the first to the last plus the gap.",
    keys: &[("session", KeyType::Length)],
    required: &["session"],
    examples: &[&[("session", "30m")]],
    parse: |keys| Some(Ok(Windows::Session(keys.only(&FORM)?.duration("session")?))),
};

#[derive(Debug)]
pub(super) struct Session {
    pub gap: Duration,
}

impl WindowKind for Session {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Sessions { gap: self.gap }
    }
}
