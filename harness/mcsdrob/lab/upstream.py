"""Runs upstream's testapp and t/*.t, unchanged, and fails on any rollback, recovery or crash.

SDROB_BACKEND and SDROB_STRICT choose the mode. Whatever does not pass is run against stock too,
and counts against us unless stock does no better.
"""

import argparse
import collections
import contextlib
import enum
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from mcsdrob.lab.namespace import loopback_only
from mcsdrob.server import Server, binary, build_dir

OURS, STOCK = "memcached-debug", "memcached-stock-debug"
_BASIC_TLS = re.compile(r"testapp|t/(binary|getset|ssl.*)\.t")  # upstream's test_basic_tls
_TIME_LIMIT = 1800
# A file can see its connection break, and end, before the crash behind that has been noted.
_LAST_WORDS = 2
# Each of these files makes one server die, and checks that it does.
_DEATHS_ASKED_FOR = {
    "t/misbehave.t": "the server died: Bad system call",
    "t/restart.t": "the server died: Aborted",
}


class Verdict(enum.Enum):
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True)
class Case:
    name: str
    tls: bool = False

    def __str__(self) -> str:
        return self.name + (" over TLS" if self.tls else "")


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    checks: int
    skipped_checks: int
    faults: int  # rollbacks, recoveries and deaths by a fatal signal
    note: str
    retried: bool = False


def _cases(*, all_over_tls: bool) -> list[Case]:
    source = build_dir() / "src"
    names = ["testapp", *sorted(f"t/{path.name}" for path in source.glob("t/*.t"))]
    plain = [Case(name) for name in names if not name.startswith("t/ssl")]
    over_tls = [name for name in names if all_over_tls or _BASIC_TLS.fullmatch(name)]
    return plain + [Case(name, tls=True) for name in over_tls]


def _link_or_copy(source: str, target: str) -> None:
    """Some tests rewrite the certificates, so each gets its own."""
    if source.endswith(".pem"):
        shutil.copyfile(source, target)
    else:
        os.symlink(source, target)


def _prepare(folder: Path, program: str) -> None:
    source = build_dir() / "src"
    shutil.copytree(source / "t", folder / "t", copy_function=_link_or_copy)
    for name in ("doc", "vendor"):
        (folder / name).symlink_to(source / name)
    (folder / "memcached-debug").symlink_to(binary(program))
    (folder / "testapp").symlink_to(binary("testapp"))
    (folder / "timedrun").symlink_to(binary("timedrun-noting"))


def _execute(case: Case, folder: Path, log: Path, fault_log: Path) -> bool:
    env = {
        **os.environ,
        "PATH": os.environ["PATH"] + ":/usr/sbin",  # saslpasswd2
        "RUN_SASL_TESTS": "1",
        "SDROB_ROLLBACK_LOG": str(fault_log),
        **({"SSL_TEST": "1"} if case.tls else {}),
    }
    command = ["./testapp"] if case.name == "testapp" else ["perl", case.name]
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*loopback_only(), *command],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        succeeded = process.wait(_TIME_LIMIT) == 0
        if not succeeded:
            time.sleep(_LAST_WORDS)
        return succeeded
    except subprocess.TimeoutExpired:
        return False
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # Some files leave their servers running.
        process.wait()


def _judge(output: bytes, *, succeeded: bool, faults: list[str], log: Path) -> Result:
    """Both testapp and Test::More print TAP, and give their verdict as their exit status too."""
    oks = re.findall(rb"(?m)^ok \d+( # (?i:skip))?", output)
    skipped = sum(map(bool, oks))
    plan = re.search(rb"(?m)^1\.\.(\d+)(?: # SKIP (.*))?$", output)
    if faults:
        verdict, note = Verdict.FAILED, f"{len(faults)} faults, first {faults[0]}"
    elif not succeeded or plan is None or len(oks) < int(plan[1]):
        verdict, note = Verdict.FAILED, f"see {log}"
    elif not oks:
        verdict, note = Verdict.SKIPPED, (plan[2] or b"").decode()
    else:
        verdict, note = Verdict.PASSED, ""
    return Result(verdict, len(oks) - skipped, skipped, len(faults), note)


def run_case(case: Case, program: str, logs: Path) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _prepare(folder, program)
        (folder / "faults").touch()
        succeeded = _execute(case, folder, folder / "output", folder / "faults")
        faults = (folder / "faults").read_text(errors="replace").splitlines()
        output = (folder / "output").read_bytes()
    if (death := _DEATHS_ASKED_FOR.get(case.name, "")) in faults:
        faults.remove(death)
    logs.mkdir(parents=True, exist_ok=True)
    log = logs / f"{Path(case.name).name}{'.tls' if case.tls else ''}.log"
    # Some checks are named after their values, which would make a log hundreds of megabytes.
    log.write_bytes(b"\n".join(line[:300] for line in output.split(b"\n")))
    return _judge(output, succeeded=succeeded, faults=faults, log=log)


def run_suite(cases: list[Case], program: str, logs: Path, jobs: int) -> dict[Case, Result]:
    """Many files race the clock, so one that fails in the crowd runs once more, alone.

    A fault gets no second try.
    """

    def run_in_turn(group: list[Case]) -> dict[Case, Result]:
        return {case: run_case(case, program, logs) for case in group}

    # A file's plain and TLS runs may use the same fixed path under /tmp.
    groups = collections.defaultdict(list)
    for case in cases:
        groups[case.name].append(case)
    results: dict[Case, Result] = {}
    with ThreadPoolExecutor(jobs) as pool:
        for finished in pool.map(run_in_turn, groups.values()):
            results |= finished
            print(".", end="", flush=True)
    print()
    for case, result in results.items():
        if result.verdict is Verdict.FAILED and not result.faults:
            results[case] = replace(run_case(case, program, logs / "alone"), retried=True)
    return results


def _summary(results: dict[Case, Result]) -> str:
    verdicts = collections.Counter(result.verdict for result in results.values())
    checks = sum(result.checks for result in results.values())
    skipped = sum(result.skipped_checks for result in results.values())
    counts = ", ".join(f"{verdicts[verdict]} {verdict.value}" for verdict in Verdict)
    return f"{counts} ({checks:,} checks passed, {skipped} skipped)"


def is_regression(ours: Result, stock: Result | None) -> bool:
    if ours.faults:
        return True
    if ours.verdict is Verdict.PASSED:
        return False
    return stock is None or stock.verdict not in (ours.verdict, Verdict.FAILED)


def _report(ours: dict[Case, Result], stock: dict[Case, Result]) -> int:
    regressions = [case for case in ours if is_regression(ours[case], stock.get(case))]
    for case, result in ours.items():
        if result.verdict is not Verdict.PASSED:
            label = "WORSE THAN STOCK" if case in regressions else result.verdict.value
            print(f"{label}: {case}: {result.note} (stock: {stock[case].verdict.value})")
        elif result.retried:
            print(f"passed on a second try, alone: {case}")
    faults = sum(result.faults for result in ours.values())
    print(f"ours: {_summary(ours)}, {faults} rollbacks, recoveries or crashes")
    print(f"stock, on {len(stock)} of these {len(ours)}: {_summary(stock)}")
    # If nothing passes on either server, the harness is broken, and the comparison says nothing.
    any_passed = any(result.verdict is Verdict.PASSED for result in ours.values())
    return 0 if any_passed and not regressions else 1


def _mode() -> str:
    with Server(OURS) as server:
        stats = server.stats("sdrob")
    strict = stats["sdrob_strict"] == "1"
    return stats["sdrob_backend"] + ("-strict" if strict else "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as testapp or t/getset.t; default all")
    parser.add_argument("--jobs", type=int, default=4 * len(os.sched_getaffinity(0)))
    parser.add_argument("--all-over-tls", action="store_true", help="as upstream's test_tls")
    parser.add_argument("--all-on-stock", action="store_true", help="also the files that we pass")
    options = parser.parse_args()
    cases = _cases(all_over_tls=options.all_over_tls)
    if unknown := set(options.names) - {case.name for case in cases}:
        parser.error(f"no such test: {', '.join(sorted(unknown))}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    cases = [case for case in cases if not options.names or case.name in options.names]
    if not loopback_only():
        print("No network namespace can be made here. The tests share fixed ports, so they run")
        print("one at a time, and some listen on every interface for a moment.")
        options.jobs = 1

    mode, started = _mode(), time.monotonic()
    logs = build_dir() / "upstream-logs" / mode
    print(f"Upstream's suite on {mode}: {len(cases)} runs, logs in {logs}", flush=True)
    ours = run_suite(cases, OURS, logs / "ours", options.jobs)
    compared = [c for c in cases if options.all_on_stock or ours[c].verdict is not Verdict.PASSED]
    status = _report(ours, run_suite(compared, STOCK, logs / "stock", options.jobs))
    print(f"took {time.monotonic() - started:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
