#!/usr/bin/env python3
"""Builds the workspace's tests, runs the suites side by side, and names the tests that were skipped.

`cargo test` runs one suite after another, which leaves the processors idle while a suite waits for its servers.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CARGO = os.environ.get("CARGO", "cargo")
PROJECT = Path(__file__).resolve().parent.parent
CORES = os.cpu_count() or 1

# The suites that start a Kafka broker. They mostly wait, so they run more tests at once than there are cores.
BROKER_SUITES = ["live_kafka", "chaos", "kafka", "manual", "cleanup"]
# What --quick runs besides the unit tests: suites, each with filters for its tests. None of these starts a server.
QUICK_SUITES = {
    "architecture": [],
    "formats": [],
    "report": [],
    "watermarks": [],
    "cli": [
        *(f"commands::{name}" for name in ["dlq", "feedback", "recanonicalize", "rules"]),
        *(f"input::{name}" for name in ["debezium", "derive", "stdin", "untidy", "values"]),
        *(f"scopes::{name}" for name in ["aliases", "changes", "context", "insights", "writeback"]),
        "state::formats",
    ],
}

RESULT = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed", re.MULTILINE)
# tests/tools writes this, possibly in the middle of one of the harness's lines.
SKIPPED = re.compile(r"SKIPPED (\S+): (.*)")


@dataclass
class Suite:
    name: str
    command: list[str]
    folder: Path


@dataclass
class Outcome:
    suite: str
    is_success: bool
    passed: int
    failed: int
    skipped: dict[str, str]
    """The reason for each test that was skipped."""


def build(is_quick: bool) -> list[Suite]:
    command = [CARGO, "test", "--workspace", "--no-run", "--message-format", "json-render-diagnostics"]
    built = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode != 0:
        sys.exit(built.returncode)
    suites = []
    for message in map(json.loads, built.stdout.splitlines()):
        if not message.get("executable") or not message["profile"]["test"]:
            continue
        name, kind = message["target"]["name"], message["target"]["kind"][0]
        program, folder = message["executable"], Path(message["manifest_path"]).parent
        if kind != "test":
            suites.append(Suite(f"{name} ({kind})", [program], folder))
        elif not is_quick:
            suites.append(Suite(name, [program], folder))
        elif name in QUICK_SUITES:
            suites.append(Suite(name, [program, *QUICK_SUITES[name]], folder))
    if not is_quick:
        suites.append(Suite("doc tests", [CARGO, "test", "--workspace", "--doc"], PROJECT))
    return suites


def run(suite: Suite, threads: int, niceness: int) -> Outcome:
    started = time.monotonic()
    command = ["nice", "-n", str(niceness), *suite.command]
    environment = {"RUST_TEST_THREADS": str(threads), **os.environ}
    # A file and not a pipe, which a process that a failed test left behind would keep open.
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        ended = subprocess.run(
            command, cwd=suite.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False
        )
        log.seek(0)
        output = log.read()
    is_success, results, skipped = ended.returncode == 0, RESULT.findall(output), dict(SKIPPED.findall(output))
    passed = sum(int(count) for count, _ in results) - len(skipped)
    failed = sum(int(count) for _, count in results)
    line = f"{'ok' if is_success else 'FAILED':6} {time.monotonic() - started:4.0f} s {passed:4} passed  {suite.name}"
    print(line if is_success else f"{output}\n{line}", flush=True)
    return Outcome(suite.name, is_success, passed, failed, skipped)


def run_all(suites: list[Suite]) -> list[Outcome]:
    """Runs three queues at once. The suites that only compute get the time that the others leave."""
    with ThreadPoolExecutor(1) as brokers, ThreadPoolExecutor(1) as cli, ThreadPoolExecutor(2) as others:
        pending = []
        for suite in suites:
            if suite.name in BROKER_SUITES:
                pending.append(brokers.submit(run, suite, CORES + 2, 0))
            elif suite.name == "cli":
                pending.append(cli.submit(run, suite, CORES + 1, 0))
            else:
                pending.append(others.submit(run, suite, CORES, 5))
        try:
            return [outcome.result() for outcome in pending]
        finally:
            # After Ctrl-C, no further suite may start.
            for outcome in pending:
                outcome.cancel()


def report(outcomes: list[Outcome]) -> None:
    skipped = sorted((why, f"{it.suite} {test}") for it in outcomes for test, why in it.skipped.items())
    passed, failed = sum(it.passed for it in outcomes), sum(it.failed for it in outcomes)
    print(f"\n{passed} passed, {failed} failed, {len(skipped)} skipped")
    for reason in sorted({why for why, _ in skipped}):
        print(f"Skipped, because {reason.rstrip('.')}:")
        print("\n".join(f"    {test}" for why, test in skipped if why == reason))
    if failures := [it.suite for it in outcomes if not it.is_success]:
        print(f"Failed: {', '.join(failures)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run only a minute's worth of tests, with no servers")
    outcomes = run_all(build(parser.parse_args().quick))
    report(outcomes)
    return 0 if all(it.is_success for it in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
