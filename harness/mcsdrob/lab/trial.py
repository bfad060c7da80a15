"""One trial: fill a lab server, run a crash script against it, and see what is left."""

import contextlib
import random
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mcsdrob.client import Client, set_request
from mcsdrob.lab.bugs import Bug, script
from mcsdrob.server import HOST, Server

_SURVIVED, _DIED = 0, 1
_USER, _PASSWORD = b"lab", b"lab-password"


@dataclass(frozen=True)
class Outcome:
    stored: int
    intact: int = 0  # items that read back byte for byte
    killed_by: str = ""  # a signal's name, or empty if the server lives
    backend: str = ""
    rollbacks: int = 0
    rollback_ns: int = 0
    cause: str = ""


def sample_items(count: int, size: int = 1024) -> dict[bytes, bytes]:
    values = random.Random(count)
    return {b"item:%d" % index: values.randbytes(size) for index in range(count)}


def _log_in(client: Client) -> None:
    client.send(set_request(b"auth", b"%s %s" % (_USER, _PASSWORD)))
    if (reply := client.read_line()) != b"STORED":
        raise PermissionError(f"the auth file was not accepted: {reply!r}")


def _script_saw_death(bug: Bug, server: Server) -> bool:
    command = [sys.executable, "-B", str(script(bug.name)), HOST, str(server.port)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode not in (_SURVIVED, _DIED) or result.stderr:
        raise RuntimeError(f"{script(bug.name)} failed: {result.stderr}")
    return result.returncode == _DIED


def run(program: str, bug: Bug, items: dict[bytes, bytes]) -> Outcome:
    """The server has one worker, so the client that checks the items shares it with the crash."""
    with contextlib.ExitStack() as stack:
        authfile = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "authfile"
        authfile.write_bytes(b"%s:%s\n" % (_USER, _PASSWORD))
        flags = [flag.replace("{authfile}", str(authfile)) for flag in bug.flags]
        no_core_file = ["prlimit", "--core=0"]
        server = stack.enter_context(Server(program, "-t", "1", *flags, wrapper=no_core_file))
        client = stack.enter_context(server.connect())
        if "-Y" in flags:
            _log_in(client)
        client.set_many(items)

        if _script_saw_death(bug, server):
            status = server.wait()
            ending = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            return Outcome(stored=len(items), killed_by=ending)

        intact = len(client.get_many(items).items() & items.items())
        if program.endswith("-stock"):
            return Outcome(stored=len(items), intact=intact)
        stats = client.stats("sdrob")
        return Outcome(
            stored=len(items),
            intact=intact,
            backend=stats["sdrob_backend"],
            rollbacks=int(stats["sdrob_rollbacks"]),
            rollback_ns=int(stats["sdrob_rollback_last_ns"]),
            cause=", ".join(line["cause"] for line in server.rollback_log()),
        )
