"""The pause of a recovery, beside stock's load of a clean restart file."""

import shutil
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.attack import wait_until_serving
from mcsdrob.bench.contenders import STOCK, Contender, product
from mcsdrob.bench.cores import ALLOWED
from mcsdrob.bench.native import Load, fill, memory_flags, require_items
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import NotMeasurable, Unit, require_memory, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.client import Client
from mcsdrob.server import Server, free_port

WORKERS = 4
CYCLES = 2
GROWTH = 10
SMALL_VALUE = 16
SPARE_CONNECTIONS = 8
DELIVERY_SECONDS = 0.002
MEMORY_FOLDER = Path("/dev/shm")


def _start(contender: Contender, load: Load, *flags: str, port: int | None = None) -> Server:
    """On every core: the client does nothing but wait."""
    flags += tuple(memory_flags(load.keys, load.value_size))
    return contender.start(*flags, workers=WORKERS, cpus=tuple(ALLOWED), port=port)


def _recoveries(client: Client) -> int:
    return int(client.stats("sdrob")["sdrob_recoveries"])


def _time_recovery(server: Server) -> int:
    """Nanoseconds from the signal to the new image's reply on a connection that was open before."""
    with ExitStack() as stack:
        clients = [stack.enter_context(server.connect()) for _ in range(SPARE_CONNECTIONS)]
        before = max(map(_recoveries, clients))
        start = time.perf_counter_ns()
        server.process.send_signal(signal.SIGSEGV)
        for client in clients:
            time.sleep(DELIVERY_SECONDS)
            # A request that the old image had begun is lost with its connection.
            with suppress(ConnectionError):
                if _recoveries(client) > before:
                    elapsed = time.perf_counter_ns() - start
                    server.await_recovery()
                    return elapsed
    raise BenchError(f"no open connection was answered after a recovery:\n{server.log}")


def _pauses(contender: Contender, load: Load) -> Iterator[int]:
    with _start(contender, load) as server:
        fill(server, load)
        for _ in range(CYCLES):
            yield _time_recovery(server)
            require_items(contender.name, server, load.keys)


def _first_reply(port: int) -> int:
    wait_until_serving(port)
    return time.perf_counter_ns()


def _restarts(load: Load) -> Iterator[int]:
    """Nanoseconds from starting stock on a restart file in memory to its first reply."""
    size = int(memory_flags(load.keys, load.value_size)[1]) * 2**20
    if shutil.disk_usage(MEMORY_FOLDER).free < size:
        raise NotMeasurable(f"stock's restart file needs {size // 2**20} MiB in {MEMORY_FOLDER}")
    with tempfile.TemporaryDirectory(dir=MEMORY_FOLDER) as folder, ThreadPoolExecutor(1) as pool:
        flags = ("-e", f"{folder}/items")
        with _start(STOCK, load, *flags) as server:
            fill(server, load)
            server.stop(signal.SIGUSR1)
        for _ in range(CYCLES):
            time.sleep(1)  # Stock takes no file that was saved within the same second.
            port = free_port()
            reply = pool.submit(_first_reply, port)
            start = time.perf_counter_ns()
            with _start(STOCK, load, *flags, port=port) as server:
                yield reply.result() - start
                require_items("stock", server, load.keys)
                server.stop(signal.SIGUSR1)


def _rows(name: str, condition: str, load: Load, latencies: Iterator[int]) -> list[Row]:
    labels: Row = {"condition": condition, "items": load.keys, "value_size": load.value_size}
    return [
        {**labels, "cycle": cycle, "contender": name, "latency_ns": latency}
        for cycle, latency in enumerate(latencies, 1)
    ]


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    items = profile.pause_items
    loads = {
        "base": Load(keys=items),
        "small": Load(keys=items, value_size=SMALL_VALUE, uniform=True),
        "many": Load(keys=GROWTH * items, value_size=SMALL_VALUE, uniform=True),
    }

    def measure() -> list[Row]:
        require_memory(2 * items * Load.value_size)
        rows = _rows("stock", "base", loads["base"], _restarts(loads["base"]))
        for backend in backends:
            for condition, load in loads.items():
                rows += _rows(backend, condition, load, _pauses(product(backend), load))
        return rows

    return rounds(profile.pause_rounds, 3 + items * (6 + 24 * len(backends)) * 1e-6, measure)
