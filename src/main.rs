//! The corrflow command.

fn main() {}
