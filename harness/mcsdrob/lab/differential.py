"""Sends the same seeded commands to stock and to ours, and compares every reply."""

import argparse
import contextlib
import fcntl
import functools
import itertools
import os
import random
import select
import socket
import sys
import tempfile
import termios
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mcsdrob.client import TIMEOUT
from mcsdrob.lab.replies import comparable_binary, comparable_text
from mcsdrob.lab.streams import Generator, Session
from mcsdrob.server import Server

STOCK = "memcached-stock"
_ROUND = 10_000  # commands per pair of servers
_PAUSE = 0.0001  # seconds for the server to read one piece
_SESSION = 250  # commands per connection


class DifferenceError(Exception):
    """The two servers did not behave alike."""


@dataclass(frozen=True)
class Profile:
    flags: tuple[str, ...] = ()
    unix: bool = False
    item_size_max: int = 2**20
    background_lru: bool = False


PROFILES = (
    Profile(unix=True),
    Profile(background_lru=True),
    Profile(("-o", "slab_chunk_max=16", "-R", "3"), item_size_max=2**21),
    Profile(("-C", "-o", "track_sizes,hashpower=12"), unix=True),
)


def _pieces(data: bytes, cuts: random.Random) -> Iterator[bytes]:
    """From single bytes to thousands of pipelined commands."""
    start = 0
    while start < len(data):
        scale = cuts.choices((4, 60, 600, 20_000, 300_000), (30, 40, 27, 2, 1))[0]
        size = cuts.randint(1, scale)
        yield data[start : start + size]
        start += size


class _Exchange:
    """Writes and reads at once, as neither side's buffers hold a whole session."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._connection = connection
        self.received = bytearray()
        self.closed = False

    def _poll(self, timeout: float, *, to_write: bool = False) -> bool:
        watched = [self._connection]
        readable, writable, _ = select.select(watched, watched if to_write else [], [], timeout)
        if readable:
            part = b""
            with contextlib.suppress(ConnectionError):
                part = self._connection.recv(2**20)
            self.received += part
            self.closed = not part
        elif not writable and timeout == TIMEOUT:
            raise TimeoutError(f"no progress after {bytes(self.received[-200:])!r}")
        return bool(writable)

    def _unread(self) -> bool:
        return any(fcntl.ioctl(self._connection, termios.TIOCOUTQ, bytes(4)))

    def send(self, piece: bytes) -> None:
        while piece and not self.closed:
            if self._poll(TIMEOUT, to_write=True):
                with contextlib.suppress(ConnectionError):
                    piece = piece[self._connection.send(piece) :]
        # Keep pieces apart. A Unix socket shows when the server has read one; TCP does not.
        if self._connection.family != socket.AF_UNIX:
            self._poll(_PAUSE)
            return
        for _ in range(1000):
            if self.closed or not self._unread():
                break
            self._poll(_PAUSE)

    def receive_until(self, suffix: bytes | None) -> None:
        while not self.closed and not (suffix and self.received.endswith(suffix)):
            self._poll(TIMEOUT)


def _play(server: Server, session: Session, cuts: random.Random) -> list[bytes]:
    with server.connect() as client:
        exchange = _Exchange(client.socket)
        # The first byte chooses the protocol, and that of a damaged command could be anything.
        greeting = b"" if session.binary else b"mn\r\n"
        for piece in _pieces(greeting + b"".join(session.commands), cuts):
            exchange.send(piece)
        exchange.receive_until(session.last_reply)
        if exchange.closed:
            raise ConnectionError(f"closed early, after {bytes(exchange.received[-200:])!r}")
        for piece in _pieces(session.ending, cuts):
            exchange.send(piece)
        exchange.receive_until(None)
    return (comparable_binary if session.binary else comparable_text)(bytes(exchange.received))


def _compare(expected: list[bytes], actual: list[bytes]) -> None:
    for index, (theirs, ours) in enumerate(itertools.zip_longest(expected, actual)):
        if theirs != ours:
            before = [reply[:100] for reply in expected[max(0, index - 3) : index]]
            raise DifferenceError(
                f"reply {index}, after {before}\n  stock: {theirs!r:.300}\n  ours:  {ours!r:.300}"
            )


def _start(program: str, profile: Profile, socket_path: Path) -> Server:
    flags = ["-t", "1", "-m", "1024", "-I", str(profile.item_size_max), *profile.flags]
    if not profile.background_lru:
        flags += ["-o", "no_lru_maintainer"]
    return Server(program, *flags, unix=socket_path if profile.unix else None)


def run_round(program: str, seed: int, count: int) -> None:
    """Runs count commands on fresh servers. The seed also chooses the profile."""
    profile = PROFILES[seed % len(PROFILES)]
    generator = Generator(
        f"commands {seed}",
        item_size_max=profile.item_size_max,
        background_lru=profile.background_lru,
    )
    cuts = random.Random(f"cuts {seed}")
    with (
        tempfile.TemporaryDirectory() as folder,
        _start(STOCK, profile, Path(folder, "stock")) as stock,
        _start(program, profile, Path(folder, "ours")) as ours,
    ):
        for done in range(0, count, _SESSION):
            session = generator.session(min(_SESSION, count - done))
            try:
                _compare(_play(stock, session, cuts), _play(ours, session, cuts))
            except (DifferenceError, OSError) as error:
                raise DifferenceError(
                    f"seed {seed}, the session from command {done}: {error}\n"
                    f"alive: stock {stock.alive}, ours {ours.alive}; {ours.rollback_log()}"
                ) from error
        if program != STOCK and ours.rollbacks():
            raise DifferenceError(f"seed {seed}: rolled back: {ours.rollback_log()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first 10,000 commands")
    parser.add_argument("--program", default="memcached", help=f"{STOCK} tests the test")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if options.commands < 1 or options.jobs < 1:
        parser.error("--commands and --jobs must be at least 1")
    counts = [min(_ROUND, options.commands - done) for done in range(0, options.commands, _ROUND)]
    run = functools.partial(run_round, options.program)
    with ProcessPoolExecutor(options.jobs) as pool:
        try:
            for _ in pool.map(run, itertools.count(options.seed), counts):
                print(".", end="", flush=True)
        except DifferenceError as error:
            print(f"\ndifferential: {error}", file=sys.stderr)
            return 1
    print(f"\nNo difference from stock in {options.commands:,} commands.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
