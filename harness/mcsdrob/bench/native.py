"""One round of the native load generator against freshly started servers."""

import random
import resource
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import Contender, require_clean_run
from mcsdrob.bench.cores import split
from mcsdrob.bench.helper import Helper, built
from mcsdrob.bench.turns import Row, Turns
from mcsdrob.server import Server, wait_for

SLICE_MS = 20
PACED_SLICE_MS = 100
SPARE_DESCRIPTORS = 200
DESCRIPTORS_PER_WORKER = 8
HASH_LOAD_LIMIT = 1.5  # items per bucket, above which Memcached doubles its table
NEGLIGIBLE_HOT_ITEMS = 10_000  # about a millisecond of the LRU maintainer's work
FIGURES = ("operations", "wall_ns", "p50_ns", "p99_ns")  # the last two only when paced


@dataclass(frozen=True)
class Load:
    keys: int = 20_000
    value_size: int = 1024
    connections: int = 32
    idle_connections: int = 0
    workers: int = 1
    uniform: bool = False


class Pattern(NamedTuple):
    """One of the load generator's commands."""

    depth: int
    mix: str = "run"
    rate: int = 0  # requests a second, for "pace"

    @property
    def slice_ms(self) -> int:
        return PACED_SLICE_MS if self.rate else SLICE_MS


def guess_seconds(servers: int, cycles: Mapping[Pattern, int], items: int) -> float:
    turns_ms = sum((count + 1) * (pattern.slice_ms + 3) for pattern, count in cycles.items())
    return servers * (0.15 + turns_ms / 1000) + items * 4e-6


def memory_flags(items: int, value_size: int) -> list[str]:
    """Room for every item: an eviction would be a miss, and a miss fails the run."""
    return ["-m", str(128 + items * (value_size + 128) * 3 // 2 // 2**20)]


def generator(server: Server, load: Load, resp: bool = False) -> Helper:
    shape = (load.keys, load.value_size, load.connections, load.idle_connections)
    words = ["uniform"] * load.uniform + ["resp"] * resp
    return Helper([built("loadgen"), server.port, *shape, *words], split().client)


def hash_table_is_final(server: Server) -> bool:
    stats = server.stats()
    buckets: int = 2 ** int(stats["hash_power_level"])
    fits = int(stats["curr_items"]) <= HASH_LOAD_LIMIT * buckets
    return fits and stats["hash_is_expanding"] == "0"


def lru_has_settled(server: Server) -> bool:
    """A fifth of a load stays in the hot list for some seconds, until a thread moves it on."""
    stats = server.stats("items")
    hot = sum(int(count) for name, count in stats.items() if name.endswith(":number_hot"))
    return hot <= NEGLIGIBLE_HOT_ITEMS


def fill(server: Server, load: Load) -> None:
    """Stores every key, and returns when the server has settled."""
    with generator(server, load) as client:
        client.ask("load")
    wait_for(lambda: hash_table_is_final(server), "the hash table to finish growing")


def require_items(name: str, server: Server, count: int) -> None:
    if (items := int(server.stats()["curr_items"])) != count:
        raise BenchError(f"{name} holds {items} of {count} items:\n{server.log}")


def run_round(entrants: Mapping[Contender, Load], cycles: Mapping[Pattern, int]) -> list[Row]:
    """One row for each slice. Each pattern has one more cycle, which warms up, unreported."""
    with ExitStack() as stack:
        servers, generators = {}, {}
        for contender, load in random.sample(list(entrants.items()), len(entrants)):
            server = servers[contender.name] = stack.enter_context(_start(contender, load))
            client = stack.enter_context(generator(server, load, contender.is_valkey))
            client.ask("load")
            generators[contender.name] = client
        # Or the server that was loaded last would pay for that in its slices.
        for contender in entrants:
            if contender.is_memcached:
                wait_for(partial(lru_has_settled, servers[contender.name]), "the LRU to settle")

        def run_slice(pattern: Pattern, position: int, name: str) -> Row:
            command = (pattern.mix, pattern.rate or pattern.depth, pattern.slice_ms, position)
            return dict(zip(FIGURES, generators[name].ask(*command), strict=False))

        rows: list[Row] = []
        turns = stack.enter_context(Turns(servers))
        for pattern, count in cycles.items():
            labels: Row = {"mix": pattern.mix, "depth": pattern.depth}
            for cycle in range(count + 1):
                slices = turns.cycle(partial(run_slice, pattern, random.getrandbits(32)))
                if cycle > 0:
                    rows += [{**labels, "cycle": cycle, **row} for row in slices]
        for name, server in servers.items():
            require_clean_run(name, server)
        return rows


def _start(contender: Contender, load: Load) -> Server:
    descriptors = load.connections + load.idle_connections + SPARE_DESCRIPTORS
    descriptors += DESCRIPTORS_PER_WORKER * load.workers
    _allow_descriptors(descriptors)
    # The hash table's growth and the crawler run on timers, so would hit only some servers' slices.
    hash_power = max(16, int(load.keys / HASH_LOAD_LIMIT).bit_length())
    flags = ["-c", str(descriptors), "-o", f"hashpower={hash_power},no_lru_crawler"]
    return contender.start(*flags, *memory_flags(load.keys, load.value_size), workers=load.workers)


def _allow_descriptors(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if count > hard:
        raise BenchError(f"this needs {count} open files, but `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
