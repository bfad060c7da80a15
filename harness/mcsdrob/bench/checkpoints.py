"""Finished units, kept under $BUILD until their run is complete, so that it can resume."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from mcsdrob.bench.results import write_whole
from mcsdrob.bench.turns import Row
from mcsdrob.server import build_dir

Saved = tuple[list[Row], float]  # a unit's rows, and its seconds


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _programs() -> list[Path]:
    servers = ("", "-stock", "-lab", "-lab-stock", "-no-cfi", "-no-prefetch")
    paths = [build_dir() / "bin" / f"memcached{suffix}" for suffix in servers]
    paths += [build_dir() / "bench" / name for name in ("loadgen", "floor", "bare")]
    return [path for path in (*paths, Path(os.environ.get("SDROB_BENCH", ""))) if path.is_file()]


class Checkpoints:
    """Only a run with the same results folder, `settings` and programs finds them again."""

    def __init__(self, results: Path, settings: str) -> None:
        identity = [str(results.resolve()), settings]
        identity += [_digest(program.read_bytes()) for program in _programs()]
        self._folder = build_dir() / "bench" / "unfinished" / _digest(repr(identity).encode())

    def _file(self, stage: str, unit: str) -> Path:
        return self._folder / stage / f"{unit}.json"

    def has(self, stage: str, unit: str) -> bool:
        return self._file(stage, unit).exists()

    def save(self, stage: str, unit: str, rows: list[Row], seconds: float) -> None:
        write_whole(self._file(stage, unit), json.dumps([rows, seconds]))

    def load(self, stage: str, unit: str) -> Saved:
        rows, seconds = json.loads(self._file(stage, unit).read_text())
        return rows, seconds

    def discard(self, stage: str) -> None:
        shutil.rmtree(self._folder / stage, ignore_errors=True)
