"""A well-behaved client that knows every byte it must receive."""

import random

from mcsdrob.campaign.dialects import Dialect, Request
from mcsdrob.client import Client

_SIZES = (0, 1, 30, 100, 100, 700, 1000, 1000, 3000, 40_000)
_KEYS = 12


class Bystander:
    """Alone uses its keys. Between begin() and finish(), a request or its reply is half-way."""

    def __init__(self, client: Client, dialect: Dialect, name: str, seed: int) -> None:
        self.requests = 0
        self._client = client
        self._dialect = dialect
        self._random = random.Random(f"{seed} {name}")
        self._keys = [b"model:%s:%d" % (name.encode(), index) for index in range(_KEYS)]
        self._counter = b"model:%s:count" % name.encode()
        self._cache = {self._counter: b"0"}
        self._rest = dialect.set(self._counter, b"0")
        self.finish()

    def begin(self) -> None:
        request = self._choose()
        size = len(request.data)
        cut = self._random.choice((size, self._random.randrange(size)))
        self._client.send(request.data[:cut])
        self._rest = request._replace(data=request.data[cut:])

    def finish(self) -> None:
        self._rest.run(self._client)
        self.requests += 1

    def check_every_key(self) -> None:
        self._dialect.get([*self._keys, self._counter], self._cache).run(self._client)

    def _choose(self) -> Request:
        key = self._random.choice(self._keys)
        kind = self._random.random()
        if kind < 0.3:
            self._cache[key] = self._random.randbytes(self._random.choice(_SIZES))
            return self._dialect.set(key, self._cache[key])
        if kind < 0.35:
            return self._dialect.delete(key, self._cache.pop(key, None) is not None)
        if kind < 0.45:
            count = int(self._cache[self._counter]) + 1
            self._cache[self._counter] = b"%d" % count
            return self._dialect.increment(self._counter, count)
        keys = self._random.sample(self._keys, self._random.randint(1, 4))
        return self._dialect.get(keys, self._cache)
