"""The raw half of a results folder: raw/STAGE.csv, and run.json, which says where each is from."""

import csv
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.turns import Row


@dataclass
class StageRecord:
    date: str
    commit: str
    seconds: int
    not_measured: str = ""  # why the stage has no data


@dataclass
class Run:
    profile: str
    backends: list[str]
    machine: dict[str, str]
    stages: dict[str, StageRecord] = field(default_factory=dict)


def raw_file(folder: Path, stage: str) -> Path:
    return folder / "raw" / f"{stage}.csv"


def read_run(folder: Path) -> Run:
    path = folder / "run.json"
    try:
        run = Run(**(fields := json.loads(path.read_text())))
        run.stages = {name: StageRecord(**record) for name, record in fields["stages"].items()}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise BenchError(f"{path} does not describe a benchmark run: {error}") from error
    return run


def write_run(folder: Path, run: Run) -> None:
    write_whole(folder / "run.json", json.dumps(asdict(run), indent=2) + "\n")


def write_rows(folder: Path, stage: str, rows: Sequence[Row]) -> None:
    path = raw_file(folder, stage)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file or the new one, never half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(text)
    partial.replace(path)
