"""The clients: writers that the model follows, and one that keeps the cache's machinery busy."""

import contextlib
import random
from collections.abc import Callable

from mcsdrob.campaign import require
from mcsdrob.client import Client
from mcsdrob.recovery.model import COUNTER, Cache
from mcsdrob.recovery.writes import Chooser, Shape, Write
from mcsdrob.server import Server, wait_for

# The slab classes hold 96, 192, 384, 768 bytes and so on. The filler and the evictable keys have
# class 3 to themselves, and it is always full. The others' classes always have room, so that any
# of their items that goes missing was lost.
SERVER_FLAGS = ("-m", "20", "-f", "2", "-o", "slab_chunk_max=16,slab_automove=0,hashpower=12")
_FILLER_CLASS, _LARGEST_CLASS = 3, 8
_ROOMY_CLASSES = (1, 2, 4, _LARGEST_CLASS)
_PAGES = 3  # in each of those, or one more

_SHAPES = {
    b":small:": (Shape(range(90)), 40),
    COUNTER: (Shape(range(0), is_counter=True), 30),
    b":medium:": (Shape(range(400, 600)), 16),
    b":chunked:": (Shape(range(400, 600), chunks=2), 4),
}
_EVICTABLE = Shape(range(150, 250))
_BURST = 3000
_BURSTS = [
    b"".join(b"set f%d:%d 0 0 200 noreply\r\n%200d\r\n" % (block, i, i) for i in range(_BURST))
    for block in range(12)
]


class Line:
    """A connection that sends a batch, and is opened again if the server closed it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._client = server.connect()
        self._unsent = b""

    def close(self) -> None:
        self._client.close()

    def reopen(self) -> None:
        self.close()
        self._client = self._server.connect()

    def send(self, data: bytes, hold_back: int = 0) -> None:
        self._unsent = data[len(data) - hold_back :]
        with contextlib.suppress(ConnectionError):
            self._client.send(data[: len(data) - hold_back])

    def send_rest(self) -> None:
        self.send(self._unsent)

    def receive(self, replies: list[bytes]) -> int:
        """How many of the replies came before any close."""
        expected, received = b"".join(replies), b""
        with contextlib.suppress(ConnectionError):
            while received != expected and (part := self._client.socket.recv(1 << 18)):
                received += part
                if not expected.startswith(received):
                    received += self._client.read_until_closed() if _is_farewell(part) else b""
                    break
        count = at = 0
        while count < len(replies) and received.startswith(replies[count], at):
            at += len(replies[count])
            count += 1
        if count < len(replies):
            rest = received[at:]
            is_cut = replies[count].startswith(rest) or _is_farewell(rest)
            require(is_cut, f"expected {replies[count][:60]!r}, received {rest[:80]!r}")
        return count


def _is_farewell(data: bytes) -> bool:
    return b"request rolled back" in data


class Writer:
    """Alone writes its keys, each at most once in a batch."""

    def __init__(
        self, line: Line, shapes: dict[bytes, Shape], kind: Callable[[Chooser], Write], share: float
    ) -> None:
        self.line, self.shapes, self._kind = line, shapes, kind
        self._count = round(len(shapes) * share)

    def choose(self, choices: random.Random, cache: Cache) -> list[Write]:
        keys = choices.sample(list(self.shapes), self._count)
        return [self._kind(Chooser(choices, key, self.shapes[key], cache[key])) for key in keys]


def steady_writer(server: Server, name: bytes, kind: Callable[[Chooser], Write]) -> Writer:
    shapes = {
        b"model:%s%s%d" % (name, label, index): shape
        for label, (shape, count) in _SHAPES.items()
        for index in range(count)
    }
    return Writer(Line(server), shapes, kind, share=0.7)


def evictable_writer(server: Server) -> Writer:
    """It writes seldom, so that its items grow old."""
    shapes = {b"model:evictable:%d" % index: _EVICTABLE for index in range(60)}
    return Writer(Line(server), shapes, Chooser.set, share=0.02)


def dormant_writer(server: Server) -> Writer:
    """Likewise, in a class with room. A flush unlinks young items, and leaves old ones in place."""
    shapes = {b"model:dormant:%d" % index: Shape(range(90)) for index in range(40)}
    return Writer(Line(server), shapes, Chooser.set, share=0.05)


def _move(source: int, target: int) -> bytes:
    return b"slabs reassign %d %d\r\n" % (source, target)


def wait_for_mover(client: Client) -> None:
    wait_for(lambda: client.stats()["slab_reassign_running"] == "0", "the slab mover")


def _pages(client: Client, slab_class: int) -> int:
    return int(client.stats("slabs").get(f"{slab_class}:total_pages", 0))


def share_out_pages(client: Client) -> None:
    keys = [b"spare:%d" % index for index in range(64 * _PAGES * len(_ROOMY_CLASSES))]
    client.set_many(dict.fromkeys(keys, bytes(16_000)))
    client.send(b"".join(b"delete %s noreply\r\n" % key for key in keys))
    for target in _ROOMY_CLASSES[:-1]:
        for wanted in range(1, _PAGES + 1):
            wait_for(lambda: client.command(_move(_LARGEST_CLASS, target)[:-2]) == b"OK", "a move")  # noqa: B023
            wait_for(lambda: _pages(client, target) == wanted, "a moved page")  # noqa: B023
    require(_pages(client, _LARGEST_CLASS) == _PAGES, "the slab classes are not as planned")


def page_move(choices: random.Random, client: Client) -> bytes:
    """To or from a roomy class, whose items the mover must then rescue."""
    roomy = choices.choice(_ROOMY_CLASSES)
    has_spare = _pages(client, roomy) > _PAGES
    return _move(roomy, _FILLER_CLASS) if has_spare else _move(_FILLER_CLASS, roomy)


def filler(choices: random.Random) -> bytes:
    """Enough of these evict, and make the hash table grow."""
    return choices.choice(_BURSTS) + b"mn\r\n"


def outgrow_hash_table(client: Client) -> None:
    """Upstream looks once a second, and on a fast machine few images live that long."""
    for burst in _BURSTS[:3]:
        require(client.command(burst + b"mn") == b"MN", "the filler got a wrong reply")
