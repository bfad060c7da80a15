"""An application's hit rate and throughput while its cache is attacked again and again.

The attack is one that the product rolls back. A further server meets a fault outside its domains
at the same moments, with a large cache to recover.
"""

import itertools
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial

from mcsdrob.bench import BenchError
from mcsdrob.bench.attack import attack, wait_until_serving
from mcsdrob.bench.contenders import LAB_STOCK, lab, product, variant
from mcsdrob.bench.native import Load, fill, memory_flags, require_items
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.client import Client
from mcsdrob.server import Server

KEYS = [b"page:%d" % index for index in range(20_000)]
VALUE = bytes(range(256)) * 4
DATABASE_SECONDS = 0.001
ATTACKS = 4
BUCKETS_PER_PERIOD = 16


def _zipfian_keys() -> Iterator[bytes]:
    weights = [rank**-0.99 for rank in range(1, len(KEYS) + 1)]
    return itertools.cycle(random.Random(0).choices(KEYS, weights, k=10 * len(KEYS)))


def _send_attack(server: Server) -> None:
    wait_until_serving(server.port)  # A slow machine may still be restarting it.
    attack(server.port)


def _send_fault(server: Server) -> None:
    server.process.send_signal(signal.SIGSEGV)
    server.await_recovery()


class Application:
    """Reads through the cache. A miss waits for a simulated database, then fills the cache."""

    def __init__(self, server: Server, strike: Callable[[Server], None]) -> None:
        self.server = server
        self._strike = strike
        self._cache: Client | None = server.connect()
        self._cache.set_many(dict.fromkeys(KEYS, VALUE))
        self._keys = _zipfian_keys()
        self._clock_ns = 0  # runs only during this application's buckets

    def run_bucket(self, end_ns: int, attacked: bool) -> Row:
        start_ns = self._clock_ns
        origin = time.perf_counter_ns() - start_ns
        if attacked:
            self._strike(self.server)
        hits: list[bool] = []
        while not hits or self._clock_ns < end_ns:
            hits.append(self._hit(next(self._keys)))
            self._clock_ns = time.perf_counter_ns() - origin
        return {
            "start_ns": start_ns,
            "wall_ns": self._clock_ns - start_ns,
            "attacked": int(attacked),
            "operations": len(hits),
            "hits": sum(hits),
        }

    def _hit(self, key: bytes) -> bool:
        try:
            self._cache = self._cache or self.server.connect()
            if (value := self._cache.get(key)) == VALUE:
                return True
            if value is not None:
                raise BenchError(f"wrong value for {key!r}")
            time.sleep(DATABASE_SECONDS)
            self._cache.set(key, VALUE)
        except ConnectionError:
            self.close()
            time.sleep(DATABASE_SECONDS)
        return False

    def close(self) -> None:
        if self._cache:
            self._cache.close()
        self._cache = None


def _measure(backends: Sequence[str], seconds: int, ballast: Load) -> list[Row]:
    """The applications take turns, so that the machine's drift does not separate their curves."""
    buckets = (ATTACKS + 1) * BUCKETS_PER_PERIOD
    flags = memory_flags(len(KEYS), len(VALUE))
    rows: list[Row] = []
    with ExitStack() as stack:
        applications = {}
        for contender in (LAB_STOCK, *(lab(product(backend)) for backend in backends)):
            server = stack.enter_context(contender.start(*flags, supervised=True))
            application = Application(server, _send_attack)
            applications[contender.name] = stack.enter_context(closing(application))
        flags = memory_flags(len(KEYS) + ballast.keys, len(VALUE))
        recovering = [variant(backend, "recovery") for backend in backends]
        for contender in recovering:
            server = stack.enter_context(contender.start(*flags))
            fill(server, ballast)
            application = Application(server, _send_fault)
            applications[contender.name] = stack.enter_context(closing(application))
        for bucket in range(buckets):
            end_ns = (bucket + 1) * seconds * 10**9 // buckets
            attacked = bucket > 0 and bucket % BUCKETS_PER_PERIOD == 0
            for name, application in applications.items():
                row = application.run_bucket(end_ns, attacked)
                items = len(KEYS) + ballast.keys * name.endswith("+recovery")
                rows.append({"contender": name, "items": items, **row})
        for contender in recovering:
            server = applications[contender.name].server
            require_items(contender.name, server, len(KEYS) + ballast.keys)
        for backend in backends:
            if (server := applications[backend].server).rollbacks() != ATTACKS:
                raise BenchError(f"{backend} did not roll back once per attack:\n{server.log}")
    return rows


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    seconds = profile.timeline_seconds
    measure = partial(_measure, backends, seconds, Load(keys=profile.pause_items))
    return rounds(1, (seconds + 0.5) * (1 + 2 * len(backends)), measure)
