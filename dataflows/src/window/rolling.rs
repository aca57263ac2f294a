//! Rolling windows: one for each burst of times at which the events of the last `width` match.

use std::sync::Arc;

use super::form::{KeyType, WindowForm};
use super::{WindowKind, WindowLayout, Windows};
use crate::event::Duration;

pub(super) const FORM: WindowForm = WindowForm {
    description: "One window for each burst. At each event, the events of this much time up to it are tested. Matches \
                  less than that apart are one correlation. Only `co_occurrence` takes it.",
    keys: &[("rolling", KeyType::Length)],
    required: &["rolling"],
    examples: &[&[("rolling", "10m")]],
    parse: |keys| Some(Ok(Windows::Other(Arc::new(Rolling { width: keys.only(&FORM)?.duration("rolling")? })))),
};

#[derive(Debug)]
struct Rolling {
    width: Duration,
}

impl WindowKind for Rolling {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Bursts { width: self.width }
    }
}
