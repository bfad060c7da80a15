"""The client whose domain is struck."""

import contextlib
import socket
from typing import NamedTuple

from mcsdrob.campaign import require
from mcsdrob.campaign.plans import Plan, Strike
from mcsdrob.campaign.rig import SECRET, Rig
from mcsdrob.campaign.scenarios import Login, Scenario
from mcsdrob.client import TIMEOUT, UDP_HEADER
from mcsdrob.server import wait_for

_DATAGRAM = UDP_HEADER.pack(1, 0, 1, 0)


class Outcome(NamedTuple):
    received: bytes
    points: int
    fired: bool
    vetoed: bool


def _outcome(plan: Plan, received: bytes) -> Outcome:
    return Outcome(received, plan.passed, bool(plan.fired), bool(plan.vetoed))


def _wait_for_event(plan: Plan, seen: int) -> None:
    """After a fault there may be no more events."""
    wait_for(lambda: plan.events > seen or (plan.fired and plan.events), "the end of an event")


class StreamVictim:
    """Makes a new connection for each run, and stays until the server closes it."""

    resets = 0

    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def run(self, scenario: Scenario, strike: Strike) -> Outcome:
        anonymous = scenario.login is Login.NEVER
        received = b""
        with self._rig.connect(log_in=scenario.login is Login.BEFORE) as client:
            if self._rig.profile == "tls":
                self._rig.dialect.ping().run(client)  # The server has now finished the handshake.
            with self._rig.plans.armed(client.socket, strike, anonymous=anonymous) as plan:
                try:
                    for part in scenario.parts[:-1]:
                        seen = plan.events
                        client.send(part)
                        _wait_for_event(plan, seen)
                    client.send(scenario.parts[-1])
                    # Side threads drop a client that has hung up. A damaged domain may not answer.
                    if strike.fault != "corrupt":
                        received = client.socket.recv(65536)
                    # SSLSocket's own method would also stop decrypting.
                    socket.socket.shutdown(client.socket, socket.SHUT_WR)
                except TimeoutError:
                    raise
                except OSError:
                    require(plan.fired, "the connection broke without a fault")
                received += client.read_until_closed()
                # A TLS alert comes before the end of the event, the closed socket after it.
                with contextlib.suppress(ConnectionError):
                    while socket.socket.recv(client.socket, 65536):
                        pass
        if anonymous:
            require(not plan.breached and SECRET not in received, "access without authentication")
        return _outcome(plan, received)


class DatagramVictim:
    """All clients share one connection, so after each run another must still get its answer."""

    def __init__(self, rig: Rig) -> None:
        self.resets = 0  # rollbacks that were not the strike's
        self._rig = rig
        self._victim, self._resetter, self._neighbour = (self._open() for _ in range(3))
        self._victim.setblocking(False)
        rig.dialect.set(b"model:udp", b"value").run(rig.control)

    def run(self, scenario: Scenario, strike: Strike) -> Outcome:
        with self._rig.plans.armed(self._victim, strike) as plan:
            self._victim.send(_DATAGRAM + b"".join(scenario.parts))
            if strike.fault == "corrupt":
                _wait_for_event(plan, 0)
                self._reset()
            self._check_neighbour()
        received = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                received += self._victim.recv(65536)[UDP_HEADER.size :]
        return _outcome(plan, received)

    def _open(self) -> socket.socket:
        udp = self._rig.resources.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.settimeout(TIMEOUT)
        udp.connect(self._rig.server.address)
        return udp

    def _reset(self) -> None:
        """Any client can leave the shared connection waiting for a value. A rollback ends that."""
        with self._rig.plans.armed(self._resetter, Strike("null_read")) as plan:
            self._resetter.send(_DATAGRAM)
            _wait_for_event(plan, 0)
        self.resets += plan.fired

    def _check_neighbour(self) -> None:
        self._neighbour.send(_DATAGRAM + b"get model:udp\r\n")
        reply = self._neighbour.recv(65536)
        expected = _DATAGRAM + b"VALUE model:udp 0 5\r\nvalue\r\nEND\r\n"
        require(reply == expected, f"another UDP client got {reply[:80]!r}")


def make_victim(rig: Rig) -> StreamVictim | DatagramVictim:
    return DatagramVictim(rig) if rig.profile == "udp" else StreamVictim(rig)
