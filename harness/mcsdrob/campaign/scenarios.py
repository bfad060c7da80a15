"""The conversations that faults interrupt. Each changes at most one item, KEY, and at most once."""

import base64
import enum
import struct
from dataclasses import dataclass

from mcsdrob.campaign.rig import CHUNKED, SASL_LOGIN, SECRET, TEXT_LOGIN, USER
from mcsdrob.client import Opcode, binary_request, set_request

KEY = b"key"


class Login(enum.Enum):
    BEFORE = enum.auto()
    DURING = enum.auto()
    NEVER = enum.auto()


@dataclass(frozen=True)
class Scenario:
    name: str
    parts: tuple[bytes, ...]  # each arrives in an event of its own
    reply: bytes  # found in the answer, unless there is a fault
    initial: bytes | None = b"10"  # KEY's value
    login: Login = Login.BEFORE
    needs_idle_threads: bool = False
    half_way: bytes | None = None  # a third state in which a rollback may leave KEY


def _text(request: bytes, reply: bytes, initial: bytes | None = b"10") -> Scenario:
    name = request.split(b"\r\n")[0][:32].decode().strip()
    return Scenario(name, (request + b"\r\n",), reply, initial)


def _background(request: bytes) -> Scenario:
    return Scenario(request.decode(), (request + b"\r\n",), b"OK\r\n", needs_idle_threads=True)


def _split(name: str, request: bytes, reply: bytes, *cuts: int) -> Scenario:
    edges = (0, *cuts, len(request))
    return Scenario(
        name, tuple(request[a:b] for a, b in zip(edges, edges[1:], strict=False)), reply
    )


def _status(opcode: Opcode, status: int = 0, *, extras: int = 0) -> bytes:
    return struct.pack(">BBHBBH", 0x81, opcode, 0, extras, 0, status)


def _binary(
    opcode: Opcode, extras: bytes = b"", value: bytes = b"", initial: bytes | None = b"10"
) -> Scenario:
    name = f"binary {opcode.name}" + (" of a new key" if initial is None else "")
    reply = _status(opcode, extras=4 if opcode in (Opcode.GET, Opcode.GAT, Opcode.TOUCH) else 0)
    return Scenario(name, (binary_request(opcode, KEY, extras, value),), reply, initial)


def _stranger(name: str, request: bytes, reply: bytes) -> Scenario:
    return Scenario(name, (request,), reply, login=Login.NEVER)


_DAY = struct.pack(">I", 86400)
_DELTA = struct.pack(">QQ", 5, 7) + _DAY
_NOOP = binary_request(Opcode.NOOP)
_BINARY_MULTI_GET = (
    b"".join(
        binary_request(Opcode.GETKQ, key) for key in (b"medium", b"none", b"chunked", b"small")
    )
    + _NOOP
)

_GET = _text(b"get small", SECRET)
_SET = _text(b"set key 3 86400 5\r\nhello", b"STORED")
_MULTI_GET = _text(b"gets medium none chunked small", SECRET)
_CHUNKED_SET = _split("chunked set", set_request(KEY, CHUNKED), b"STORED", 10_000, 30_000)
_DISCARDING_GET = _text(b"get chunked medium " + b"x" * 251, b"CLIENT_ERROR")
_BINARY_GETS = Scenario("binary multi-get", (_BINARY_MULTI_GET,), SECRET)

_TEXT = [
    _GET,
    _SET,
    _text(b"get none", b"END"),
    _text(b"gat 86400 key", b"VALUE"),
    _text(b"add key 0 0 1\r\nx", b"STORED", None),
    _text(b"replace key 0 0 1\r\nx", b"STORED"),
    _text(b"append key 0 0 1\r\nx", b"STORED"),
    _text(b"prepend key 0 0 1 noreply\r\nx\r\nmn", b"MN"),
    _text(b"cas key 0 0 1 1\r\nx", b"EXISTS"),
    _text(b"incr key 95", b"105"),
    _text(b"decr key 3", b"7"),
    _text(b"touch key 86400", b"TOUCHED"),
    _text(b"delete key", b"DELETED"),
    _text(b"set key 0 0 1\r\nxyz", b"bad data chunk"),
    _text(b"nonsense", b"ERROR"),
    _text(b"set key 1 0 3\r\nnew\r\nget key small", SECRET),
    _text(b"get none\r\nget key\r\ngets small", SECRET),
    _split("split set", set_request(KEY, b"a value in parts"), b"STORED", 6, 20),
    _split("swallowed value", b"ms key 5 Tx\r\nhello\r\nmn\r\n", b"MN", 15),
]

_META = [
    _text(b"mg key s v f t c k h l Oopaque", b"VA 2"),
    _text(b"mg key T86400 v", b"VA 2"),
    _text(b"mg key N86400 v t", b" W", None),
    _text(b"mg %s b k v" % base64.b64encode(b"small"), SECRET),
    _text(b"ms key 2 T86400 F5 c k Oopaque\r\nhi", b"HD"),
    _text(b"ms key 2 MA N86400 s\r\nhi", b"HD", None),
    _split("split ms", b"ms key 5 k Oopaque E77\r\nhello\r\n", b"HD", 26),
    _text(b"md key k", b"HD"),
    _text(b"md key I T86400", b"HD"),
    _text(b"md key x", b"HD"),
    _text(b"ma key N86400 J7 v t", b"VA 1", None),
    _text(b"ma key MD D3 v c E99", b"VA 1"),
    Scenario("ma key T86400", (b"ma key T86400\r\n",), b"HD", half_way=b"VA 2 f0 t-1 11\r\n"),
    _text(b"me key", b"ME key"),
]

_BINARY = [
    _binary(Opcode.GET),
    _binary(Opcode.GAT, _DAY),
    _binary(Opcode.SET, bytes(4) + _DAY, b"hello"),
    _binary(Opcode.ADD, bytes(8), b"hello", None),
    _binary(Opcode.APPEND, b"", b"x"),
    _binary(Opcode.INCREMENT, _DELTA),
    _binary(Opcode.DECREMENT, _DELTA, initial=None),
    _binary(Opcode.TOUCH, _DAY),
    _binary(Opcode.DELETE),
    _split("binary split SETQ", binary_request(Opcode.SETQ, KEY, bytes(8), b"hello") + _NOOP,
           _status(Opcode.NOOP), 10, 37),
    Scenario("binary QUIT", (binary_request(Opcode.QUIT),), _status(Opcode.QUIT)),
]  # fmt: skip

_CHUNKS = [
    _CHUNKED_SET,
    _text(b"get chunked", CHUNKED),
    _text(b"append key 0 0 3\r\nend", b"STORED", CHUNKED),
    _split("binary chunked SET", binary_request(Opcode.SET, KEY, bytes(8), CHUNKED),
           _status(Opcode.SET), 20_000),
]  # fmt: skip

_MULTI_GETS = [
    _MULTI_GET,
    _DISCARDING_GET,
    _BINARY_GETS,
    # Longer than two read buffers.
    _split("long multi-get", b"get small%s medium\r\n" % (b" " * 40_000), SECRET, 3000, 36_000),
    # More commands than one event may handle.
    _text(b"mg small\r\n" + b"mn\r\n" * 21 + b"get small", SECRET),
]

_STATS = [
    _text(b"stats", b"STAT pid"),
    *(_text(b"stats " + part, b"END") for part in (b"items", b"slabs", b"settings", b"conns")),
    *(_text(b"stats " + part, b"END") for part in (b"sizes", b"sdrob", b"cachedump 1 5")),
    _text(b"stats reset", b"RESET"),
    _text(b"stats detail on\r\nget a:b\r\nstats detail dump\r\nstats detail off", b"PREFIX a"),
    Scenario("binary STAT", (binary_request(Opcode.STAT),), b"pid"),
    Scenario("binary STAT detail", (binary_request(Opcode.STAT, b"detail dump"),), b"detailed"),
]

# The flushes are for a later week, so the model's items stay.
_ADMIN = [
    _text(b"version", b"VERSION"),
    _text(b"verbosity 0", b"OK"),
    _text(b"flush_all 1000000", b"OK"),
    _text(b"cache_memlimit 1024", b"OK"),
    _text(b"slabs reassign 30 31", b"\r\n"),
    _text(b"slabs automove window 20", b"OK"),
    _text(b"lru tune 20 40 0.2 2.0", b"OK"),
    _text(b"lru_crawler sleep 100", b"OK"),
    _text(b"lru_crawler enable", b"ERROR failed to start"),
    _text(b"refresh_certs", b"TLS not enabled"),
    _text(b"shutdown", b"not enabled"),
    Scenario("binary FLUSH", (binary_request(Opcode.FLUSH, b"", struct.pack(">I", 10**6)),),
             _status(Opcode.FLUSH)),
    _background(b"lru_crawler crawl 1"),
]  # fmt: skip

_HAND_OFFS = [
    _background(b"watch mutations deletions"),
    _background(b"lru_crawler metadump 1"),
    _background(b"lru_crawler mgdump hash"),
]

_EXTSTORE = [
    _text(b"get medium", CHUNKED[:2000]),
    _text(b"mg chunked v s", CHUNKED),
    _MULTI_GET,
    _DISCARDING_GET,
    _BINARY_GETS,
    # The reads go to extstore's thread while the connection waits for the rest of the value.
    _split("set behind reads", b"get medium chunked\r\nset key 0 0 5\r\nhello\r\n", b"STORED", 37),
    _text(b"extstore item_size 512\r\nstats extstore", b"END"),
]

_AUTH_FILE = [
    Scenario("login", (TEXT_LOGIN[:20], TEXT_LOGIN[20:] + b"get small\r\n"), SECRET,
             login=Login.DURING),
    Scenario("wrong password", (set_request(b"auth", USER + b" no"), b"get small\r\n"), b"failure",
             login=Login.NEVER),
    _stranger("no password", b"get small\r\n" + TEXT_LOGIN.split(b"\n")[0] + b"\n", b"unauth"),
    _SET,
]  # fmt: skip

_GET_SMALL = binary_request(Opcode.GET, b"small")
_SASL = [
    Scenario("login", (SASL_LOGIN + _GET_SMALL,), SECRET, login=Login.DURING),
    _stranger("mechanisms", binary_request(Opcode.SASL_LIST_MECHS), b"PLAIN"),
    _stranger("wrong password",
              binary_request(Opcode.SASL_AUTH, b"PLAIN", value=b"\0%s\0no" % USER) + _GET_SMALL,
              b"Auth failure"),
    _stranger("two steps",
              binary_request(Opcode.SASL_AUTH, b"CRAM-MD5")
              + binary_request(Opcode.SASL_STEP, b"CRAM-MD5", value=USER + b" " + b"0" * 32),
              b"Auth failure"),
    _stranger("no password", _GET_SMALL, b"Auth failure"),
    _binary(Opcode.SET, bytes(8), b"hello"),
]  # fmt: skip

# Each family's profile, and its scenarios.
FAMILIES: dict[str, tuple[str, list[Scenario]]] = {
    "text": ("plain", _TEXT),
    "meta": ("plain", _META),
    "binary": ("plain", _BINARY),
    "chunks": ("plain", _CHUNKS),
    "multi-get": ("plain", _MULTI_GETS),
    "stats": ("plain", _STATS),
    "admin": ("plain", _ADMIN),
    "hand-off": ("plain", _HAND_OFFS),
    "udp": ("udp", [_GET, _SET, _text(b"get medium small", SECRET), _binary(Opcode.GET)]),
    "authfile": ("authfile", _AUTH_FILE),
    "sasl": ("sasl", _SASL),
    "tls": ("tls", [_GET, _CHUNKED_SET, _text(b"refresh_certs", b"OK")]),
    "extstore": ("extstore", _EXTSTORE),
}
