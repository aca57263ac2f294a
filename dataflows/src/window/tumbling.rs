//! Tumbling windows: back to back, and aligned to the Unix epoch or to the calendar of a time zone.

use super::calendar::{Calendar, Period};
use super::form::{KeySetting, KeyType, WindowForm, WindowKeys};
use super::{Window, WindowKind, WindowLayout, Windows};
use crate::event::{Duration, Time};

pub(super) const FORM: WindowForm = WindowForm {
    description: "Windows that follow one another, aligned to the Unix epoch. `\"1w\"` and `\"1mo\"` are calendar \
                  weeks, from Monday, and months. These and `\"1d\"` can be in a time `zone`.",
    keys: &[("tumbling", KeyType::LengthOrPeriod), ("zone", KeyType::Text)],
    required: &["tumbling"],
    examples: &[&[("tumbling", "5m")], &[("tumbling", "1d"), ("zone", "Europe/Paris")]],
    parse,
};

fn parse(keys: &WindowKeys) -> Option<Result<Windows, String>> {
    let zone = if let Some(KeySetting::Text(zone)) = keys.get("zone") { Some(zone.as_str()) } else { None };
    let period = match keys.get("tumbling") {
        Some(KeySetting::Period(period)) => *period,
        _ if zone.is_none() => return Some(Ok(Windows::Tumbling(keys.only(&FORM)?.duration("tumbling")?))),
        _ if keys.duration("tumbling") == Some(Period::Day.length()) => Period::Day,
        _ => {
            let help = "write tumbling = \"1d\", \"1w\" or \"1mo\" with it, or leave it out";
            return Some(Err(format!("`zone` gives calendar days, weeks or months; {help}")));
        }
    };
    keys.only(&FORM).map(|_| Calendar::new(period, zone.unwrap_or("UTC")).map(Windows::Calendar))
}

#[derive(Debug)]
pub(super) struct Tumbling {
    pub width: Duration,
}

impl WindowKind for Tumbling {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Tumbling { width: self.width }
    }

    fn first_window(&self, time: Time) -> Window {
        Window::aligned(time, self.width)
    }
}
