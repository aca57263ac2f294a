//! What stands in for `kafka` in a build without that feature: there is never a broker.

use std::sync::Arc;

use super::outlet::Outlet;
use crate::base::error::{Error, Result};
use crate::plan::{Kafka, Plan, Stage};
use crate::state::checkpoint::State;

pub(super) enum Broker {}

pub(super) fn connect(_: &Kafka) -> Result<Broker> {
    Err(Error::not_built("kafka"))
}

pub(super) fn outlet(broker: &Broker, _: &Arc<Plan>, _: Stage, _: &State) -> Result<Box<dyn Outlet>> {
    match *broker {}
}

pub(super) fn check_inputs(broker: &Broker, _: &Plan) -> Result<Option<u32>> {
    match *broker {}
}

pub(crate) fn load(_: &Plan, _: &Plan) -> Result<String> {
    Err(Error::not_built("kafka"))
}

pub(crate) fn topics(_: &Plan, _: bool) -> Result<String> {
    Err(Error::not_built("kafka"))
}

pub(super) fn shortest_retention(_: &Broker, _: &Plan) -> Result<Option<std::time::Duration>> {
    Ok(None)
}
