"""Reading log lines and captures."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

CAPTURE_FORMAT = 1
EVENTS = ("sdrob_rollback", "sdrob_recovery")
_LONGEST_OBJECT = 16384
_OBJECT_START = re.compile(r'\{\s*"')


class TriageError(Exception):
    """The message says what is wrong with the input or the binary."""


@dataclass(frozen=True)
class Fault:
    event: str
    cause: str
    reason: str
    subject: str  # a rollback's command, or a recovery's thread
    origin: str  # of a recovery: "client", "server" or "signal"
    version: str
    build_id: str
    library: str
    offsets: tuple[int, ...]  # innermost first


@dataclass(frozen=True)
class Capture:
    data: bytes
    datagram: bool
    item_size_max: int
    lacks: str


def printable(text: object) -> str:
    """A file may come from anyone, and must not steer the terminal."""
    return str(text).encode("unicode_escape").decode()


def _fault(line: dict[str, Any]) -> Fault:
    if "build_id" not in line:
        raise TriageError("the line has no build id: it is from version 1.0, so use addr2line")
    offsets = (int(text, 16) for text in (line["pc"], *line["backtrace"]))
    return Fault(
        event=line["event"].removeprefix("sdrob_"),
        cause=printable(line["cause"]),
        reason=printable(line.get("reason", "")),
        subject=printable(line.get("command") or line.get("thread") or "unknown"),
        origin=printable(line.get("origin", "")),
        version=printable(line["version"]),
        build_id=printable(line["build_id"]),
        library=printable(line["library"]),
        offsets=tuple(offset for offset in offsets if offset > 0),
    )


def _capture(header: dict[str, Any], data: bytes) -> Capture:
    if header["capture_format"] != CAPTURE_FORMAT:
        raise TriageError(f"capture format {header['capture_format']!r} needs a newer sdrob-triage")
    if len(data) != header["size"]:
        raise TriageError(f"the capture should hold {header['size']:d} bytes, not {len(data)}")
    return Capture(
        data=data,
        datagram=header["transport"] == "datagram",
        item_size_max=int(header["item_size_max"]),
        lacks=header["lacks"],
    )


def _lines(text: str) -> Iterator[dict[str, Any]]:
    """Our JSON objects, whatever a logging system has put around them, quotes included."""
    decoder = json.JSONDecoder()
    for start in _OBJECT_START.finditer(text):
        try:
            found, _ = decoder.raw_decode(text[start.start() : start.start() + _LONGEST_OBJECT])
        except (ValueError, RecursionError):
            continue  # a log may end, or be rotated, within a line
        if found.get("event") in EVENTS:
            yield found
        for value in found.values():
            if isinstance(value, str) and '"event"' in value:
                yield from _lines(value)


def read(content: bytes) -> tuple[Counter[Fault], Capture | None]:
    """Each distinct fault with how often it occurs, and the input if this is a capture."""
    first, _, rest = content.partition(b"\n")
    is_capture = b'"capture_format"' in first
    lines = list(_lines((first if is_capture else content).decode(errors="replace")))
    if not lines:
        raise TriageError("found no whole sdrob_rollback or sdrob_recovery line")
    try:
        return Counter(map(_fault, lines)), _capture(lines[0], rest) if is_capture else None
    except (KeyError, TypeError, ValueError) as error:
        raise TriageError(f"a field is missing or damaged: {printable(error)}") from error
