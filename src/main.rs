//! The `corrflow` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PURGE_DELAY_MS: std::ffi::c_long = 25;

fn main() {
    // A replay goes through many windows in the second for which freed memory would otherwise stay resident.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MS);
    corrflow::main()
}
