"""A cache's worth of items, and ways to look into the memory that outlasts a recovery."""

import contextlib
import mmap
import random
from pathlib import Path

from mcsdrob.server import wait_for

_random = random.Random(1)
ITEMS = {b"key%d" % i: _random.randbytes(_random.choice([9, 100, 3000])) for i in range(300)}
ITEMS |= {b"empty": b"", b"chunked": _random.randbytes(900_000)}

UNLIMITED = ("-o", "sdrob_max_recoveries=0")


def filled(server):
    client = server.connect()
    client.set_many(ITEMS)
    return client


def assert_whole(client):
    assert client.get_many(ITEMS) == ITEMS


def counter(server, name):
    return int(server.stats("sdrob")[f"sdrob_{name}"])


def memfd(pid, name):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if str(link.readlink()).startswith(f"/memfd:{name}"):
                return link
    raise LookupError(name)


@contextlib.contextmanager
def mapped(path, size=0, offset=0):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), size, offset=offset) as memory:
        yield memory


def next_second(client):
    now = client.stats()["time"]
    wait_for(lambda: client.stats()["time"] != now, "the server's clock to tick")
