"""The server from outside: its threads, its log as it comes, and what outlasts an image."""

import contextlib
import json
import mmap
import os
import select
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcsdrob.campaign import require
from mcsdrob.client import TIMEOUT
from mcsdrob.server import wait_for

SLABS, HANDOVER = "sdrob-slabs", "sdrob-handover"


class Log:
    """The reading end of the server's stderr."""

    def __init__(self, descriptor: int) -> None:
        self.lines: list[str] = []
        self._descriptor = descriptor
        self._unread = b""

    def next_event(self, timeout: float = TIMEOUT) -> dict[str, Any] | None:
        """The next rollback or recovery. None if there is none in time, or the server has ended."""
        while True:
            while b"\n" in self._unread:
                line, self._unread = self._unread.split(b"\n", 1)
                self.lines = [*self.lines[-5:], line.decode(errors="replace")]
                if b'"event":"sdrob_recovery"' in line or b'"event":"sdrob_rollback"' in line:
                    event: dict[str, Any] = json.loads(line)
                    return event
            if not select.select([self._descriptor], [], [], timeout)[0]:
                return None
            if not (more := os.read(self._descriptor, 1 << 16)):
                return None
            self._unread += more


def status_of(path: Path) -> dict[str, str]:
    lines = (path / "status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


@contextlib.contextmanager
def stopped(pid: int) -> Iterator[None]:
    def all_stopped() -> bool:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return all(status_of(task)["State"].startswith("T") for task in tasks)

    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(all_stopped, "the server to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def _memfd(pid: int, name: str) -> Path:
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found += [link] if str(link.readlink()).startswith(f"/memfd:{name} ") else []
    require(len(found) == 1, f"the server has {len(found)} descriptors of {name}")
    return found[0]


@contextlib.contextmanager
def written_parts(pid: int, name: str) -> Iterator[tuple[mmap.mmap, list[range]]]:
    """A memfd of the server's, mapped, and the parts of it that are not holes."""
    with _memfd(pid, name).open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        parts, end = [], 0
        with contextlib.suppress(OSError):  # There is no more data.
            while True:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
                end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
                parts.append(range(start, end))
        yield memory, parts


def footprint(pid: int) -> dict[str, int]:
    """All that could grow from one image to the next. Sizes are in KiB."""
    process = Path(f"/proc/{pid}")
    return {
        "descriptors": len(list((process / "fd").iterdir())),
        "threads": len(list((process / "task").iterdir())),
        "children": len((process / f"task/{pid}/children").read_text().split()),
        "variables": (process / "environ").read_bytes().count(b"\0"),
        "private memory": int(status_of(process)["RssAnon"].split()[0]),
        "slab memory": _memfd(pid, SLABS).stat().st_blocks // 2,
        "hand-over memory": _memfd(pid, HANDOVER).stat().st_blocks // 2,
    }
