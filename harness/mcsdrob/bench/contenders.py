"""The servers that are compared, and how each is started."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.cores import pinned_to, split
from mcsdrob.server import Server, StartError

# The kindest supervisor possible: it restarts a crashed server at once, and no core is written.
_RESTART_LOOP = 'ulimit -c 0; while setpriv --pdeathsig KILL "$@"; [ $? -gt 128 ]; do :; done'
SUPERVISOR = ("sh", "-c", _RESTART_LOOP, "supervisor")


@dataclass(frozen=True)
class Contender:
    name: str
    program: str | Path
    options: tuple[str, ...] = ()
    """Each becomes one `-o`."""

    def start(self, *flags: str, workers: int = 1, supervised: bool = False) -> Server:
        options = [word for option in self.options for word in ("-o", option)]
        wrapper = [*pinned_to(split(workers).server), *(SUPERVISOR if supervised else ())]
        return Server(self.program, "-t", str(workers), *flags, *options, wrapper=wrapper)


STOCK = Contender("stock", "memcached-stock")
CONTROL = Contender("control", "memcached-stock")
LAB_STOCK = Contender("stock", "memcached-lab-stock")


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
