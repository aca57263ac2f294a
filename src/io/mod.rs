//! Where records come from and where output goes: sources, sinks, and the ledgers that hold a run's commit log.
//!
//! Each of the three is a trait, with an implementation for files beside it and one for Kafka in `kafka`.

pub(crate) mod broker;
#[cfg(feature = "kafka")]
mod kafka;
pub(crate) mod ledger;
pub(crate) mod read_back;
pub(crate) mod sinks;
pub(crate) mod sources;

use std::sync::Arc;

use crate::base::error::Result;
use crate::plan::Kafka;
use broker::Broker;

/// Checks the settings and reads the secrets. The first request makes the connection.
#[cfg(feature = "kafka")]
pub(crate) fn connect(settings: &Kafka) -> Result<Arc<dyn Broker>> {
    Ok(Arc::new(kafka::connect(settings)?))
}

#[cfg(not(feature = "kafka"))]
pub(crate) fn connect(_: &Kafka) -> Result<Arc<dyn Broker>> {
    Err(crate::base::error::Error::not_built("kafka"))
}
