//! What scopes and insights compute.

mod aliases;
mod all_features;
#[cfg(feature = "state")]
mod all_features_live;
mod budgets;
mod changes;
mod context;
mod deviation;
mod first_seen;
mod index;
mod insight_bounds;
mod insights;
mod many;
mod pools;
mod roles;
mod rolling;
mod sequences;
mod sharing;
mod single_events;
#[cfg(feature = "state")]
mod tables;
mod writeback;
