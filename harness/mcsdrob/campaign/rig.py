"""memcached-inject in one of the campaign's configurations."""

import contextlib
import random
import socket
import tempfile
from pathlib import Path
from typing import Any

from mcsdrob.campaign import Violation, require
from mcsdrob.campaign.dialects import Binary, Dialect, Text
from mcsdrob.campaign.model import Bystander
from mcsdrob.campaign.plans import Plans, Strike
from mcsdrob.client import Client, Opcode, binary_request, set_request, unverified_tls
from mcsdrob.server import Server, tls_flags, wait_for

USER, PASSWORD = b"alice", b"correct-horse-battery"
TEXT_LOGIN = set_request(b"auth", USER + b" " + PASSWORD)
SASL_LOGIN = binary_request(Opcode.SASL_AUTH, b"PLAIN", value=b"\0%s\0%s" % (USER, PASSWORD))

SECRET = b"for-members-only"
CHUNKED = random.Random(0).randbytes(40_000)
# What the scenarios read. With extstore, the last two are on disk.
ITEMS = {b"small": SECRET, b"medium": CHUNKED[:2000], b"chunked": CHUNKED}

_EXTSTORE = (
    "no_lru_maintainer,ext_page_size=8,ext_wbuf_size=2,ext_item_size=512,ext_item_age=0,"
    "ext_max_sleep=1000,ext_recache_rate=0"
)


def configure(profile: str, folder: Path) -> tuple[list[str], dict[str, str]]:
    """The server's flags and environment. Files that they name are made in the folder."""
    # Small chunks make chunked values cheap. Moving pages would evict the model's items.
    flags = ["-m", "1024", "-o", "slab_chunk_max=16,slab_automove=0"]
    env = {}
    if profile == "udp":
        flags += ["-U", "{port}"]
    elif profile == "authfile":
        (folder / "users").write_bytes(b"%s:%s\n" % (USER, PASSWORD))
        flags += ["-Y", str(folder / "users")]
    elif profile == "sasl":
        realm = socket.gethostname().encode()
        (folder / "memcached.conf").write_text("mech_list: plain cram-md5\n")
        (folder / "users").write_bytes(b"%s@%s:%s\n" % (USER, realm, PASSWORD))
        env = {"SASL_CONF_PATH": str(folder), "MEMCACHED_SASL_PWDB": str(folder / "users")}
        flags += ["-S"]
    elif profile == "tls":
        flags += tls_flags()
    elif profile == "extstore":
        flags += ["-o", f"{_EXTSTORE},ext_path={folder}/extstore:512m"]
    elif profile != "plain":
        raise ValueError(f"no profile {profile!r}")
    return flags, env


class Rig:
    """Use it in a `with`: whatever goes wrong there is reported with the server's last words."""

    def __init__(self, profile: str = "plain", *flags: str, workers: int = 1) -> None:
        self.profile = profile
        self.dialect: Dialect = Binary() if profile == "sasl" else Text()
        self.doing = "starting"
        self._tls = unverified_tls() if profile == "tls" else None
        with contextlib.ExitStack() as self.resources:
            folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
            self.plans = Plans(folder / "plans")
            common, env = configure(profile, folder)
            env["SDROB_INJECT_PLANS"] = str(folder / "plans")
            server = Server("memcached-inject", "-t", str(workers), *common, *flags, env=env)
            self.server = self.resources.enter_context(server)
            self.control = self.resources.enter_context(self.connect())
            self._clients = 1
            self._fill()
            self._visit_workers(workers)
            self._wait_for_closes()
            self._own_descriptors = server.descriptors() - self._clients
            self.resources = self.resources.pop_all()

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self.resources:
            if isinstance(error, Exception):
                status = self.server.process.poll()
                fate = "runs" if status is None else f"ended with status {status}"
                log = "\n".join(self.server.log.splitlines()[-4:])
                message = f"{self.profile}, {self.doing}: {error!r}\nThe server {fate}:\n{log}"
                raise Violation(message) from error

    def connect(self, *, log_in: bool = True, **options: Any) -> Client:
        client = self.server.connect(tls=self._tls, **options)
        if log_in and self.profile == "authfile":
            client.send(TEXT_LOGIN)
            require(client.read_line() == b"STORED", "a member cannot log in")
        elif log_in and self.profile == "sasl":
            client.send(SASL_LOGIN)
            require(client.read_binary().status == 0, "a member cannot log in")
        return client

    def bystanders(self, seed: int) -> list[Bystander]:
        """Two, with different protocols where the server has both."""
        second = self.dialect if self.profile in ("authfile", "sasl") else Binary()
        self._clients += 2
        return [
            Bystander(self.resources.enter_context(self.connect()), dialect, name, seed)
            for name, dialect in (("a", self.dialect), ("b", second))
        ]

    def stats(self, group: str = "") -> dict[str, str]:
        is_binary = isinstance(self.dialect, Binary)
        return self.control.binary_stats(group) if is_binary else self.control.stats(group)

    def count(self, name: str) -> int:
        return int(self.stats("sdrob" if name.startswith("sdrob_") else "")[name])

    def leaks(self) -> dict[str, int]:
        """What is taken now, and would not be if every client were idle."""
        with self.plans.armed(self.control.socket, Strike("audit", at=0)) as plan:
            self.dialect.ping().run(self.control)
            wait_for(lambda: plan.events, "the audit")
        counts = self.plans.audit
        counts["connections"] = self.count("curr_connections") - self._connections()
        counts["descriptors"] = self.server.descriptors() - self._own_descriptors - self._clients
        return {name: count for name, count in counts.items() if count}

    def require_no_leak(self) -> None:
        try:
            wait_for(lambda: not self.leaks(), "the audit to be clean")
        except TimeoutError:
            raise Violation(f"leaked: {self.leaks()}") from None

    def _connections(self) -> int:
        """Upstream counts a UDP socket as one."""
        return self._clients + (self.profile == "udp")

    def _visit_workers(self, workers: int) -> None:
        """A socket that waits in a worker's queue has a descriptor, but is not yet counted."""
        for _ in range(workers):
            with self.connect() as client:
                self.dialect.ping().run(client)

    def _wait_for_closes(self) -> None:
        wait_for(lambda: self.count("curr_connections") == self._connections(), "closed sockets")

    def _fill(self) -> None:
        for key, value in ITEMS.items():
            self.dialect.set(key, value).run(self.control)
        if self.profile == "extstore":
            least = int(self.stats("settings")["ext_item_size"])
            due = sum(len(value) > least for value in ITEMS.values())
            wait_for(lambda: self.count("extstore_objects_written") == due, "the flush")
