"""Sending a capture to a scratch server, which this starts on loopback and ends again."""

import contextlib
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .evidence import Capture, TriageError, printable

HOST = "127.0.0.1"
START_SECONDS = 60
ANSWER_SECONDS = 15
# A bad value can take this long to reach a background thread.
WATCH_SECONDS = 5

# Neighbours in several slab classes, for an overflow to damage.
NEIGHBOURS = {b"t%d" % n: b"x" * (1 << n // 8) for n in range(96)}

Server = subprocess.Popen[bytes]


@contextlib.contextmanager
def _scratch(command: list[str]) -> Iterator[tuple[Server, dict[str, int]]]:
    """The server, and the ports that it chose itself: so nothing is ever sent to another."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        ports = Path(folder, "ports")
        if os.geteuid() == 0:  # the input is hostile, and this server is not protected
            shutil.chown(folder, "nobody")
            command = [*command, "-u", "nobody"]
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        environment = {"MEMCACHED_PORT_FILENAME": str(ports)}
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, cwd=folder
        ) as server:
            try:
                deadline = time.monotonic() + START_SECONDS
                while not ports.exists():
                    if server.poll() is not None or time.monotonic() > deadline:
                        log.seek(0)
                        said = printable(log.read().decode(errors="replace").strip())
                        raise TriageError(f"{command[0]} did not start: {said}")
                    time.sleep(0.02)
                listed = re.findall(r"(\w+) INET: (\d+)", ports.read_text())
                yield server, {transport: int(port) for transport, port in listed}
            finally:
                server.kill()


def _ask(port: int, request: bytes) -> bytes:
    with socket.create_connection((HOST, port), ANSWER_SECONDS) as client:
        client.sendall(request + b"quit\r\n")
        return client.makefile("rb").read()


def _discard_replies(client: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while client.recv(65536):
            pass


def _provoke(server: Server, ports: dict[str, int], capture: Capture) -> str:
    kind, port = (
        (socket.SOCK_DGRAM, ports["UDP"])
        if capture.datagram
        else (socket.SOCK_STREAM, ports["TCP"])
    )
    with socket.socket(type=kind) as client:
        client.settimeout(ANSWER_SECONDS)
        client.connect((HOST, port))
        threading.Thread(target=_discard_replies, args=[client], daemon=True).start()
        with contextlib.suppress(ConnectionError):
            client.sendall(capture.data)
        deadline = time.monotonic() + WATCH_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(ConnectionError):
                _ask(ports["TCP"], b"get %s\r\n" % b" ".join(NEIGHBOURS))
            time.sleep(0.1)
    status = server.poll()
    if status is None:
        return ""
    return f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"


def replay(capture: Capture, stock: Sequence[str]) -> str:
    """What became of the server, or "" if it went on serving."""
    megabytes = max(64, capture.item_size_max >> 18)
    command = [*stock, "-l", HOST, "-p", "-1", "-U", "-1" if capture.datagram else "0", "-t", "1"]
    command += ["-I", str(capture.item_size_max), "-m", str(megabytes)]
    with _scratch(command) as (server, ports):
        sets = (b"set %s 0 0 %d\r\n%s\r\n" % (k, len(v), v) for k, v in NEIGHBOURS.items())
        _ask(ports["TCP"], b"".join(sets))
        try:
            return _provoke(server, ports, capture)
        except TimeoutError:
            return "stopped answering"
