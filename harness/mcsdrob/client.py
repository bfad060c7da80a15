"""A small client that hides nothing of Memcached's text, meta and binary protocols."""

import contextlib
import enum
import socket
import ssl
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

Address = tuple[str, int] | str
"""A TCP host and port, or the path of a Unix socket."""

TIMEOUT = 60.0  # Only a hang reaches it, also under emulation on a busy machine.
BINARY_HEADER = struct.Struct(">BBHBBHIIQ")
UDP_HEADER = struct.Struct(">4H")
_BATCH = 100


class ProtocolError(Exception):
    """The server answered, but not as the request requires."""


class Opcode(enum.IntEnum):
    GET = 0x00
    SET = 0x01
    ADD = 0x02
    REPLACE = 0x03
    DELETE = 0x04
    INCREMENT = 0x05
    DECREMENT = 0x06
    QUIT = 0x07
    FLUSH = 0x08
    GETQ = 0x09
    NOOP = 0x0A
    VERSION = 0x0B
    GETK = 0x0C
    GETKQ = 0x0D
    APPEND = 0x0E
    PREPEND = 0x0F
    STAT = 0x10
    SETQ = 0x11
    ADDQ = 0x12
    REPLACEQ = 0x13
    DELETEQ = 0x14
    INCREMENTQ = 0x15
    DECREMENTQ = 0x16
    QUITQ = 0x17
    FLUSHQ = 0x18
    APPENDQ = 0x19
    PREPENDQ = 0x1A
    TOUCH = 0x1C
    GAT = 0x1D
    GATQ = 0x1E
    SASL_LIST_MECHS = 0x20
    SASL_AUTH = 0x21
    SASL_STEP = 0x22
    GATK = 0x23
    GATKQ = 0x24


class BinaryReply(NamedTuple):
    opcode: int
    status: int
    opaque: int
    cas: int
    extras: bytes
    key: bytes
    value: bytes


def binary_request(
    opcode: int,
    key: bytes = b"",
    extras: bytes = b"",
    value: bytes = b"",
    *,
    opaque: int = 0,
    cas: int = 0,
) -> bytes:
    body = extras + key + value
    header = BINARY_HEADER.pack(0x80, opcode, len(key), len(extras), 0, 0, len(body), opaque, cas)
    return header + body


def set_request(key: bytes, value: bytes, *, flags: int = 0, ttl: int = 0) -> bytes:
    return b"set %s %d %d %d\r\n%s\r\n" % (key, flags, ttl, len(value), value)


def unverified_tls() -> ssl.SSLContext:
    """Test certificates name no loopback address."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Client:
    """One connection. A read raises ConnectionError if the server closes it first."""

    def __init__(
        self,
        address: Address,
        *,
        timeout: float = TIMEOUT,
        tls: ssl.SSLContext | None = None,
        source: str | None = None,
        receive_buffer: int | None = None,
    ) -> None:
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        self.socket = socket.socket(family)
        try:
            self.socket.settimeout(timeout)
            if family == socket.AF_INET:
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if receive_buffer:
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
            if source:
                self.socket.bind((source, 0))
            self.socket.connect(address)
            if tls:
                self.socket = tls.wrap_socket(self.socket)
        except OSError:
            self.socket.close()
            raise
        self._reader = self.socket.makefile("rb")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        self.socket.close()
        if isinstance(self.socket, ssl.SSLSocket):
            # Python 3.13 leaves a broken pipe in OpenSSL's queue of errors, where it fails the
            # thread's next read on any connection. A new session empties the queue.
            self.socket.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO())

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionError(f"closed after {len(data)} of {size} bytes")
        return data

    def read_line(self) -> bytes:
        """The next line, without its ending."""
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError(f"closed after {line[:80]!r}")
        return line.removesuffix(b"\n").removesuffix(b"\r")

    def read_until_closed(self) -> bytes:
        """All that the server still sends. A reset counts as a close."""
        parts = []
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            while part := self._reader.read1():
                parts.append(part)
        return b"".join(parts)

    def command(self, line: bytes) -> bytes:
        """Sends a text or meta command and returns the first line of its reply."""
        self.send(line + b"\r\n")
        return self.read_line()

    def set(self, key: bytes, value: bytes) -> None:
        self.set_many({key: value})

    def set_many(self, items: Mapping[bytes, bytes]) -> None:
        pairs = list(items.items())
        for start in range(0, len(pairs), _BATCH):
            batch = pairs[start : start + _BATCH]
            self.send(b"".join(set_request(key, value) for key, value in batch))
            for key, _ in batch:
                if (reply := self.read_line()) != b"STORED":
                    raise ProtocolError(f"set {key!r}: {reply!r}")

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        wanted = list(keys)
        found = {}
        for start in range(0, len(wanted), _BATCH):
            self.send(b"get %s\r\n" % b" ".join(wanted[start : start + _BATCH]))
            found.update(self.read_values())
        return found

    def read_values(self) -> dict[bytes, bytes]:
        """The reply to a text retrieval command."""
        values = {}
        while (line := self.read_line()) != b"END":
            if not line.startswith(b"VALUE "):
                raise ProtocolError(f"expected VALUE or END: {line[:80]!r}")
            _, key, _, size, *_ = line.split()
            values[key] = self.read(int(size))
            if self.read(2) != b"\r\n":
                raise ProtocolError(f"the value of {key!r} has no line ending")
        return values

    def stats(self, group: str = "") -> dict[str, str]:
        self.send(f"stats {group}".strip().encode() + b"\r\n")
        stats = {}
        while (line := self.read_line()) != b"END":
            if not line.startswith(b"STAT "):
                raise ProtocolError(f"stats {group}: {line[:80]!r}")
            name, _, value = line[5:].decode().partition(" ")
            stats[name] = value
        return stats

    def binary(
        self, opcode: int, key: bytes = b"", extras: bytes = b"", value: bytes = b""
    ) -> BinaryReply:
        self.send(binary_request(opcode, key, extras, value))
        return self.read_binary()

    def read_binary(self) -> BinaryReply:
        header = BINARY_HEADER.unpack(self.read(BINARY_HEADER.size))
        magic, opcode, key_size, extras_size, _, status, size, opaque, cas = header
        if magic != 0x81:
            raise ProtocolError(f"not a binary reply: magic {magic:#x}")
        body = self.read(size)
        key_end = extras_size + key_size
        extras, key, value = body[:extras_size], body[extras_size:key_end], body[key_end:]
        return BinaryReply(opcode, status, opaque, cas, extras, key, value)

    def binary_stats(self, group: str = "") -> dict[str, str]:
        self.send(binary_request(Opcode.STAT, group.encode()))
        stats = {}
        while (reply := self.read_binary()).key:
            stats[reply.key.decode()] = reply.value.decode()
        if reply.status:
            raise ProtocolError(f"stats {group}: {reply.value!r}")
        return stats


def udp_command(address: tuple[str, int], request: bytes, timeout: float = TIMEOUT) -> bytes:
    """Sends one datagram and returns the reply, put together from all of its datagrams."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(timeout)
        udp.connect(address)
        udp.send(UDP_HEADER.pack(1, 0, 1, 0) + request)
        parts: dict[int, bytes] = {}
        total = 1
        while len(parts) < total:
            datagram = udp.recv(65536)
            _, sequence, total, _ = UDP_HEADER.unpack_from(datagram)
            parts[sequence] = datagram[UDP_HEADER.size :]
    return b"".join(parts[sequence] for sequence in range(total))
