"""Counts a worker's instructions per pipelined request, ours against stock's, under qemu-user.

QEMU logs each block of instructions as it translates it, and a line with the thread's number
whenever it runs one. The kernel's instructions are not counted.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from typing import BinaryIO

from mcsdrob.client import Client, set_request
from mcsdrob.server import Server

_KEYS = [b"key:%08d" % n for n in range(160)]
_DEPTH = 16
_MOST = 1.10
_FUNCTIONS = 60
_PASSES = 5  # of which the median counts, since the LRU's thread changes what a read must do
_LAST_STEPS = 0.3  # seconds, for the worker to go back to sleep after its reply
# The share of requests that are reads.
_MIXES = {"get": 100, "95% get": 95, "50% get": 50, "set": 0}
_RUN = re.compile(rb"Trace (\d+): \w+ \[\w+/(\w+)/\S+ ?(\S*)")


class _Trace:
    """Reads QEMU's log as it grows."""

    def __init__(self, log: BinaryIO) -> None:
        self._log = log
        self._sizes: Counter[int] = Counter()
        self._block: int | None = None  # whose instructions the log is listing

    def worker(self) -> Counter[str]:
        """Its instructions since the last call, by function."""
        runs: Counter[bytes] = Counter()
        for line in self._log:
            if not line.endswith(b"\n"):  # Another thread is still writing it.
                self._log.seek(-len(line), os.SEEK_CUR)
                break
            if line.startswith(b"0x"):
                if self._block is None:
                    self._block = int(line.partition(b":")[0], 16)
                    self._sizes[self._block] = 0
                self._sizes[self._block] += 1
            else:
                self._block = None
                runs[line] += 1
        threads: dict[bytes, Counter[str]] = defaultdict(Counter)
        for line, times in runs.items():
            if run := _RUN.match(line):
                function = run[3].decode() or "(shared libraries)"
                threads[run[1]][function] += times * self._sizes[int(run[2], 16)]
        return max(threads.values(), key=lambda functions: functions["worker_libevent"])


def _send_all(client: Client, percent_reads: int, value: bytes) -> None:
    for start in range(0, len(_KEYS), _DEPTH):
        requests, replies = b"", b""
        for at, key in enumerate(_KEYS[start : start + _DEPTH], start):
            if at * percent_reads % 100 < percent_reads:
                requests += b"get %s\r\n" % key
                replies += b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
            else:
                requests += set_request(key, value)
                replies += b"STORED\r\n"
        client.send(requests)
        if client.read(len(replies)) != replies:
            raise RuntimeError("the server gave a wrong reply")


def count(program: str, value: bytes) -> dict[str, Counter[str]]:
    with tempfile.NamedTemporaryFile() as file, open(file.name, "rb") as log:
        trace = _Trace(log)
        env = {"QEMU_LOG": "in_asm,exec,nochain", "QEMU_LOG_FILENAME": file.name}
        with Server(program, "-t", "1", env=env) as server, server.connect() as client:
            for percent_reads in 0, 100, 100:
                _send_all(client, percent_reads, value)
            trace.worker()
            found = {}
            for name, percent_reads in _MIXES.items():
                passes = []
                for _ in range(_PASSES):
                    _send_all(client, percent_reads, value)
                    time.sleep(_LAST_STEPS)
                    passes.append(trace.worker())
                found[name] = sorted(passes, key=Counter.total)[_PASSES // 2]
            return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", choices=_MIXES, action="append", help="break a mix down")
    parser.add_argument("--value-size", type=int, default=100, metavar="BYTES")
    options = parser.parse_args()
    value = b"v" * options.value_size
    stock, ours = (count(name, value) for name in ("memcached-stock", "memcached"))
    print(f"{'':8} {'stock':>6} {'ours':>6} {'ratio':>6}")
    for name in _MIXES:
        theirs, mine = stock[name].total() / len(_KEYS), ours[name].total() / len(_KEYS)
        verdict = "" if mine <= _MOST * theirs else f"  above {_MOST:.2f}"
        print(f"{name:8} {theirs:6.0f} {mine:6.0f} {mine / theirs:6.3f}{verdict}")
    for name in options.functions or ():
        print(f"\n{name}")
        for function, _ in (stock[name] | ours[name]).most_common(_FUNCTIONS):
            theirs, mine = stock[name][function] / len(_KEYS), ours[name][function] / len(_KEYS)
            print(f"{'':8} {theirs:6.0f} {mine:6.0f}  {function}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
