"""How much each profile measures. A round starts fresh servers; a cycle gives each one a slice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class YcsbSeries:
    workload: str
    workers: int
    rounds: int


@dataclass(frozen=True)
class Profile:
    name: str
    needs_cores: int
    needs_gib: int

    request_rounds: int
    request_cycles: Mapping[int, int]  # by pipeline depth
    size_rounds: int
    size_cycles: int

    scaling_rounds: int
    scaling_cycles: int
    scaling_items: int  # and ten times as many
    scaling_idle: int  # likewise

    ycsb: tuple[YcsbSeries, ...]
    ycsb_records: int
    ycsb_operations: int
    ycsb_slice: int  # operations
    ycsb_threads: int
    ycsb_warm_up: int  # operations in each phase

    memory_rounds: int
    memory_items: int  # also what a restarted server must reload

    attack_rounds: int
    attacks_per_round: int
    restarts: int
    container_restarts: int
    timeline_seconds: int
    micro_rounds: int


def _other_workloads(workers: int, rounds: int) -> tuple[YcsbSeries, ...]:
    return tuple(YcsbSeries(workload, workers, rounds) for workload in "abcdf")


SMOKE = Profile(
    name="smoke",
    needs_cores=1,
    needs_gib=1,
    request_rounds=2,
    request_cycles={1: 2, 16: 2, 100: 2},
    size_rounds=1,
    size_cycles=2,
    scaling_rounds=2,
    scaling_cycles=2,
    scaling_items=2_000,
    scaling_idle=20,
    ycsb=(YcsbSeries("paper", 1, 2), YcsbSeries("paper", 2, 1), *_other_workloads(1, 1)),
    ycsb_records=1_000,
    ycsb_operations=2_000,
    ycsb_slice=500,
    ycsb_threads=8,
    ycsb_warm_up=1_000,
    memory_rounds=2,
    memory_items=20_000,
    attack_rounds=2,
    attacks_per_round=20,
    restarts=2,
    container_restarts=0,
    timeline_seconds=2,
    micro_rounds=2,
)

DEFAULT = Profile(
    name="default",
    needs_cores=1,
    needs_gib=4,
    request_rounds=34,
    request_cycles={1: 28, 16: 12, 100: 5},
    size_rounds=8,
    size_cycles=8,
    scaling_rounds=11,
    scaling_cycles=45,
    scaling_items=50_000,
    scaling_idle=500,
    ycsb=(
        YcsbSeries("paper", 1, 40),
        YcsbSeries("paper", 2, 8),
        YcsbSeries("paper", 4, 8),
        *_other_workloads(1, 4),
    ),
    ycsb_records=30_000,
    ycsb_operations=40_000,
    ycsb_slice=1_000,
    ycsb_threads=16,
    ycsb_warm_up=20_000,
    memory_rounds=3,
    memory_items=1_000_000,
    attack_rounds=20,
    attacks_per_round=50,
    restarts=3,
    container_restarts=5,
    timeline_seconds=20,
    micro_rounds=20,
)

PAPER = replace(
    DEFAULT,
    name="paper",
    needs_cores=16,  # eight workers, and as many cores for their clients
    needs_gib=112,  # after workload D, five servers hold 15 million records each
    request_rounds=60,
    size_rounds=30,
    scaling_rounds=30,
    scaling_items=1_000_000,
    ycsb=(*(YcsbSeries("paper", n, 10) for n in (1, 2, 4, 8)), *_other_workloads(4, 10)),
    ycsb_records=10**7,
    ycsb_operations=10**8,
    ycsb_slice=100_000,
    ycsb_threads=128,
    ycsb_warm_up=200_000,
    memory_rounds=5,
    memory_items=10**7,
    restarts=5,
    container_restarts=20,
    timeline_seconds=60,
    micro_rounds=60,
)

PROFILES = {profile.name: profile for profile in (SMOKE, DEFAULT, PAPER)}
