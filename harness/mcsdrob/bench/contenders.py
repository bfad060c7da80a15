"""The servers that are compared, and how each is started."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.cores import pinned_to, split
from mcsdrob.bench.helper import built
from mcsdrob.server import Server, StartError, build_dir

# The kindest supervisor possible: it restarts a crashed server at once.
_RESTART_LOOP = 'while setpriv --pdeathsig KILL "$@"; [ $? -gt 128 ]; do :; done'
SUPERVISOR = ("sh", "-c", _RESTART_LOOP, "supervisor")
NO_CORE_DUMP = ("prlimit", "--core=0")

# Takes the address and the port from Memcached's flags. Like Memcached, it then saves nothing.
_AS_VALKEY = ("sh", "-c", 'exec "$0" --bind "$2" --port "$4" --save "" --appendonly no')


@dataclass(frozen=True)
class Contender:
    name: str
    program: str | Path
    options: tuple[str, ...] = ()
    """Each becomes one `-o`."""

    @property
    def is_valkey(self) -> bool:
        return Path(self.program).name == "valkey-server"

    @property
    def is_memcached(self) -> bool:
        return not self.is_valkey and Path(self.program).name != "bare"

    def start(
        self,
        *flags: str,
        workers: int = 1,
        supervised: bool = False,
        cpus: tuple[int, ...] = (),
        port: int | None = None,
    ) -> Server:
        options = [word for option in self.options for word in ("-o", option)]
        wrapper = [*pinned_to(cpus or split(workers).server), *NO_CORE_DUMP]
        wrapper += SUPERVISOR if supervised else _AS_VALKEY if self.is_valkey else ()
        arguments = ("-t", str(workers), *flags, *options)
        return Server(self.program, *arguments, wrapper=wrapper, port=port)


STOCK = Contender("stock", "memcached-stock")
CONTROL = Contender("control", "memcached-stock")
LAB_STOCK = Contender("stock", "memcached-lab-stock")
DEFAULTS = Contender("defaults", "memcached")


def kernel_floor() -> Contender:
    return Contender("kernel", built("bare"))


def valkey() -> list[Contender]:
    """Empty unless it is installed, or `make bench` has fetched it."""
    fetched = build_dir() / "bench/valkey/bin"
    path = shutil.which("valkey-server") or shutil.which("valkey-server", path=fetched)
    return [Contender("valkey", Path(path))] if path else []


def product(backend: str) -> Contender:
    return Contender(backend, "memcached", (f"sdrob_backend={backend}",))


def variant(backend: str, name: str, *options: str, program: str = "memcached") -> Contender:
    return Contender(f"{backend}+{name}", program, (f"sdrob_backend={backend}", *options))


def lab(contender: Contender) -> Contender:
    return replace(contender, program="memcached-lab")


def line_up(backends: Sequence[str]) -> list[Contender]:
    return [STOCK, CONTROL, product("off"), *map(product, backends)]


def available_backends() -> list[str]:
    """The back ends that run on this machine, as the product itself finds them."""
    try:
        with Contender("auto", "memcached", ("sdrob_backend=auto",)).start() as server:
            chosen = server.stats("sdrob")["sdrob_backend"]
    except StartError as error:
        raise BenchError(f"the product does not start: {error}") from error
    return ["soft", "pku"] if chosen == "pku" else ["soft"]


def require_clean_run(name: str, server: Server) -> None:
    """An honest load must never roll back."""
    if server.rollback_log():
        raise BenchError(f"{name} rolled back under an honest load:\n{server.log}")
