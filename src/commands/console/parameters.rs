//! The parameters in a request's query.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::base::error::{Error, Result};

/// A parameter that is empty is not given.
pub(super) struct Parameters<'a>(BTreeMap<Cow<'a, str>, Cow<'a, str>>);

impl<'a> Parameters<'a> {
    pub fn parse(query: &'a str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| &**value)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<usize>, usual: usize) -> Result<usize> {
        let number = self.get(name).map_or(Some(usual), |text| text.parse().ok()).filter(|it| range.contains(it));
        number.ok_or_else(|| refusal(name, &format!("a number from {} to {}", range.start(), range.end())))
    }
}

pub(super) fn refusal(name: &str, what: &str) -> Error {
    Error::Usage(format!("`{name}` must be {what}"))
}
