"""Lets running servers take short turns on the same cores, so that all meet the same noise."""

import os
import random
import signal
import time
from collections.abc import Callable, Mapping

from mcsdrob.bench import BenchError
from mcsdrob.server import Server

Row = dict[str, str | int | float]

SETTLE_SECONDS = 0.001


def cpu_ns(pid: int) -> int:
    """User and system time of all threads. Exact only while none of them is running."""
    process_clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) gives on Linux
    return time.clock_gettime_ns(process_clock)


class Turns:
    """Servers are paused outside their turn, so background threads work on their own account."""

    def __init__(self, servers: Mapping[str, Server]) -> None:
        self._servers = servers

    def __enter__(self) -> "Turns":
        for server in self._servers.values():
            _pause(server)
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers.values():
            server.process.send_signal(signal.SIGCONT)

    def cycle(self, work: Callable[[str], Row]) -> list[Row]:
        """Gives each server one turn, in a random order, and adds its CPU time to the row."""
        before = self._clocks()
        rows = {}
        for name in random.sample(list(self._servers), len(self._servers)):
            server = self._servers[name]
            server.process.send_signal(signal.SIGCONT)
            try:
                rows[name] = work(name)
                _pause(server)
            except BenchError as error:
                raise BenchError(f"{name}: {error}\n{server.log}") from error
        after = self._clocks()
        return [
            {"contender": name, **row, "cpu_ns": after[name] - before[name]}
            for name, row in rows.items()
        ]

    def _clocks(self) -> dict[str, int]:
        time.sleep(SETTLE_SECONDS)  # A thread reports its stop just before it leaves the CPU.
        return {name: cpu_ns(server.pid) for name, server in self._servers.items()}


def _pause(server: Server) -> None:
    os.kill(server.pid, signal.SIGSTOP)
    event = os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    if event is None or event.si_code != os.CLD_STOPPED:
        raise BenchError(f"the server ended with status {server.wait()}")
