"""The few commands that the campaign's well-behaved clients need, in either protocol."""

import re
import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mcsdrob.campaign import require
from mcsdrob.client import Client, Opcode, binary_request, set_request

_NOT_FOUND = 1


class Request(NamedTuple):
    data: bytes
    check_reply: Callable[[Client], None]

    def run(self, client: Client) -> None:
        client.send(self.data)
        self.check_reply(client)


def _text(data: bytes, expected: bytes) -> Request:
    def check(client: Client) -> None:
        first_line = client.read_line() + b"\r\n"
        require(expected.startswith(first_line), f"{data[:60]!r} got {first_line[:80]!r}")
        rest = expected[len(first_line) :]
        require(client.read(len(rest)) == rest, f"{data[:60]!r} got wrong bytes")

    return Request(data, check)


def _binary(data: bytes, *expected: tuple[int, int, bytes, bytes]) -> Request:
    def check(client: Client) -> None:
        for wanted in expected:
            reply = client.read_binary()
            found = (reply.opcode, reply.status, reply.key, reply.value)
            require(found == wanted, f"{data[:60]!r} got {str(found)[:120]}")

    return Request(data, check)


class Text:
    def ping(self) -> Request:
        return _text(b"mn\r\n", b"MN\r\n")

    def set(self, key: bytes, value: bytes) -> Request:
        return _text(set_request(key, value), b"STORED\r\n")

    def delete(self, key: bytes, exists: bool) -> Request:
        return _text(b"delete %s\r\n" % key, b"DELETED\r\n" if exists else b"NOT_FOUND\r\n")

    def increment(self, key: bytes, result: int) -> Request:
        return _text(b"incr %s 1\r\n" % key, b"%d\r\n" % result)

    def get(self, keys: list[bytes], cache: Mapping[bytes, bytes]) -> Request:
        hits = (
            b"VALUE %s 0 %d\r\n%s\r\n" % (k, len(cache[k]), cache[k]) for k in keys if k in cache
        )
        return _text(b"get %s\r\n" % b" ".join(keys), b"".join(hits) + b"END\r\n")

    def swap(self, client: Client, key: bytes, value: bytes | None) -> bytes:
        """Sets or deletes the key. Returns what it was: value, flags, marks and rough lifetime."""
        change = b"delete %s\r\n" % key if value is None else set_request(key, value)
        client.send(b"mg %s v f t\r\n%s" % (key, change))
        line = client.read_line()
        old = client.read(int(line.split()[1]) + 2) if line.startswith(b"VA ") else b""
        require(client.read_line() in (b"STORED", b"DELETED", b"NOT_FOUND"), "no reset of the key")
        return re.sub(rb" t(\d+)", lambda ttl: b" t%d" % round(int(ttl[1]), -4), line) + b" " + old


class Binary:
    def ping(self) -> Request:
        return _binary(binary_request(Opcode.NOOP), (Opcode.NOOP, 0, b"", b""))

    def set(self, key: bytes, value: bytes) -> Request:
        return _binary(binary_request(Opcode.SET, key, bytes(8), value), (Opcode.SET, 0, b"", b""))

    def delete(self, key: bytes, exists: bool) -> Request:
        status, text = (0, b"") if exists else (_NOT_FOUND, b"Not found")
        return _binary(binary_request(Opcode.DELETE, key), (Opcode.DELETE, status, b"", text))

    def increment(self, key: bytes, result: int) -> Request:
        data = binary_request(Opcode.INCREMENT, key, struct.pack(">QQI", 1, 0, 0xFFFFFFFF))
        return _binary(data, (Opcode.INCREMENT, 0, b"", struct.pack(">Q", result)))

    def get(self, keys: list[bytes], cache: Mapping[bytes, bytes]) -> Request:
        data = b"".join(binary_request(Opcode.GETKQ, key) for key in keys) + self.ping().data
        hits = [(Opcode.GETKQ, 0, key, cache[key]) for key in keys if key in cache]
        return _binary(data, *hits, (Opcode.NOOP, 0, b"", b""))

    def swap(self, client: Client, key: bytes, value: bytes | None) -> bytes:
        old = client.binary(Opcode.GET, key)
        (self.delete(key, old.status == 0) if value is None else self.set(key, value)).run(client)
        return b"%d %s" % (old.status, old.value)


Dialect = Text | Binary
