"""CVE-2011-4971 against a lab server that the harness itself started on loopback."""

import contextlib
import select
import time

from mcsdrob.bench import BenchError
from mcsdrob.client import Client
from mcsdrob.lab.bugs import BUGS
from mcsdrob.server import HOST

PACKET = BUGS["cve-2011-4971"].request
PATIENCE_SECONDS = 30
POLL_SECONDS = 0.0002
ATTEMPT_SECONDS = 0.1  # A restarting container drops packets, and TCP would retry only after 1 s.


def attack(port: int) -> bytes:
    """Returns the reply once the server has closed the connection, by rolling back or by dying.

    It spins, because waking a sleeping attacker can double the time that `close` takes. That would
    raise the floor, and flatter every ratio to it.
    """
    with Client((HOST, port), timeout=PATIENCE_SECONDS) as attacker:
        events = select.poll()
        events.register(attacker.socket, select.POLLRDHUP)
        deadline = time.monotonic() + PATIENCE_SECONDS
        attacker.send(PACKET)
        while not events.poll(0):
            if time.monotonic() > deadline:
                raise BenchError("the attack neither crashed the server nor rolled back")
        return attacker.read_until_closed()


def wait_until_serving(port: int) -> dict[str, str]:
    """Polls at a short fixed interval, so that the wait can be timed. Returns `stats`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError), Client((HOST, port), timeout=ATTEMPT_SECONDS) as client:
            return client.stats()
        time.sleep(POLL_SECONDS)
    raise BenchError(f"nothing served port {port} within {PATIENCE_SECONDS} s")


def time_outage(port: int) -> int:
    """Nanoseconds from attacking a supervised stock server to its successor's first reply."""
    wait_until_serving(port)
    with Client((HOST, port)) as client:
        client.set(b"witness", b"of the first process")
    start = time.perf_counter_ns()
    attack(port)
    stats = wait_until_serving(port)
    elapsed = time.perf_counter_ns() - start
    if stats["curr_items"] != "0":
        raise BenchError("the stock lab server survived the attack")
    return elapsed
