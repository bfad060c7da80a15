"""Searches and damages the memory of a server that the test started."""

import array
import itertools
import mmap
import os
import re
from pathlib import Path

from elftools.elf.elffile import ELFFile

PRESENT = 1 << 63


def _resident_ranges(pid):
    """Domains reserve far more than they touch, so only resident pages are read."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for start, end, rss in re.findall(r"(?ms)^(\w+)-(\w+) rw.*?^Rss: +(\d+)", smaps):
            if rss == "0":
                continue
            page, last = int(start, 16) // mmap.PAGESIZE, int(end, 16) // mmap.PAGESIZE
            entries = array.array("Q", os.pread(pagemap.fileno(), 8 * (last - page), 8 * page))
            for present, run in itertools.groupby(entries, lambda entry: entry & PRESENT):
                pages = len(list(run))
                if present:
                    yield page * mmap.PAGESIZE, pages * mmap.PAGESIZE
                page += pages


def places_of(pid, *needles):
    pattern = re.compile(b"|".join(map(re.escape, needles)))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        pieces = ((os.pread(memory.fileno(), size, at), at) for at, size in _resident_ranges(pid))
        return [
            at + match.start()
            for piece, at in pieces
            if any(needle in piece for needle in needles)
            for match in pattern.finditer(piece)
        ]


def holds(pid, needle):
    return bool(places_of(pid, needle))


def overwrite(server, variable, content):
    with server.program.open("rb") as file:
        [symbol] = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(variable)
    maps = Path(f"/proc/{server.pid}/maps").read_text()
    start = re.search(rf"(?m)^(\w+)-.* {re.escape(str(server.program.resolve()))}$", maps)[1]
    with open(f"/proc/{server.pid}/mem", "r+b") as memory:
        os.pwrite(memory.fileno(), content, int(start, 16) + symbol["st_value"])
