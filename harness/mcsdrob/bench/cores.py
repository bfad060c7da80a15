"""Keeps servers and their clients on different cores."""

import os
from dataclasses import dataclass
from pathlib import Path

ALLOWED = sorted(os.sched_getaffinity(0))  # read once: the harness later pins itself


@dataclass(frozen=True)
class Cores:
    server: tuple[int, ...]
    client: tuple[int, ...]


def physical_cores() -> list[int]:
    """One CPU of each core that this process may use: two hyperthreads would slow each other."""
    cores: dict[str, int] = {}
    for cpu in ALLOWED:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return list(cores.values())


def split(workers: int = 1) -> Cores:
    """A core for each worker, as long as half of the cores remain for the client."""
    cpus = physical_cores()
    if len(cpus) == 1:
        cpus = ALLOWED
    count = max(1, min(workers, len(cpus) // 2))
    return Cores(server=tuple(cpus[-count:]), client=tuple(cpus[:-count] or cpus))


def pinned_to(cpus: tuple[int, ...]) -> list[str]:
    """A command prefix. The child also dies with us, since a paused server would never notice."""
    return ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", ",".join(map(str, cpus))]
