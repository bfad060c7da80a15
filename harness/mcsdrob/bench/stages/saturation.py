"""Server CPU per request under the native load generator."""

from collections.abc import Sequence
from dataclasses import replace

from mcsdrob.bench import native
from mcsdrob.bench.contenders import CONTROL, STOCK, Contender, line_up, product, variant
from mcsdrob.bench.native import Load
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.processor import HAS_STRICT_MODE

DEPTHS = (1, 16, 100)
OTHER_SIZES = (Load(value_size=32), Load(keys=500, value_size=100_000, connections=8))
GROWTH = 10


def _guess_seconds(servers: int, cycles: int, items: int) -> float:
    return servers * (0.15 + cycles * (native.SLICE_MS + 3) / 1000) + items * 4e-6


def _defences(backend: str) -> list[Contender]:
    """The product with one defence switched from its default."""
    variants = [
        *([variant(backend, "strict", "sdrob_strict")] if HAS_STRICT_MODE else []),
        variant(backend, "scrub", "sdrob_scrub"),
        variant(backend, "no-time-limit", "sdrob_time_limit=0"),
    ]
    if backend == "soft":
        variants.append(variant(backend, "no-cfi", program="memcached-no-cfi"))
    return variants


def plan_requests(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    contenders = line_up(backends) + [each for backend in backends for each in _defences(backend)]
    entrants = dict.fromkeys(contenders, Load())
    cycles = sum(count + 1 for count in profile.request_cycles.values())
    seconds = _guess_seconds(len(entrants), cycles, len(entrants) * Load.keys)
    return rounds(
        profile.request_rounds, seconds, lambda: native.run_round(entrants, profile.request_cycles)
    )


def plan_sizes(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    contenders = line_up(backends)
    cycles = dict.fromkeys(DEPTHS, profile.size_cycles)

    def measure() -> list[Row]:
        return [
            {"value_size": load.value_size, **row}
            for load in OTHER_SIZES
            for row in native.run_round(dict.fromkeys(contenders, load), cycles)
        ]

    servers = len(contenders) * len(OTHER_SIZES)
    seconds = _guess_seconds(servers, len(DEPTHS) * (profile.size_cycles + 1), servers * Load.keys)
    return rounds(profile.size_rounds, seconds, measure)


def plan_scaling(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    base = Load(keys=profile.scaling_items, idle_connections=profile.scaling_idle)
    conditions = {
        "base": base,
        "items": replace(base, keys=GROWTH * base.keys),
        "connections": replace(base, idle_connections=GROWTH * base.idle_connections),
    }
    entrants = {
        replace(contender, name=f"{contender.name}/{condition}"): load
        for contender in (STOCK, CONTROL, *map(product, backends))
        for condition, load in conditions.items()
    }

    def measure() -> list[Row]:
        rows = native.run_round(entrants, {1: profile.scaling_cycles})
        for row in rows:
            row["contender"], condition = str(row["contender"]).split("/")
            load = conditions[condition]
            row.update(condition=condition, items=load.keys, idle=load.idle_connections)
        return rows

    items = sum(load.keys for load in entrants.values())
    seconds = _guess_seconds(len(entrants), profile.scaling_cycles + 1, items)
    return rounds(profile.scaling_rounds, seconds, measure)
