//! What stands in for `live` in a build without the feature `state`.

use std::path::Path;
use std::sync::Arc;

use crate::checkpoint::StateOptions;
use crate::cli::Account;
use crate::cluster::Layout;
use crate::error::{Error, Result};
use crate::plan::{Plan, Stage};

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    pub state: Option<StateOptions>,
    pub stage: Stage,
    pub accept_gaps: bool,
    pub rebuilds: bool,
    pub layout: &'a Layout,
}

pub(crate) fn run(_: &Arc<Plan>, _: &Options<'_>) -> Result<Option<Account>> {
    Err(Error::not_built("state"))
}

pub(crate) fn topics(_: &Plan, _: bool) -> Result<String> {
    Err(Error::not_built("kafka"))
}
