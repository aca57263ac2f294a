//! What stands in for `live` in a build without the feature `state`.

mod options;

use std::path::Path;
use std::sync::Arc;

pub(crate) use options::Options;

use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::run::Account;

pub(crate) fn run(_: &Arc<Plan>, _: &Options<'_>) -> Result<Option<Account>> {
    Err(Error::not_built("state"))
}

pub(crate) fn load(_: &Plan, _: &Plan) -> Result<String> {
    Err(Error::not_built("kafka"))
}

pub(crate) fn topics(_: &Plan, _: bool) -> Result<String> {
    Err(Error::not_built("kafka"))
}

pub(crate) fn ask_to_resume(_: &Plan, _: &Path, _: &str) -> Result<String> {
    Err(Error::not_built("state"))
}
