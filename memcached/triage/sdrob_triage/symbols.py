"""From offsets in the server to functions and to upstream's line numbers."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .evidence import TriageError

# The build puts upstream's version there, and the headers of a diff from upstream's tree to ours.
LINES_SECTION = ".sdrob_lines"

_OURS = re.compile(r"(?:^|.*/)((?:memcached/(?:root|domain|include)|sdrob/src)/.+)")
_UPSTREAMS = re.compile(r"(?:^|.*/)(?:lab-)?src/(.+)")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Hunk(NamedTuple):
    """The numbers of the first line after it, upstream's and ours, and how many lines are ours."""

    upstream_end: int
    end: int
    added: int


def _binutils(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    except FileNotFoundError as error:
        raise TriageError(f"{command[0]} is missing: install binutils") from error


def build_id(binary: Path) -> str:
    """Empty for a file that has none."""
    found = re.search(r"Build ID: (\w+)", _binutils("readelf", "--notes", "--", binary))
    return found[1] if found else ""


def _hunk(header: re.Match[str]) -> Hunk:
    old, removed, new, added = (int(number or 1) for number in header.groups())
    # A side with no lines names the line before the place.
    return Hunk(old + max(removed, 1), new + max(added, 1), added)


class Symbols:
    def __init__(self, binary: Path) -> None:
        self._binary = binary
        self._hunks: dict[str, list[Hunk]] = {}
        dump = _binutils("readelf", f"--string-dump={LINES_SECTION}", "--", binary)
        version = re.search(r"upstream ([\w.-]+)", dump)
        if not version:
            raise TriageError(f"{binary} has lost its section {LINES_SECTION}")
        self.upstream_version = version[1]
        for part in dump.split("+++ ")[1:]:
            self._hunks[part.split()[0]] = [_hunk(header) for header in _HUNK.finditer(part)]

    def upstream_line(self, file: str, line: int) -> str:
        shift = 0
        for hunk in self._hunks.get(file, []):
            if line < hunk.end - hunk.added:
                break
            if line < hunk.end:
                return f"{file}:{hunk.upstream_end - 1} (in a patch, near that line)"
            shift = hunk.upstream_end - hunk.end
        return f"{file}:{line + shift}"

    def _place(self, location: str) -> str:
        path, _, line = location.split(" (discriminator")[0].rpartition(":")
        if not line.isdecimal() or line == "0":
            return "(no line: the binary's debug symbols are not installed, or do not say)"
        if ours := _OURS.fullmatch(path):
            return f"{ours[1]}:{line} (SDRoB)"
        if upstreams := _UPSTREAMS.fullmatch(path):
            return self.upstream_line(upstreams[1], int(line))
        return f"{path}:{line}"

    def frames(self, offsets: Iterable[int]) -> Iterator[tuple[str, str]]:
        """Function and place, innermost first. An offset in inlined code gives several."""
        if addresses := [hex(offset) for offset in offsets]:
            command = ("addr2line", "--functions", "--inlines", f"--exe={self._binary}")
            lines = _binutils(*command, *addresses).splitlines()
            yield from zip(lines[::2], map(self._place, lines[1::2]), strict=True)
