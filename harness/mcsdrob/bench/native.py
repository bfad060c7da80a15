"""One round of the native load generator against freshly started servers."""

import random
import resource
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import Contender, require_clean_run
from mcsdrob.bench.cores import split
from mcsdrob.bench.helper import Helper, built
from mcsdrob.bench.turns import Row, Turns
from mcsdrob.server import Server

SLICE_MS = 20
SPARE_DESCRIPTORS = 200


@dataclass(frozen=True)
class Load:
    keys: int = 20_000
    value_size: int = 1024
    connections: int = 32
    idle_connections: int = 0


def memory_flags(items: int, value_size: int) -> list[str]:
    """Room for every item: an eviction would be a miss, and a miss fails the run."""
    return ["-m", str(128 + items * (value_size + 128) * 3 // 2 // 2**20)]


def generator(server: Server, load: Load) -> Helper:
    shape = (load.keys, load.value_size, load.connections, load.idle_connections)
    return Helper([built("loadgen"), server.port, *shape], split().client)


def run_round(entrants: Mapping[Contender, Load], cycles: Mapping[int, int]) -> list[Row]:
    """One row for each slice. `cycles` is by pipeline depth; one more warms up, unreported."""
    with ExitStack() as stack:
        servers, generators = {}, {}
        for contender, load in random.sample(list(entrants.items()), len(entrants)):
            server = servers[contender.name] = stack.enter_context(_start(contender, load))
            generators[contender.name] = stack.enter_context(generator(server, load))
            generators[contender.name].ask("load")

        def run_slice(depth: int, position: int, name: str) -> Row:
            operations, wall_ns = generators[name].ask("run", depth, SLICE_MS, position)
            return {"operations": operations, "wall_ns": wall_ns}

        rows: list[Row] = []
        turns = stack.enter_context(Turns(servers))
        for depth, count in cycles.items():
            for cycle in range(count + 1):
                slices = turns.cycle(partial(run_slice, depth, random.getrandbits(24)))
                if cycle > 0:
                    rows += [{"depth": depth, "cycle": cycle, **row} for row in slices]
        for name, server in servers.items():
            require_clean_run(name, server)
        return rows


def _start(contender: Contender, load: Load) -> Server:
    descriptors = load.connections + load.idle_connections + SPARE_DESCRIPTORS
    _allow_descriptors(descriptors)
    # A table of the final size keeps its growth, which runs on a timer, out of the slices.
    hash_power = max(16, load.keys.bit_length())
    flags = ["-c", str(descriptors), "-o", f"hashpower={hash_power}"]
    return contender.start(*flags, *memory_flags(load.keys, load.value_size))


def _allow_descriptors(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if count > hard:
        raise BenchError(f"this needs {count} open files, but `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
