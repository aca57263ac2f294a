//! The `corrflow` command.

#[global_allocator]
static ALLOCATOR: corrflow::Allocator = corrflow::Allocator;

fn main() {
    corrflow::Program::new().main()
}
