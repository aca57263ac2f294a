#!/usr/bin/env bash
# Checks the build tools, provides RocksDB, and tells cargo where it is.
#
#   scripts/setup.sh          for this clone, through its .cargo/config.toml
#   scripts/setup.sh --user   for every Rust project of this user, through ~/.cargo/config.toml
#
# RocksDB is the library in $ROCKSDB_LIB_DIR if that is set, else conda-forge's if there is a conda tool, else the
# source that the rocksdb crate bundles. CORRFLOW_ROCKSDB=bundled chooses the last in spite of a conda tool.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# The version that the rocksdb crate bundles, and so the only one that its bindings are sure to fit.
version=11.8.1
banner="# Written by corrflow's scripts/setup.sh."

have_libclang() {
    local folder
    for folder in "${LIBCLANG_PATH:-/usr/lib}" /usr/lib{,64} /usr/lib/*-linux-* /usr/lib{,64}/llvm*/lib{,64} \
        /usr/lib/llvm/*/lib{,64} /usr/local/lib "$(llvm-config --libdir 2>/dev/null || true)"; do
        if compgen -G "$folder/libclang.so*" >/dev/null || compgen -G "$folder/libclang-[0-9]*.so*" >/dev/null; then
            return
        fi
    done
    # On macOS it comes with the compiler.
    [[ -f ${LIBCLANG_PATH:-} || $(uname) == Darwin ]]
}

check_tools() {
    have cargo || fail "Rust is missing. Install it with rustup, then run this again."
    local missing=()
    have "${CXX:-c++}" || missing+=("a C++ compiler, for RocksDB (g++; on Fedora gcc-c++)")
    have_libclang || missing+=("libclang, for RocksDB's bindings (libclang-dev; clang-devel), or set LIBCLANG_PATH")
    if ! have pkg-config; then
        missing+=("pkg-config, to find OpenSSL (pkg-config and libssl-dev; pkgconf and openssl-devel)")
    elif [[ -z ${OPENSSL_DIR:-} ]] && ! pkg-config --exists openssl; then
        missing+=("OpenSSL's headers, for Kafka and S3 (libssl-dev; openssl-devel), or set OPENSSL_DIR")
    fi
    ((${#missing[@]} == 0)) || fail "The full build lacks:" "${missing[@]/#/  - }" \
        "On Debian or Ubuntu: sudo apt-get install g++ libclang-dev libssl-dev pkg-config" \
        "'make demo' works without them."
}

# Left to itself cargo compiles RocksDB again for each profile and target folder, so the archive is kept instead.
compile_bundled() {
    local folder=$1 build=$1/build
    [[ ! -e $folder/librocksdb.a ]] || return 0
    echo '#include <concepts>
template <std::integral T> T same(T value) { return value; }' |
        "${CXX:-c++}" -std=c++20 -fsyntax-only -x c++ - 2>/dev/null ||
        fail "RocksDB needs a C++20 compiler, such as GCC 11 or later. Install one, or name it in CXX."
    say "Compiling RocksDB in $folder. It takes about 35 CPU-minutes, once." \
        "With micromamba, mamba or conda on the PATH, a prebuilt one is fetched in seconds."
    ROCKSDB_COMPILE=1 cargo build --release --target-dir "$build" \
        --package corrflow-connectors --no-default-features --features state
    find "$build" -path '*/out/librocksdb.a' -exec mv {} "$folder/librocksdb.a" \;
    [[ -e $folder/librocksdb.a ]] || fail "The build left no librocksdb.a in $build."
    rm -rf "$build"
}

# write_config FILE LINE... sets cargo's [env] table, but never in a file that someone else wrote.
write_config() {
    local file=$1
    shift
    if [[ -e $file && $(head -n 1 "$file") != "$banner" ]]; then
        grep -q ROCKSDB_LIB_DIR "$file" || fail "$file is yours and was left alone. Add to its [env] table:" "$@"
        return
    fi
    mkdir -p "$(dirname "$file")"
    printf '%s\n' "$banner" "[env]" "$@" >"$file.$$"
    mv "$file.$$" "$file"
}

case ${1:-} in
    "") config=.cargo/config.toml ;;
    --user) config=${CARGO_HOME:-$HOME/.cargo}/config.toml ;;
    *) fail "usage: scripts/setup.sh [--user]" ;;
esac

check_tools
prebuilt=rocksdb-$version
if [[ -n ${ROCKSDB_LIB_DIR:-} ]]; then
    folder=$ROCKSDB_LIB_DIR
    static=${ROCKSDB_STATIC+yes}
elif [[ ${CORRFLOW_ROCKSDB:-} != bundled ]] && { [[ -e $cache/$prebuilt/.complete ]] || conda_tool >/dev/null; }; then
    conda_install "$prebuilt" "rocksdb=$version=*_default" ||
        fail "RocksDB could not be fetched from conda-forge. Try again, or set CORRFLOW_ROCKSDB=bundled to compile it."
    folder=$cache/$prebuilt/lib
    static=
else
    folder=$cache/rocksdb-$version-bundled
    compile_bundled "$folder"
    static=yes
fi
write_config "$config" "ROCKSDB_LIB_DIR = '''$folder'''" ${static:+"ROCKSDB_STATIC = '1'"}
