//! Runs a plan, as a replay or live, and reports on its health.

mod account;
pub(crate) mod health;
#[cfg_attr(not(feature = "state"), path = "live/no_state.rs")]
pub(crate) mod live;
pub(crate) mod replay;

pub(crate) use account::Account;
