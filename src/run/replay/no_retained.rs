//! What stands in for `retained` in a build without the feature `kafka`.

use corrflow_dataflows::Time;

use super::prefetch::Supply;
use crate::base::error::{Error, Result};
use crate::plan::Plan;

pub(super) enum Span {}

pub(super) fn spans(_: &Plan, _: &str, _: Time) -> Result<Vec<Span>> {
    Err(Error::not_built("kafka"))
}

impl Span {
    pub fn open(&self) -> Result<Supply> {
        match *self {}
    }
}
