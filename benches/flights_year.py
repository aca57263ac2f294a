#!/usr/bin/env python3
"""Write all of 2013's New York departures and airport weather as traces in arrival order.

A departure happens at its scheduled time but is reported when the aircraft left, so the
lateness in the trace is real. A cancelled flight is reported on schedule.

The data is nycflights13 (CC0) by Hadley Wickham, from the US Bureau of Transportation Statistics
and the Iowa Environmental Mesonet.
"""

import argparse
import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


class Departure(NamedTuple):
    """A row of departures.csv."""

    reported: str
    scheduled: str
    flight: str
    tailnum: str
    origin: str
    dest: str
    delay: str


class Observation(NamedTuple):
    """A row of weather.csv."""

    observed: str
    airport: str
    temp: str
    wind_speed: str
    wind_gust: str
    precip: str
    visib: str


def departures(data: Path) -> Iterator[Departure]:
    """Read the flights, whose scheduled time is split into a UTC hour and a minute."""
    with (
        zipfile.ZipFile(data / "flights.csv.zip") as archive,
        io.TextIOWrapper(archive.open("flights.csv"), encoding="utf-8") as file,
    ):
        for row in csv.DictReader(file):
            hour = datetime.strptime(row["time_hour"], "%Y-%m-%dT%H:%M:%S%z")
            scheduled = hour.replace(minute=int(row["minute"]))
            cancelled = row["dep_delay"] == "NA"
            delay = timedelta(minutes=0 if cancelled else int(row["dep_delay"]))
            yield Departure(
                reported=(scheduled + delay).strftime(TIME_FORMAT),
                scheduled=scheduled.strftime(TIME_FORMAT),
                flight=row["carrier"] + row["flight"],
                tailnum=row["tailnum"],
                origin=row["origin"],
                dest=row["dest"],
                delay=row["dep_delay"],
            )


def observations(data: Path) -> Iterator[Observation]:
    """Read the hourly weather at the three airports."""
    with (data / "weather.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            row.update(observed=row["time_hour"], airport=row["origin"])
            yield Observation._make(row[field] for field in Observation._fields)


def write_trace(
    path: Path, header: Iterable[str], rows: Iterable[tuple[str, ...]]
) -> None:
    """Write rows sorted by their first column, the arrival; the others break ties."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(sorted(rows))


def main() -> None:
    """Convert the data set named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the data/ folder of the nycflights13 package"
    )
    parser.add_argument("out", type=Path, help="where to write the two CSV files")
    args = parser.parse_args()
    if not (args.data / "flights.csv.zip").is_file():
        parser.error(f"{args.data} has no flights.csv.zip")

    args.out.mkdir(parents=True, exist_ok=True)
    write_trace(args.out / "departures.csv", Departure._fields, departures(args.data))
    write_trace(args.out / "weather.csv", Observation._fields, observations(args.data))


if __name__ == "__main__":
    main()
