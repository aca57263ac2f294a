//! The `corrflow` command with one more operator, `fraud_ring`.

mod rings;

#[global_allocator]
static ALLOCATOR: corrflow::Allocator = corrflow::Allocator;

fn main() {
    corrflow::Program::new().operator::<rings::Rings>("fraud_ring").main()
}
