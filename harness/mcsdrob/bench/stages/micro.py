"""The library's own micro-benchmarks: many short runs, each in a new process."""

import csv
import os
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence

from mcsdrob.bench import BenchError
from mcsdrob.bench.cores import pinned_to, split
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row


def _run(backend: str) -> Iterator[Row]:
    if not (program := os.environ.get("SDROB_BENCH")):
        raise BenchError("SDROB_BENCH must name the library's benchmark; `make bench` sets it")
    command = [*pinned_to(split().server), program, "--quick"]
    environment = {**os.environ, "SDROB_BACKEND": backend}
    output = subprocess.check_output(command, env=environment, text=True)
    cycles: Counter[str] = Counter()
    for row in csv.DictReader(output.splitlines()):
        cycles[row["operation"]] += 1
        yield {
            "cycle": cycles[row["operation"]],
            "backend": row["backend"],
            "operation": row["operation"],
            "ns": float(row["ns_per_op"]),
        }


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    return rounds(
        profile.micro_rounds,
        len(backends),
        lambda: [row for backend in backends for row in _run(backend)],
    )
