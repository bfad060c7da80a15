"""Resident memory when idle, after loading and through a recovery, with four workers."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mcsdrob.bench.contenders import Contender, line_up, require_clean_run
from mcsdrob.bench.native import (
    HASH_LOAD_LIMIT,
    Load,
    generator,
    hash_table_is_final,
    memory_flags,
    require_items,
)
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.server import Server, wait_for

WORKERS = 4  # as in the paper
BLOCKS_PER_KIB = 2


def _items_at_last_doubling(items: int) -> int:
    buckets = 1
    while HASH_LOAD_LIMIT * 2 * buckets < items:
        buckets *= 2
    return int(HASH_LOAD_LIMIT * buckets) + 1


def _unmapped_kib(server: Server) -> int:
    """Shared memory that the server keeps alive, and that RSS misses until a page is touched."""
    sizes = {}
    for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # a connection that has just closed
            if str(descriptor.readlink()).startswith("/memfd:"):
                status = descriptor.stat()
                sizes[status.st_ino] = status.st_blocks // BLOCKS_PER_KIB
    return max(0, sum(sizes.values()) - server.memory_kib("RssShmem"))


def peak_kib(server: Server) -> int:
    """Since the process's image began: a recovery starts the kernel's count again."""
    return server.memory_kib("VmHWM") + _unmapped_kib(server)


def _peaks(contender: Contender, load: Load, recovers: bool) -> Iterator[tuple[str, int]]:
    with contender.start(*memory_flags(load.keys, load.value_size), workers=WORKERS) as server:
        with generator(server, load) as client:
            # The table doubles on a timer. Whether its old half still exists when the last item
            # arrives would be chance, and moves the peak by as much as the target allows.
            pause = _items_at_last_doubling(load.keys)
            client.ask("load", 0, pause)
            wait_for(lambda: hash_table_is_final(server), "the hash table to finish growing")
            client.ask("load", pause, load.keys)
        require_items(contender.name, server, load.keys)
        require_clean_run(contender.name, server)
        yield contender.name, (loaded := peak_kib(server))
        if recovers:
            server.recover()
            require_items(contender.name, server, load.keys)
            yield f"{contender.name}+recovery", max(loaded, peak_kib(server))


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    contenders = line_up(backends)
    load = Load(keys=profile.memory_items)

    def measure() -> list[Row]:
        return [
            {"workers": WORKERS, "items": load.keys, "contender": name, "peak_kib": peak}
            for each in random.sample(contenders, len(contenders))
            for name, peak in _peaks(each, load, recovers=each.name in backends)
        ]

    return rounds(profile.memory_rounds, len(contenders) * (0.2 + load.keys * 5e-6), measure)


def plan_idle(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    def idle(contender: Contender) -> Row:
        with contender.start(workers=WORKERS) as server:
            server.stats()
            return {"contender": contender.name, "peak_kib": peak_kib(server)}

    return rounds(2 * profile.memory_rounds, 0.2, lambda: list(map(idle, line_up(backends))))
