#!/usr/bin/env python3
"""Checks corrflow's reading of Sigma against a checkout of SigmaHQ's rules.

  load        every rule loads, and how long that takes
  regression  every regression test that comes with JSON passes
  compare     on recordings of Windows events, every rule matches the same events as pySigma's reading of it

It needs pySigma: pip install pysigma
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import argparse
import ipaddress
import json
import operator
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml
from sigma import conditions, types
from sigma.rule import SigmaRule

PROJECT = Path(__file__).resolve().parent.parent
# The field that is added to each recorded event, to hold its number.
NUMBER = "check_number"

Event = dict[str, Any]
# The numbers of some events.
Events = set[int]


def rule_folders(checkout: Path) -> list[Path]:
    """Without those of placeholders, which need a site's own lists."""
    return [it for it in sorted(checkout.glob("rules*")) if it.name != "rules-placeholder" and any(it.rglob("*.yml"))]


def write_pipeline(folder: Path, rules: list[Path], source: str) -> Path:
    path = folder / "pipeline.toml"
    path.write_text(
        f"include = {json.dumps([str(it) for it in rules])}\n[sources.log]\nmax_skew = 'unbounded'\n{source}"
    )
    return path


def replay(program: Path, pipeline: Path) -> Iterator[Event]:
    """The alerts of a replay, which must leave no record aside."""
    out = pipeline.parent / "out"
    command: list[str | Path] = [program, "replay", pipeline, "--out", out, "--batch", "--strict"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        sys.exit(ended.stderr)
    for path in out.glob("correlation.*.jsonl"):
        yield from map(json.loads, path.read_bytes().splitlines())


def load(program: Path, checkout: Path, folder: Path) -> bool:
    """A generic source takes every rule. Each placeholder gets a list."""
    files = sorted(checkout.glob("rules*/**/*.yml"))
    texts = (path.read_text() for path in files)
    names = {re.sub(r"\W", "_", it) for text in texts if "|expand" in text for it in re.findall(r"%([\w-]+)%", text)}
    lists = "".join(f"{name} = ['x']\n" for name in sorted(names))
    (folder / "log.jsonl").touch()
    source = f"path = 'log.jsonl'\nlogsource = 'generic'\ntime = 'time'\n[lists]\n{lists}"
    command: list[str | Path] = [program, "validate", write_pipeline(folder, sorted(checkout.glob("rules*")), source)]
    started = time.monotonic()
    ended = subprocess.run([*command, "--all"], capture_output=True, text=True, check=False)
    print(f"{ended.stdout}{ended.stderr}{len(files)} files in {time.monotonic() - started:.2f} s")
    return ended.returncode == 0 and "left out" not in ended.stdout


def json_values(text: str) -> Iterator[Event]:
    """A test's file holds its events one after another."""
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:]


def regression(program: Path, checkout: Path, folder: Path) -> bool:
    """All rules run on all tests' events at once. Each test's file is a partition, which an event's id names."""
    tests: list[tuple[Path, str, int]] = []
    for path in sorted(checkout.glob("regression_data/**/info.yml")):
        info = yaml.safe_load(path.read_text())
        for test in info.get("regression_tests_info", []):
            if (events := (checkout / test["path"]).with_suffix(".json")).exists():
                lines = (json.dumps(event) + "\n" for event in json_values(events.read_text(encoding="utf-8-sig")))
                (folder / f"{len(tests):05}.jsonl").write_text("".join(lines))
                tests.append((events, info["rule_metadata"][0]["id"], test.get("match_count", 1)))
    source = "path = '*.jsonl'\nlogsource = 'windows-nested'\n"
    matched: dict[tuple[int, str], int] = defaultdict(int)
    for alert in replay(program, write_pipeline(folder, rule_folders(checkout), source)):
        matched[int(alert["evidence"][0]["id"].split(":")[0]), alert["rule"]["id"]] += 1
    failed = [events for number, (events, rule, least) in enumerate(tests) if matched[number, rule] < least]
    print(
        "".join(f"failed: {events}\n" for events in failed) + f"{len(tests) - len(failed)} of {len(tests)} tests pass"
    )
    return bool(tests) and not failed


def texts_of(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)


def attempted(test: Callable[[str], bool]) -> Callable[[str], bool]:
    """A text that is no number, or no address, fails the test."""

    def tolerant(text: str) -> bool:
        try:
            return test(text)
        except ValueError:
            return False

    return tolerant


def string_test(value: types.SigmaString, is_keyword: bool) -> Callable[[str], bool]:
    """The test of a text in lower case, unless the string is cased."""
    fold: Callable[[str], str] = str if isinstance(value, types.SigmaCasedString) else str.lower
    wildcards = {types.SpecialChars.WILDCARD_MULTI: ".*", types.SpecialChars.WILDCARD_SINGLE: "."}
    parts = [wildcards[it] if isinstance(it, types.SpecialChars) else re.escape(fold(str(it))) for it in value.s]
    pattern = re.compile("".join([".*", *parts, ".*"] if is_keyword else parts), re.DOTALL)
    longest = max((fold(it) for it in value.s if isinstance(it, str)), key=len, default="")
    return lambda text: longest in text and pattern.fullmatch(text) is not None


class Oracle:
    """Evaluates pySigma's trees on all events at once, with each test made once for each different text."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.all = set(range(len(events)))
        self.columns: dict[tuple[str | None, bool], dict[str, list[int]]] = {}

    def having(self, field: str | None, test: Callable[[str], bool], folds: bool = False) -> Events:
        """With no field, every value of an event is tested."""
        if (field, folds) not in self.columns:
            column = self.columns[field, folds] = defaultdict(list)
            for number, event in enumerate(self.events):
                for text in texts_of(event if field is None else event.get(field)):
                    column[text.lower() if folds else text].append(number)
        return {number for text, numbers in self.columns[field, folds].items() if test(text) for number in numbers}

    def of_value(self, field: str | None, value: types.SigmaType) -> Events:
        match value:
            case types.SigmaExpansion():
                return set[int]().union(*(self.of_value(field, it) for it in value.values))
            case types.SigmaString():
                return self.having(
                    field, string_test(value, field is None), not isinstance(value, types.SigmaCasedString)
                )
            case types.SigmaNumber() if field is None:
                return self.of_value(field, types.SigmaString(str(value.number)))
            case types.SigmaNumber():
                return self.having(field, attempted(lambda text: int(text, 0) == value.number))
            case types.SigmaBool():
                return self.having(field, lambda text: text == json.dumps(value.boolean), folds=True)
            case types.SigmaNull():
                return self.all - self.having(field, lambda _: True)
            case types.SigmaExists():
                return {number for number in self.all if (field in self.events[number]) == value.exists}
            case types.SigmaRegularExpression():
                pattern = re.compile(str(value.regexp), sum(value.sigma_to_python_flags[it] for it in value.flags))
                return self.having(field, lambda text: pattern.search(text) is not None)
            case types.SigmaCIDRExpression():
                return self.having(field, attempted(lambda text: ipaddress.ip_address(text) in value.network))
            case types.SigmaCompareExpression():
                compare = getattr(
                    operator, {"LTE": "le", "GTE": "ge", "NEQ": "ne"}.get(value.op.name, value.op.name.lower())
                )
                return self.having(field, attempted(lambda text: compare(float(text), value.number.number)))
            case types.SigmaFieldReference() if field and not value.starts_with and not value.ends_with:
                texts = (
                    [{it.lower() for it in texts_of(event.get(name))} for name in (field, value.field)]
                    for event in self.events
                )
                return {number for number, (one, other) in enumerate(texts) if one & other}
        raise NotImplementedError(f"the check cannot evaluate {value!r}")

    def of_tree(self, tree: Any) -> Events:
        match tree:
            case conditions.ConditionAND():
                found = self.all
                for part in tree.args:
                    found = found and found & self.of_tree(part)
                return found
            case conditions.ConditionOR():
                return set[int]().union(*map(self.of_tree, tree.args))
            case conditions.ConditionNOT():
                return self.all - self.of_tree(tree.args[0])
        return self.of_value(getattr(tree, "field", None), tree.value)


def compare(program: Path, checkout: Path, folder: Path, recordings: list[Path]) -> bool:
    """Both sides run every rule on every event, with no mapping, so that only the reading of the rules is compared."""
    lines = (line for path in recordings for line in path.read_bytes().splitlines() if line.strip())
    events: list[Event] = [json.loads(line) | {NUMBER: number} for number, line in enumerate(lines)]
    (folder / "log.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    files = sorted(it for rules in rule_folders(checkout) for it in rules.rglob("*.yml"))
    documents = (yaml.load(path.read_text(), yaml.CSafeLoader) for path in files)
    rules = {
        path: SigmaRule.from_dict(it)
        for path, it in zip(files, documents)
        if it["logsource"].get("product") == "windows"
    }
    sources = {(rule.logsource.category, rule.logsource.service) for rule in rules.values()}
    source = f"path = 'log.jsonl'\nlogsource = 'all'\ntime = '{NUMBER}'\n[logsources.all]\nproduct = 'windows'\n"
    for category, service in sources:
        keys = {"category": category, "service": service}
        source += "[[logsources.all.supplies]]\n" + "".join(f"{key} = '{it}'\n" for key, it in keys.items() if it)
    found: dict[str, Events] = defaultdict(set)
    for alert in replay(program, write_pipeline(folder, list(rules), source)):
        found[alert["rule"]["id"]].add(int(alert["evidence"][0]["id"].split(":")[1]))
    oracle, different = Oracle(events), 0
    for path, rule in rules.items():
        expected = set[int]().union(*(oracle.of_tree(it.parsed) for it in rule.detection.parsed_condition))
        if (own := found.get(str(rule.id), set())) != expected:
            different += 1
            print(f"{path}: only corrflow {sorted(own - expected)[:5]}, only pySigma {sorted(expected - own)[:5]}")
    matches = sum(map(len, found.values()))
    print(
        f"{len(rules)} rules, {len(events)} events, {matches} matches of {len(found)} rules; {different} rules differ"
    )
    return different == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["load", "regression", "compare"])
    parser.add_argument("checkout", type=Path, help="a checkout of SigmaHQ/sigma")
    parser.add_argument("recordings", type=Path, nargs="*", help="files of JSON lines, as in OTRF/Security-Datasets")
    parser.add_argument("--program", type=Path, default=PROJECT / "target/release/corrflow")
    arguments = parser.parse_args()
    if (arguments.check == "compare") != bool(arguments.recordings):
        parser.error("compare takes recordings, and the other checks take none")
    with tempfile.TemporaryDirectory() as folder:
        common = (arguments.program.resolve(), arguments.checkout.resolve(), Path(folder))
        if arguments.check == "compare":
            return 0 if compare(*common, arguments.recordings) else 1
        return 0 if {"load": load, "regression": regression}[arguments.check](*common) else 1


if __name__ == "__main__":
    sys.exit(main())
