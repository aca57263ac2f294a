//! The console: its routes, and its page in a real browser.

mod listing;
mod page;
mod page_correlation;
mod page_list;
mod routes;
mod rules;
