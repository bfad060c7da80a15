"""Counts a worker's instructions per pipelined request, ours against stock's, under qemu-user.

QEMU logs each block of instructions as it translates it, and a line with the thread's number
whenever it runs one. The kernel's instructions are not counted.
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from typing import BinaryIO

from mcsdrob.client import Client, set_request
from mcsdrob.server import Server

_KEYS = [b"key:%08d" % n for n in range(160)]
_VALUE = b"v" * 100
_DEPTH = 16
_BALLAST, _BALLAST_SIZE = 20, 400_000
_MOST = 1.10
_FUNCTIONS = 60
_LAST_STEPS = 0.3  # seconds, for the worker to go back to sleep after its reply
# The share of requests that are reads.
_MIXES = {"get": 100, "95% get": 95, "50% get": 50, "set": 0}
_RUN = re.compile(rb"Trace (\d+): \w+ \[\w+/(\w+)/\S+ ?(\S*)")


class _Trace:
    """Reads QEMU's log as it grows."""

    def __init__(self, log: BinaryIO) -> None:
        self._log = log
        self._sizes: Counter[int] = Counter()

    def busiest_thread(self) -> Counter[str]:
        """Its instructions since the last call, by function."""
        runs: Counter[bytes] = Counter()
        block = None
        for line in self._log:
            if line.startswith(b"0x"):
                if block is None:
                    block = int(line.partition(b":")[0], 16)
                    self._sizes[block] = 0
                self._sizes[block] += 1
            else:
                block = None
                runs[line] += 1
        threads: dict[bytes, Counter[str]] = defaultdict(Counter)
        for line, times in runs.items():
            if run := _RUN.match(line):
                function = run[3].decode() or "(shared libraries)"
                threads[run[1]][function] += times * self._sizes[int(run[2], 16)]
        return max(threads.values(), key=Counter.total)


def _send_all(client: Client, percent_reads: int) -> None:
    for start in range(0, len(_KEYS), _DEPTH):
        requests, replies = b"", b""
        for at, key in enumerate(_KEYS[start : start + _DEPTH], start):
            if at * percent_reads % 100 < percent_reads:
                requests += b"get %s\r\n" % key
                replies += b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(_VALUE), _VALUE)
            else:
                requests += set_request(key, _VALUE)
                replies += b"STORED\r\n"
        client.send(requests)
        if client.read(len(replies)) != replies:
            raise RuntimeError("the server gave a wrong reply")


def count(program: str, ballast: int) -> dict[str, Counter[str]]:
    with tempfile.NamedTemporaryFile() as file, open(file.name, "rb") as log:
        trace = _Trace(log)
        env = {"QEMU_LOG": "in_asm,exec,nochain", "QEMU_LOG_FILENAME": file.name}
        flags = "-t", "1", "-o", "hashpower=12,no_lru_maintainer,no_lru_crawler"
        with Server(program, *flags, env=env) as server, server.connect() as client:
            for number in range(ballast):
                client.set(b"ballast:%d" % number, bytes(_BALLAST_SIZE))
            for percent_reads in 0, 100, 100:
                _send_all(client, percent_reads)
            trace.busiest_thread()
            found = {}
            for name, percent_reads in _MIXES.items():
                _send_all(client, percent_reads)
                time.sleep(_LAST_STEPS)
                found[name] = trace.busiest_thread()
            return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", choices=_MIXES, action="append", help="break a mix down")
    parser.add_argument("--large", action="store_true", help="in a cache that prefetching is for")
    options = parser.parse_args()
    ballast = _BALLAST if options.large else 0
    stock, ours = count("memcached-stock", ballast), count("memcached", ballast)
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
