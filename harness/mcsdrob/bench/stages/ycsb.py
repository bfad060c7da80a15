"""YCSB's load and run phases, in slices, from one warm JVM for each worker count."""

import atexit
import random
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import STOCK, Contender, line_up, require_clean_run
from mcsdrob.bench.cores import split
from mcsdrob.bench.helper import Helper, built
from mcsdrob.bench.native import memory_flags
from mcsdrob.bench.profiles import Profile, YcsbSeries
from mcsdrob.bench.stages import Unit
from mcsdrob.bench.turns import Row, Turns
from mcsdrob.server import ROOT

WORKLOADS = ROOT / "ycsb-workloads"
RECORD_SIZE = 1200  # at most, with its fields' names
INSERT_SHARE = 0.05  # of workload D's operations


def java(main_class: str) -> list[str]:
    # This collector has no background threads, which would run during any server's turn.
    options = ["-XX:+UseSerialGC", "-Xms512m", "-XX:-UsePerfData"]
    return ["java", *options, "-cp", f"{built('ycsb/classes')}:{built('ycsb/lib')}/*", main_class]


class Driver:
    def __init__(self, profile: Profile, cpus: tuple[int, ...]) -> None:
        self._profile = profile
        self._jvm = Helper([*java("sdrob.ycsb.Driver"), WORKLOADS, profile.ycsb_threads], cpus)
        atexit.register(self._jvm.stop)
        for workload in ("paper", "a", "d", "f"):
            self.run_round([STOCK], workload, 1, profile.ycsb_warm_up, profile.ycsb_warm_up)

    def run_round(
        self,
        contenders: Sequence[Contender],
        workload: str,
        workers: int,
        records: int,
        operations: int,
    ) -> list[Row]:
        flags = memory_flags(records + int(operations * INSERT_SHARE), RECORD_SIZE)
        with ExitStack() as stack:
            servers = {
                contender.name: stack.enter_context(contender.start(*flags, workers=workers))
                for contender in random.sample(contenders, len(contenders))
            }
            ports = {name: server.port for name, server in servers.items()}
            for port in ports.values():
                self._jvm.ask("open", port, workload, records, operations)
            turns = stack.enter_context(Turns(servers))
            rows = self._phase(turns, ports, "load", records)
            rows += self._phase(turns, ports, "run", operations)
            for name, server in servers.items():
                self._jvm.ask("close", server.port)
                require_clean_run(name, server)
        return rows

    def _phase(self, turns: Turns, ports: dict[str, int], phase: str, total: int) -> list[Row]:
        """A row for each slice. The percentiles are those of the whole phase, on each row."""

        def run_slice(count: int, name: str) -> Row:
            operations, wall_ns = self._jvm.ask(phase, ports[name], count)
            if operations != count:
                raise BenchError(f"YCSB completed {operations} of {count} operations")
            return {"operations": operations, "wall_ns": wall_ns}

        rows: list[Row] = []
        size = self._profile.ycsb_slice
        for cycle, done in enumerate(range(0, total, size), 1):
            slices = turns.cycle(partial(run_slice, min(size, total - done)))
            rows += [{"phase": phase, "cycle": cycle, **row} for row in slices]
        latencies = {name: self._jvm.ask("latency", port) for name, port in ports.items()}
        for row in rows:
            row["phase_p50_ns"], row["phase_p99_ns"] = latencies[str(row["contender"])]
        return rows


def plan(profile: Profile, backends: Sequence[str]) -> list[Unit]:
    contenders = line_up(backends)
    drivers: dict[tuple[int, ...], Driver] = {}

    def measure(series: YcsbSeries) -> list[Row]:
        cores = split(series.workers)
        # Taken out while in use: a driver that fails has lost its JVM.
        driver = drivers.pop(cores.client, None) or Driver(profile, cores.client)
        counts = (profile.ycsb_records, profile.ycsb_operations)
        rows = driver.run_round(contenders, series.workload, series.workers, *counts)
        drivers[cores.client] = driver
        labels: Row = {
            "workload": series.workload,
            "workers": series.workers,
            "server_cores": len(cores.server),
        }
        return [{**labels, **row} for row in rows]

    seconds = len(contenders) * (0.1 + (profile.ycsb_records + profile.ycsb_operations) * 15e-6)
    units = [
        Unit(f"{each.workload}-t{each.workers}-{index}", index, seconds, partial(measure, each))
        for each in profile.ycsb
        for index in range(each.rounds)
    ]
    return sorted(units, key=lambda unit: unit.round)  # A budget cuts the last.
