#!/usr/bin/env bash
# Installs corrflow outside the checkout, from git and from its packages, and runs each. Then builds a module in a crate
# of its own against the packages, and runs that. It checks the last commit, not the work tree.
#
#   scripts/check-install.sh          without Kafka, RocksDB and S3, as `make demo` builds it
#   scripts/check-install.sh --full   with the default features
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# The three builds share their dependencies with each other, and with `make demo` or `make test`.
case ${1:-} in
    "") features=(--no-default-features) target=${CARGO_TARGET_DIR:-target}/demo debug=false ;;
    --full)
        features=(--features default) target=${CARGO_TARGET_DIR:-target} debug=line-tables-only
        scripts/setup.sh
        # Cargo does not read the checkout's settings out there.
        while read -r name _ value; do
            value=${value//\'/}
            export "$name=$value"
        done < <(grep '^ROCKSDB_' .cargo/config.toml)
        [[ -d ${ROCKSDB_LIB_DIR:-} ]] || fail "Set ROCKSDB_LIB_DIR, or cargo would compile RocksDB."
        ;;
    *) fail "usage: scripts/check-install.sh [--full]" ;;
esac

checkout=$PWD
mkdir -p "$target"
CARGO_TARGET_DIR=$(cd "$target" && pwd)
export CARGO_TARGET_DIR CARGO_PROFILE_DEV_DEBUG=$debug CARGO_INCREMENTAL=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone --quiet "$checkout" clone
cp -R clone/examples examples

# exercise PROGRAM runs the main job, and the commands around it.
exercise() {
    local program=$1 out
    out=$(mktemp -d "$work/out.XXXXXX")
    "$program" replay examples/flights/disruption.toml --out "$out/replayed"
    grep -q '"version":3,.*"entity":"EWR"' "$out/replayed/correlation.weather_disruption.jsonl" ||
        fail "$program revised no correlation at Newark."
    [[ -d replayed ]] || cp -R "$out/replayed" replayed
    diff -r replayed "$out/replayed" || fail "$program gives another output than the first program did."
    "$program" test examples/payments
    "$program" init examples/flights/weather.csv --out "$out/pipeline.toml" >/dev/null
    if [[ ${features[0]} != --no-default-features ]]; then
        "$program" replay "$out/pipeline.toml" --out "$out/durable" --state "$out/state"
    fi
}

say "== From git"
cargo install --debug --locked "${features[@]}" --git "file://$checkout" --root from-git corrflow
exercise from-git/bin/corrflow

say "== From the packages"
(cd clone && cargo package --quiet --workspace --locked --no-verify --target-dir "$work/packaged")
rm -rf clone
mkdir packages .cargo
# They are on no registry, so cargo is told where they are.
echo "[patch.crates-io]" >.cargo/config.toml
for name in corrflow-times corrflow-dataflows corrflow-connectors corrflow; do
    mkdir "packages/$name"
    tar --extract --gzip --touch --strip-components 1 --directory "packages/$name" --file packaged/package/"$name"-[0-9]*.crate
    for licence in LICENSE-MIT LICENSE-APACHE; do
        [[ -s packages/$name/$licence ]] || fail "The package $name lacks $licence."
    done
    [[ $name == corrflow ]] || echo "$name.path = 'packages/$name'" >>.cargo/config.toml
done
# This points the package's lock file at them, and keeps all other versions.
(cd packages/corrflow && cargo update --quiet --workspace)
cargo install --debug --locked "${features[@]}" --path packages/corrflow --root from-packages
exercise from-packages/bin/corrflow

say "== A module in a crate of its own"
mkdir rings
cp -R examples/fraud_ring/src packages/corrflow/{Cargo.lock,build.rs} rings
cat >rings/Cargo.toml <<'TOML'
[package]
name = "rings"
edition = "2024"

[features]
default = ["state", "corrflow/default"]
state = []

[dependencies]
corrflow = { path = "../packages/corrflow", default-features = false }
serde = { version = "1", features = ["derive"] }
TOML
(cd rings && cargo build "${features[@]}")
cp "$CARGO_TARGET_DIR/debug/rings" rings/rings
rings/rings replay examples/fraud_ring/rings.toml --out rings/out
grep -q '"replaced_by"' rings/out/correlation.*.jsonl || fail "The module merged no rings."
exercise rings/rings

say "== All three work"
