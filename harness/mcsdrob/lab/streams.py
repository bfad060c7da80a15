"""Seeded streams of commands whose replies depend on neither the clock nor packet boundaries.

Upstream's replies would depend on them in these cases, which the streams therefore avoid:
- Items that expire during a run. Every lifetime is over already or longer than a day.
- Arithmetic on an item that an unsent reply still references, which is then copied and not
  changed in place. A command that flushes the replies comes first.
- A get with too long a key, which drops the replies not yet written. Likewise.
- A close, which drops them too. Only a session's ending closes.
- A refused line whose value is then read as a command. Such values are short.
"""

import base64
import random
import struct
from collections.abc import Callable
from dataclasses import dataclass

from mcsdrob.client import BINARY_HEADER, Opcode, binary_request

_KEYS = [b"k%d" % n for n in range(24)] + [b"ns:a", b"ns:b", b"\xff\x01\x7f", b"K" * 250]
_COUNTERS = [b"n%d" % n for n in range(4)]
_TTLS = (0, 0, 0, 0, 100_500, 200_500, -1, 3_000_000)  # The last is a date in 1970.
_NUMBERS = (0, 1, 9, 10, 100, 12345, 2**32, 2**63, 2**64 - 1)
_CLIENT_FLAGS = (0, 0, 1, 65535, 2**32 - 1)
_BAD_TOKENS = (
    *(b"-1", b"0", b"+0", b"2147483647", b"-2147483649", b"4294967296", b"18446744073709551616"),
    *(b"4294967295", b"nan", b"inf", b"-0.5", b"1e400"),
    *(b"x", b"-", b"\t", b"\0", b"\xff", b"%s%n", b"noreply", b"", b"L" * 251, b"9" * 300),
)
_ADMIN = (
    *(b"version", b"verbosity 0", b"verbosity 1", b"verbosity 2 noreply", b"refresh_certs"),
    *(b"stats", b"stats settings", b"stats reset", b"stats sizes", b"stats extstore"),
    *(b"stats detail on", b"stats detail off", b"stats detail dump", b"stats nonsense"),
    *(b"stats cachedump 64 1", b"stats cachedump", b"stats proxy", b"shutdown graceful"),
    *(b"slabs reassign 1 1", b"slabs reassign 99 1", b"slabs automove 0", b"slabs automove 3"),
    *(b"slabs automove ratio 0.5", b"slabs automove freeratio 0.02", b"slabs automove window 2"),
    *(b"slabs automove window 30", b"cache_memlimit 2048", b"cache_memlimit 1"),
    *(b"lru tune 10 25 0.1 2.0", b"lru tune 50 50 1 1", b"lru mode segmented", b"lru temp_ttl -1"),
    *(b"lru_crawler sleep 100", b"lru_crawler tocrawl 5", b"lru_crawler sleep 1000001"),
    *(b"extstore item_size 512", b"extstore max_frag 0.5", b"extstore free_memchunks 1 1"),
)
_META_FLAGS = {
    b"mg": "bcCfhklOqstuvvNRTEP",
    b"ms": "bcCEFIkOqsTMN",
    b"md": "bCEFIkOqTx",
    b"ma": "bCENJDTMOqtcvk",
}


@dataclass(frozen=True)
class Session:
    """One connection's traffic. Its ending is sent once every earlier reply has arrived."""

    binary: bool
    commands: list[bytes]
    last_reply: bytes  # how the reply to the last command ends
    ending: bytes  # makes the server close the connection


class Generator:
    """With background_lru, leaves out arithmetic and flushes, which race that thread."""

    def __init__(self, seed: str, *, item_size_max: int, background_lru: bool) -> None:
        self._random = random.Random(seed)
        self._item_size_max = item_size_max
        self._noise = self._random.randbytes(2 * item_size_max)
        text: list[tuple[Callable[[], bytes], float]] = [
            (self._store, 20),
            (self._large_store, 0.2),
            (self._retrieve, 20),
            (self._long_get, 0.1),
            (self._delete_or_touch, 6),
            (lambda: self._meta(b"mg"), 15),
            (lambda: self._meta(b"ms"), 12),
            (lambda: self._meta(b"md"), 4),
            (lambda: self._line(b"me", self._key()), 1),
            (lambda: self._line(*self._random.choice(_ADMIN).split()), 2),
            (self._junk, 2),
        ]
        binary: list[tuple[Callable[[], bytes], float]] = [
            (self._binary_store, 30),
            (self._binary_retrieve, 40),
            (self._binary_other, 3),
        ]
        if not background_lru:
            text += [(self._arithmetic, 6), (lambda: b"mn\r\n" + self._meta(b"ma"), 6)]
            text += [(self._flush, 0.05)]
            binary += [(self._binary_arithmetic, 10), (self._binary_flush, 0.05)]
        self._makers = {False: text, True: binary}

    def session(self, count: int) -> Session:
        binary = self._chance(0.3)
        makers, weights = zip(*self._makers[binary], strict=True)
        commands = [make() for make in self._random.choices(makers, weights, k=count)]
        if binary:
            commands.append(binary_request(Opcode.NOOP, opaque=0xFFFFFFFF))
            last_reply = BINARY_HEADER.pack(0x81, Opcode.NOOP, 0, 0, 0, 0, 0, 0xFFFFFFFF, 0)
            return Session(binary, commands, last_reply, self._binary_ending())
        commands.append(b"verbosity 0\r\nmg the-end k\r\n")
        ending = self._random.choice((b"quit\r\n", b"GET / HTTP/1.1\r\n", b"x" * 4096))
        return Session(binary, commands, b"EN kthe-end\r\n", ending)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _key(self) -> bytes:
        return self._random.choice(_COUNTERS if self._chance(0.15) else _KEYS)

    def _pick(self, numbers: tuple[int, ...]) -> bytes:
        return b"%d" % self._random.choice(numbers)

    def _cas(self) -> int:
        """Small, so that it often equals one that a meta command's E flag has set."""
        return self._random.randrange(4)

    def _short_value(self, key: bytes) -> bytes:
        if key in _COUNTERS:
            return self._pick(_NUMBERS)
        return self._random.randbytes(self._random.randrange(100)).hex().encode()

    def _large_value(self) -> bytes:
        """Sizes cluster at the read buffer's size, the chunk size and the item size limit."""
        edge = self._random.choice((1024, 16384, 16384, 100_000, 2**19, self._item_size_max))
        start = self._random.randrange(1000)
        return self._noise[start : start + edge + self._random.randrange(-150, 50)]

    # Text and meta commands

    def _line(self, *words: bytes) -> bytes:
        """One line in eight is damaged. No word moves, or a length could become a lifetime."""
        tokens = list(words)
        if self._chance(1 / 8):
            position = self._random.randrange(len(tokens))
            damage = self._random.randrange(4)
            if damage == 0:
                del tokens[position + 1 :]
            elif damage == 1:
                tokens += self._random.choices(_BAD_TOKENS, k=self._random.randrange(1, 3))
            elif damage == 2:
                tokens[position] += b"  "
            else:
                flag = tokens[position][:1] if tokens[position][:1].isupper() else b""
                tokens[position] = flag + (self._random.choice(_BAD_TOKENS) or b"?")
        return b" ".join(tokens) + (b"\n" if self._chance(0.03) else b"\r\n")

    def _data(self, value: bytes) -> bytes:
        if self._chance(0.03):
            return self._random.choice((value + b"!\r\n", value + b"\n\r", value + b"\n")) + b"\r\n"
        return value + b"\r\n"

    def _noreply(self) -> list[bytes]:
        return [b"noreply"] if self._chance(0.15) else []

    def _store(self) -> bytes:
        verb = self._random.choice(b"set set set add replace append prepend cas".split())
        key = self._key()
        value = self._short_value(key)
        words = [verb, key, self._pick(_CLIENT_FLAGS), self._pick(_TTLS), b"%d" % len(value)]
        if verb == b"cas":
            words.append(b"%d" % self._cas())
        return self._line(*words, *self._noreply()) + self._data(value)

    def _large_store(self) -> bytes:
        forms = [b"set %s 7 0 %d", b"append %s 0 0 %d", b"prepend %s 0 0 %d", b"add %s 0 0 %d"]
        forms += [b"ms %s %d c s", b"ms %s %d MA N0 s"]
        value = self._large_value()
        line = self._random.choice(forms) % (self._random.choice(_KEYS[:4]), len(value))
        return line + b"\r\n" + value + (b"!!" if self._chance(0.05) else b"\r\n")

    def _retrieve(self) -> bytes:
        verb = self._random.choice((b"get", b"get", b"gets", b"gat", b"gats"))
        ttl = [self._pick(_TTLS)] if verb.startswith(b"gat") else []
        keys = [self._key() for _ in range(self._random.choice((1, 1, 1, 2, 4)))]
        line = self._line(verb, *ttl, *keys)
        return b"mn\r\n" + line if max(map(len, line.split(b" "))) > 250 else line

    def _long_get(self) -> bytes:
        """Longer than a read buffer, and with more replies than one write takes."""
        count = self._random.randrange(100, 3000)
        keys = self._random.choices([*_KEYS[4:24], b"missing-" * 8], k=count)
        return b"get %s\r\n" % b" ".join(keys)

    def _delete_or_touch(self) -> bytes:
        if self._chance(0.5):
            return self._line(b"delete", self._key(), *self._noreply())
        return self._line(b"touch", self._key(), self._pick(_TTLS), *self._noreply())

    def _arithmetic(self) -> bytes:
        key = self._random.choice(_COUNTERS) if self._chance(0.8) else self._key()
        verb = self._random.choice((b"incr", b"decr"))
        return b"mn\r\n" + self._line(verb, key, self._pick(_NUMBERS), *self._noreply())

    def _flush(self) -> bytes:
        """A delayed flush revives items by their age, so an immediate one follows."""
        return self._line(b"flush_all", self._pick(_TTLS), *self._noreply()) + b"flush_all\r\n"

    def _junk(self) -> bytes:
        return self._random.randbytes(self._random.randrange(40)).replace(b"\n", b" ") + b"\r\n"

    def _meta_flag(self, letter: str) -> bytes:
        argument = b""
        if letter in "NT":
            argument = self._pick(_TTLS)
        elif letter == "R":
            argument = self._pick((30, 150_000))
        elif letter in "CE":
            argument = b"%d" % self._cas()
        elif letter in "FJD":
            argument = self._pick(_NUMBERS)
        elif letter == "M":
            argument = bytes([self._random.choice(b"EAPRSID+-?")])
        elif letter in "OP":
            argument = b"o" * self._random.choice((1, 8, 31, 32))
        return letter.encode() + argument

    def _meta(self, verb: bytes) -> bytes:
        letters = self._random.sample(_META_FLAGS[verb], self._random.randrange(7))
        key = self._random.choice(_COUNTERS) if verb == b"ma" else self._key()
        value = self._short_value(key)
        if "b" in letters and self._chance(0.9):
            key = base64.b64encode(key + (b" \0\t" if self._chance(0.3) else b""))
        flags = [self._meta_flag(letter) for letter in letters]
        if verb == b"ms":
            return self._line(verb, key, b"%d" % len(value), *flags) + self._data(value)
        return self._line(verb, key, *flags)

    # Binary commands

    def _packet(
        self, opcode: Opcode, key: bytes = b"", extras: bytes = b"", value: bytes = b""
    ) -> bytes:
        cas = self._cas() if self._chance(0.2) else 0
        opaque = self._random.getrandbits(31)
        return binary_request(opcode, key, extras, value, opaque=opaque, cas=cas)

    def _opcode(self, names: str) -> Opcode:
        return Opcode[self._random.choice(names.split())]

    def _binary_ttl(self) -> int:
        return self._random.choice([ttl for ttl in _TTLS if ttl >= 0])

    def _binary_store(self) -> bytes:
        key = self._key()
        value = self._short_value(key)
        if self._chance(0.01):
            key, value = self._random.choice(_KEYS[:4]), self._large_value()
        if self._chance(0.25):
            return self._packet(self._opcode("APPEND APPENDQ PREPEND PREPENDQ"), key, b"", value)
        extras = struct.pack(">II", self._random.choice(_CLIENT_FLAGS), self._binary_ttl())
        opcode = self._opcode("SET SET SETQ ADD ADDQ REPLACE REPLACEQ")
        return self._packet(opcode, key, extras, value)

    def _binary_retrieve(self) -> bytes:
        if self._chance(0.3):
            extras = struct.pack(">I", self._binary_ttl())
            return self._packet(self._opcode("TOUCH GAT GATQ GATK GATKQ"), self._key(), extras)
        return self._packet(self._opcode("GET GET GETQ GETK GETKQ DELETE DELETEQ"), self._key())

    def _binary_arithmetic(self) -> bytes:
        key = self._random.choice(_COUNTERS) if self._chance(0.8) else self._key()
        ttl = 0xFFFFFFFF if self._chance(0.2) else self._binary_ttl()  # All ones: do not create.
        extras = struct.pack(">QQI", *self._random.choices(_NUMBERS, k=2), ttl)
        opcode = self._opcode("INCREMENT INCREMENTQ DECREMENT DECREMENTQ")
        return self._packet(Opcode.NOOP) + self._packet(opcode, key, extras)

    def _binary_flush(self) -> bytes:
        return self._packet(self._opcode("FLUSH FLUSHQ"), extras=bytes(4 * self._chance(0.5)))

    def _binary_other(self) -> bytes:
        if self._chance(0.3):
            groups = (b"", b"settings", b"reset", b"detail on", b"detail dump", b"detail", b"what")
            return self._packet(Opcode.STAT, self._random.choice(groups))
        if self._chance(0.5):
            return self._packet(self._opcode("NOOP VERSION SASL_LIST_MECHS"))
        unknown = self._random.randrange(0x25, 0x100)
        return binary_request(unknown, value=self._short_value(b""))

    def _binary_ending(self) -> bytes:
        """Every kind of packet that the binary protocol answers by closing."""
        key = self._key()
        return self._random.choice(
            (
                self._packet(self._opcode("QUIT QUITQ")),
                self._packet(self._opcode("SET ADD INCREMENT TOUCH"), key, bytes(3)),
                self._packet(self._opcode("GET DELETE APPEND NOOP"), key, bytes(255)),
                self._packet(Opcode.GET, b"L" * 251),
                self._packet(self._opcode("GET DELETE VERSION FLUSH"), key, b"", b"surplus"),
                BINARY_HEADER.pack(0x80, Opcode.APPEND, len(key), 0, 0, 0, 0, 0, 0) + key,
                BINARY_HEADER.pack(0x80, Opcode.ADDQ, 1, 8, 0, 0, 2**32 - 24, 0, 0) + bytes(9),
                b"\x81" + bytes(23),
            )
        )
