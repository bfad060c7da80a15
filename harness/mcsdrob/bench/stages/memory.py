"""Peak resident memory after loading, with four workers as in the paper."""

import random
from collections.abc import Sequence

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import Contender, line_up, require_clean_run
from mcsdrob.bench.native import Load, generator, memory_flags
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.server import Server, wait_for

WORKERS = 4
HASH_LOAD_LIMIT = 1.5  # items per bucket, above which Memcached doubles its table


def _items_at_last_doubling(items: int) -> int:
    buckets = 1
    while HASH_LOAD_LIMIT * 2 * buckets < items:
        buckets *= 2
    return int(HASH_LOAD_LIMIT * buckets) + 1


def _hash_table_is_final(server: Server) -> bool:
    stats = server.stats()
    buckets: int = 2 ** int(stats["hash_power_level"])
    fits = int(stats["curr_items"]) <= HASH_LOAD_LIMIT * buckets
    return fits and stats["hash_is_expanding"] == "0"


def _peak(contender: Contender, load: Load) -> Row:
    flags = memory_flags(load.keys, load.value_size)
    with contender.start(*flags, workers=WORKERS) as server, generator(server, load) as client:
        # The table doubles on a timer. Whether its old half still exists when the last item
        # arrives would be chance, and moves the peak by as much as the target allows.
        pause = _items_at_last_doubling(load.keys)
        client.ask("load", 0, pause)
        wait_for(lambda: _hash_table_is_final(server), "the hash table to finish growing")
        client.ask("load", pause, load.keys)
        if (items := int(server.stats()["curr_items"])) != load.keys:
            raise BenchError(f"{contender.name} holds {items} of {load.keys} items")
        require_clean_run(contender.name, server)
        peak = server.memory_kib("VmHWM")
    return {"workers": WORKERS, "items": items, "contender": contender.name, "peak_kib": peak}


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    contenders = line_up(backends)
    load = Load(keys=profile.memory_items)

    def measure() -> list[Row]:
        return [_peak(each, load) for each in random.sample(contenders, len(contenders))]

    return rounds(profile.memory_rounds, len(contenders) * (0.2 + load.keys * 5e-6), measure)
