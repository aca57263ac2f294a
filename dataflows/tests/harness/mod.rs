//! Compares a scope with a naive evaluation of the same events.
//!
//! To test a module, implement [`Twin`] for its settings, then make a [`Trace`], and compare [`expect`] with [`run`].

// Each test binary uses a different part.
#![allow(dead_code, unused_imports)]

mod clocks;
mod driver;
mod oracle;
mod outcome;
mod scope;
mod store;
mod trace;
mod windows;

pub use clocks::Clocks;
pub use driver::{Plan, on_workers, run, run_round};
pub use oracle::{Match, Twin, expect};
pub use outcome::{Cited, Outcome, Said};
pub use scope::Scope;
pub use store::MemoryDisk;
pub use trace::{Record, Trace, Traffic};
pub use windows::{Kind, Shape};

/// Runs `case` for the first `count` seeds. `CORRFLOW_SEEDS=FROM..TO` chooses others, to search on or to repeat one.
pub fn for_seeds(count: u64, mut case: impl FnMut(&mut fastrand::Rng)) {
    struct Blame(u64);
    impl Drop for Blame {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("repeat this case with CORRFLOW_SEEDS={}..{}", self.0, self.0 + 1);
            }
        }
    }
    let seeds = std::env::var("CORRFLOW_SEEDS").map_or(0..count, |text| {
        let range = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
        range.expect("CORRFLOW_SEEDS is a range, such as 0..1000")
    });
    for seed in seeds {
        let _blame = Blame(seed);
        case(&mut fastrand::Rng::with_seed(seed));
    }
}

/// One of `choices`.
pub fn pick<T: Clone>(rng: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
