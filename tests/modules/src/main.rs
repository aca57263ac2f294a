//! A program with operators of its own, on the public interface alone.

mod counter;
mod round_trip;

use corrflow::Program;

fn main() {
    let program =
        Program::new().operator::<counter::Counter>("counter").operator::<round_trip::RoundTrip>("round_trip");
    match std::env::var_os("WITH_CLASHING_OPERATOR") {
        Some(_) => program.module::<counter::Clashing>("clashing").main(),
        None => program.main(),
    }
}
