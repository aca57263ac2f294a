//! A program with operators of its own, on the public interface alone.

mod counter;
mod faulty;
mod round_trip;

use corrflow::Program;
use faulty::{Clashing, Faulty, Plain};

fn main() {
    let program =
        Program::new().operator::<counter::Counter>("counter").operator::<round_trip::RoundTrip>("round_trip");
    match std::env::var("WITH_MODULE").as_deref() {
        Ok("clashing") => program.module::<Faulty<Clashing>>("clashing").main(),
        Ok("misshapen") => program.module::<Faulty<Plain>>("misshapen").main(),
        _ => program.main(),
    }
}
