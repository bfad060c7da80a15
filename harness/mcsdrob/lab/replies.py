"""Blanks out of a stream of replies what may differ between two correct servers."""

import re

from mcsdrob.client import BINARY_HEADER, Opcode

# Statistics that depend on the clock, the process, packet boundaries or background threads.
# Every other one, the command and hit counters included, must be equal.
_UNSTABLE = re.compile(
    rb"pid|uptime|time|rusage_\w+|tcpport|domain_socket|oldest|\w*_connections|connection_\w+"
    rb"|bytes|bytes_read|bytes_written|curr_items|conn_yields|response_obj_\w+|read_buf_\w+"
    rb"|get_expired|get_flushed|\w*reclaim\w*|expired_unfetched|lru_crawler_(running|starts)"
    rb"|lru_maintainer_juggles|crawler_\w+|lrutail_reflocked|moves_\w+|slab_global_page_pool"
)
_STAT = re.compile(rb"STAT (\S+) [^\r]*")
_META_LINE = re.compile(rb"(?:(?<=\n)|^)(?:HD|VA|EN|NS|EX|NF|ME) [^\n]*")
_LAST_ACCESS = re.compile(rb" (l|la=)\d+")
_LIFETIME = re.compile(rb" (t|exp=)(\d+)")


def _rounded_lifetime(match: re.Match[bytes]) -> bytes:
    """The streams' lifetimes end in 500, so the thousands stay the same for 500 seconds."""
    seconds = int(match[2])
    return b" %s%s" % (match[1], b"far" if seconds > 10**6 else b"%dk" % (seconds // 1000))


def _meta_line(match: re.Match[bytes]) -> bytes:
    return _LIFETIME.sub(_rounded_lifetime, _LAST_ACCESS.sub(rb" \1*", match[0]))


def _stat(match: re.Match[bytes]) -> bytes:
    return b"STAT %s *" % match[1] if _UNSTABLE.fullmatch(match[1]) else match[0]


def comparable_text(replies: bytes) -> list[bytes]:
    return _META_LINE.sub(_meta_line, _STAT.sub(_stat, replies)).split(b"\n")


def comparable_binary(replies: bytes) -> list[bytes]:
    packets = []
    start = 0
    while start + BINARY_HEADER.size <= len(replies):
        _, opcode, key_size, _, _, _, body_size, _, _ = BINARY_HEADER.unpack_from(replies, start)
        body = start + BINARY_HEADER.size
        key = replies[body : body + key_size]
        unstable = opcode == Opcode.STAT and _UNSTABLE.fullmatch(key)
        packets.append(key if unstable else replies[start : body + body_size])
        start = body + body_size
    return [*packets, replies[start:]]
