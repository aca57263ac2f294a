//! Lets programs find a prebuilt RocksDB at run time without `LD_LIBRARY_PATH`.
//!
//! Cargo applies a link argument only to the package that asks for it, so each package with a program links to this file.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=ROCKSDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=ROCKSDB_STATIC");
    let is_set = |name| env::var_os(name).is_some();
    if is_set("CARGO_FEATURE_STATE")
        && is_set("CARGO_CFG_UNIX")
        && !is_set("ROCKSDB_STATIC")
        && let Ok(folder) = env::var("ROCKSDB_LIB_DIR")
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
