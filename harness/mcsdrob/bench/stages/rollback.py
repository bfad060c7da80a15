"""Rollback latency, attack by attack, beside a bare signal handler that closes a socket."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from mcsdrob.bench import BenchError
from mcsdrob.bench.attack import attack
from mcsdrob.bench.contenders import lab, product, variant
from mcsdrob.bench.cores import split
from mcsdrob.bench.helper import Helper, built
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.client import Client
from mcsdrob.server import wait_for

ITEMS = {b"item:%d" % index: b"%04d" % index * 256 for index in range(1000)}


def _floor_latency(floor: Helper) -> int:
    attack(int(floor.greeting))
    return int(floor.read())


def _rollback_latency(port: int, observer: Client) -> int:
    def count() -> int:
        return int(observer.stats("sdrob")["sdrob_rollbacks"])

    before = count()
    attack(port)
    wait_for(lambda: count() > before, "the rollback to be counted")
    return int(observer.stats("sdrob")["sdrob_rollback_last_ns"])


def _measure(attacks: int, backends: Sequence[str]) -> list[Row]:
    contenders = [product(backend) for backend in backends]
    contenders += [variant(backend, "scrub", "sdrob_scrub") for backend in backends]
    with ExitStack() as stack:
        floor = stack.enter_context(Helper([built("floor")], split().server))
        victims: dict[str, Callable[[], int]] = {"floor": partial(_floor_latency, floor)}
        observers = {}
        for contender in contenders:
            server = stack.enter_context(lab(contender).start())
            observer = observers[contender.name] = stack.enter_context(server.connect())
            observer.set_many(ITEMS)
            victims[contender.name] = partial(_rollback_latency, server.port, observer)

        rows: list[Row] = []
        for cycle in range(1, attacks + 1):
            for name in random.sample(list(victims), len(victims)):
                rows.append({"cycle": cycle, "contender": name, "latency_ns": victims[name]()})
        for name, observer in observers.items():
            if observer.get_many(ITEMS) != ITEMS:
                raise BenchError(f"{name} lost items in {attacks} rollbacks")
    return rows


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    attacks = profile.attacks_per_round
    seconds = len(backends) * (0.2 + attacks * 0.002)
    return rounds(profile.attack_rounds, seconds, partial(_measure, attacks, backends))
