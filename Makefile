# make demo    replay a week of flights; needs only Rust
# make build   leave the whole program in target/release/corrflow
# make test    run the tests, and name those that are skipped for want of a tool
# make quick   run a minute's worth of the tests, with no servers
# make docs    write the generated pages of docs/reference again
# make lint    check format and lints; needs ruff, mypy, shellcheck, tsc and biome too
# make bench   time corrflow beside Flink; BENCH_ARGS=--help lists the options
# make kafka   start a Kafka broker on loopback
# make chaos   check exactly-once output under faults
# make test-release    run the conformance check and a short chaos run on the release build
# make check-install   install from git and from the packages, and run that; INSTALL_ARGS=--full for all features
# make setup   check the tools and provide RocksDB; the targets that need it do this themselves
#
# After `make setup`, plain `cargo build` and `cargo test` in this clone link the RocksDB that it provided, and after
# `scripts/setup.sh --user` they do in every clone. Without either, cargo compiles RocksDB itself, for half an hour
# per profile. Downloads go to $CORRFLOW_CACHE, by default ~/.cache/corrflow. A program linked with conda-forge's
# RocksDB loads it from there; CORRFLOW_ROCKSDB=bundled makes one that can be copied to other machines.

TARGET := $(or $(CARGO_TARGET_DIR),target)
CHAOS = cargo test --workspace --test chaos --target-dir "$(TARGET)" -- --ignored --nocapture
sources = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: build setup test quick test-release docs demo bench lint kafka chaos check-install

build: setup
	cargo build --release --target-dir "$(TARGET)"
	@[ "$(TARGET)" -ef target ] || { mkdir -p target/release && install "$(TARGET)/release/corrflow" target/release; }

setup:
	@scripts/setup.sh

test: setup
	scripts/test.py

quick: setup
	scripts/test.py --quick

docs: setup
	CORRFLOW_UPDATE_DOCS=1 cargo test --workspace --lib reference

# The chaos run mostly waits, so the conformance check runs beside it.
test-release: build
	scripts/conformance.sh "$(TARGET)/release/corrflow" 500 & \
	CHAOS_PROGRAM="$(TARGET)/release/corrflow" $(CHAOS) release_build; \
	status=$$?; wait $$! && exit $$status

# Unoptimised, because a week of flights takes far less time to replay than the optimiser would.
demo:
	CARGO_PROFILE_DEV_DEBUG=false cargo run --no-default-features --target-dir "$(TARGET)/demo" --bin corrflow -- \
		replay examples/flights/disruption.toml

bench: build
	cargo run --release --package corrflow-bench -- $(BENCH_ARGS)

lint: setup
	cargo fmt --all --check
	shellcheck --external-sources $(call sources,'*.sh' .ci/run)
	ruff check --no-cache $(call sources,'*.py')
	mypy --strict --cache-dir "$(TARGET)/mypy" $(call sources,'*.py' ':!:tests/' ':!:*/tests/*')
	tsc --project src/commands/console/page
	cd src/commands/console/page && biome check --error-on-warnings
	cargo clippy --workspace --all-targets -- --deny warnings
	cargo clippy --workspace --all-targets --no-default-features -- --deny warnings

check-install:
	scripts/check-install.sh $(INSTALL_ARGS)

kafka:
	scripts/kafka.sh start

# A debug build, as only that has the switches to crash at each step of a commit. CHAOS_SEED=N gives other faults.
chaos: setup
	$(CHAOS) hundreds_of_faults
	@cat "$(TARGET)/tmp/chaos.txt"
