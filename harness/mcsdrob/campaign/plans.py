"""Arms faults through the file that memcached-inject maps: see memcached/tests/inject/plan.h."""

import contextlib
import ctypes
import enum
import json
import mmap
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PORTS = 65536


class Points(enum.IntFlag):
    GATES = 1
    STORES = 2


class Strike(NamedTuple):
    """Make `fault` at the connection's point number `at`. At 0, points are only counted."""

    fault: str
    at: int = 1
    points: Points = Points.GATES
    target: str = ""
    seed: int = 0


class Plan(ctypes.Structure):
    _fields_ = (
        ("fault", ctypes.c_char * 24),
        ("target", ctypes.c_char * 24),
        ("seed", ctypes.c_uint64),
        ("points", ctypes.c_uint32),
        ("strike_at", ctypes.c_uint32),
        ("anonymous", ctypes.c_uint32),
        ("passed", ctypes.c_uint32),
        ("events", ctypes.c_uint32),
        ("fired", ctypes.c_uint32),
        ("vetoed", ctypes.c_uint32),
        ("breached", ctypes.c_uint32),
        ("target_changed", ctypes.c_uint32),
        ("rolled_back", ctypes.c_uint32),
    )


class _File(ctypes.Structure):
    _fields_ = (
        ("audit", ctypes.c_char * 1024),
        ("stream", Plan * _PORTS),
        ("datagram", Plan * _PORTS),
    )


class Plans:
    def __init__(self, path: Path) -> None:
        with path.open("w+b") as file:
            file.truncate(ctypes.sizeof(_File))
            self._file = _File.from_buffer(mmap.mmap(file.fileno(), 0))

    @contextlib.contextmanager
    def armed(
        self, client: socket.socket, strike: Strike, *, anonymous: bool = False
    ) -> Iterator[Plan]:
        """The plan's results stay readable after the block, until the port is armed again."""
        table = self._file.datagram if client.type == socket.SOCK_DGRAM else self._file.stream
        port = client.getsockname()[1]
        fields = (strike.target.encode(), strike.seed, strike.points, strike.at, anonymous)
        table[port] = Plan(b"", *fields)
        plan: Plan = table[port]
        plan.fault = strike.fault.encode()
        try:
            yield plan
        finally:
            plan.fault = b""

    @property
    def audit(self) -> dict[str, int]:
        counts: dict[str, int] = json.loads(self._file.audit)
        return counts
