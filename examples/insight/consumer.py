"""Acts on the insights of a live run, reports that it did, and heeds its notices.

To act is here to write a line to a journal, which is also its memory across restarts.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NAME = "card-desk"
Record = dict[str, Any]


class Tail:
    """Gives each whole line of a growing file once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0

    def news(self) -> Iterator[Record]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.position)
            for line in file:
                if line.endswith(b"\n"):
                    self.position += len(line)
                    yield json.loads(line)


class Journal:
    """The steps that have been taken, each once for a version of an insight."""

    def __init__(self, path: Path) -> None:
        earlier = Tail(path)
        self.steps = {(it["step"], it["insight"], it["version"]) for it in earlier.news()}
        self.file = path.open("a", encoding="utf-8")
        # A line that a crash cut short is a step that was not taken.
        self.file.truncate(earlier.position)

    def take(self, step: str, insight: str, version: int, detail: str = "") -> None:
        if (step, insight, version) in self.steps:
            return
        line = json.dumps({"step": step, "insight": insight, "version": version, "detail": detail})
        print(line, file=self.file, flush=True)
        os.fsync(self.file.fileno())
        self.steps.add((step, insight, version))
        print(line, flush=True)

    def unreported(self) -> list[tuple[str, int]]:
        acted = ((insight, version) for step, insight, version in self.steps if step == "acted")
        return sorted(it for it in acted if ("reported", *it) not in self.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline")
    parser.add_argument("out", type=Path, help="the run's --out")
    parser.add_argument("--journal", type=Path, default=Path("journal.jsonl"))
    parser.add_argument("--corrflow", default="corrflow", help="the program to report with")
    arguments = parser.parse_args()

    journal = Journal(arguments.journal)
    insights = Tail(arguments.out / "insight.takeover.jsonl")
    notices = Tail(arguments.out / "notice.takeover.jsonl")
    while True:
        # A version that has been superseded already is not worth acting on.
        for insight in {it["id"]: it for it in insights.news()}.values():
            if action := insight["action"]["recommended"]:
                journal.take("acted", insight["id"], insight["version"], action)
        # A crash here repeats a report, which changes nothing.
        for insight_id, version in journal.unreported():
            report = ["acted", "--insight", insight_id, "--version", str(version), "--consumer", NAME]
            subprocess.run([arguments.corrflow, "feedback", arguments.pipeline, *report], check=True)
            journal.take("reported", insight_id, version)
        for notice in notices.news():
            if notice["consumer"] == NAME:
                journal.take("told", notice["insight"], notice["acted_on"], notice["reason"])
        time.sleep(0.2)


if __name__ == "__main__":
    main()
