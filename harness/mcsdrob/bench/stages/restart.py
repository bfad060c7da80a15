"""What the same attack costs stock Memcached: a new process, and loading it again."""

from collections.abc import Sequence
from functools import partial

from mcsdrob.bench.attack import time_outage
from mcsdrob.bench.contenders import LAB_STOCK
from mcsdrob.bench.native import Load, generator, memory_flags
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row

EMPTY_RESTARTS = 10


def _measure(load: Load) -> list[Row]:
    flags = memory_flags(load.keys, load.value_size)
    with LAB_STOCK.start(*flags, supervised=True) as server:
        rows: list[Row] = [
            {"recovery": "process", "items": 0, "latency_ns": time_outage(server.port)}
            for _ in range(EMPTY_RESTARTS)
        ]
        with generator(server, load) as client:
            client.ask("load")
        outage_ns = time_outage(server.port)
        with generator(server, load) as client:
            _, reload_ns = client.ask("load")
    return [*rows, {"recovery": "reload", "items": load.keys, "latency_ns": outage_ns + reload_ns}]


def plan(profile: Profile, _backends: Sequence[str]) -> list[Unit]:
    load = Load(keys=profile.memory_items)
    return rounds(profile.restarts, 0.5 + load.keys * 8e-6, partial(_measure, load))
