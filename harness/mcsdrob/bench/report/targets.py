"""The project's targets, each judged from the data by its confidence interval."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from mcsdrob.bench.estimate import Estimate, Verdict
from mcsdrob.bench.report.data import (
    SATURATED,
    Data,
    against,
    busy,
    excess_growth,
    in_system_calls,
    scrub_cost,
    where,
)

MEMORY_TARGET_ITEMS = 1_000_000


@dataclass(frozen=True)
class Target:
    title: str
    limit: float
    stage: str
    measure: Callable[[pd.DataFrame, str], Estimate]  # from the selected rows, for one contender
    selection: tuple[tuple[str, object], ...] = ()
    at_least: bool = False
    suffix: str = ""  # of the contender's name
    has_control: bool = True
    unit: str = "×"


def _ratio_of(column: str, baseline: str = "stock") -> Callable[[pd.DataFrame, str], Estimate]:
    return lambda frame, name: against(frame, column, name, baseline)


def _cpu(title: str, limit: float, depth: int, suffix: str = "") -> Target:
    selection = (("depth", depth),)
    title = f"CPU per request, {title}"
    return Target(title, limit, "requests", _ratio_of("cpu_us"), selection, suffix=suffix)


def _ycsb(phase: str) -> Target:
    selection = (("workload", "paper"), ("workers", 1), ("phase", phase))
    title = f"YCSB throughput, {phase} phase"
    return Target(title, 0.98, "ycsb", _ratio_of("throughput"), selection, at_least=True)


def _scaling(title: str, condition: str) -> Target:
    # No interval can show that two growths are equal, so the margin is the overhead target's.
    title = f"Growth of cost over stock's, 10× the {title}"
    return Target(title, 1.02, "scaling", partial(excess_growth, condition=condition))


TARGETS = (
    _cpu("unpipelined", 1.02, 1),
    _cpu("depth 16", 1.08, 16),
    _cpu("unpipelined, strict mode", 1.06, 1, "+strict"),
    _ycsb("load"),
    _ycsb("run"),
    Target("Peak RSS with a million 1 KiB items", 1.004, "memory", _ratio_of("peak_kib")),
    Target(
        "Rollback, against the floor",
        1.5,
        "rollback",
        _ratio_of("latency_us", "floor"),
        has_control=False,
    ),
    Target("Added by scrubbing", 50, "rollback", scrub_cost, has_control=False, unit=" µs"),
    _scaling("items", "items"),
    _scaling("idle connections", "connections"),
    Target(
        "Enter and exit, against a null system call",
        0.25,
        "micro",
        partial(in_system_calls, operation="enter_exit"),
        has_control=False,
    ),
)


@dataclass(frozen=True)
class Outcome:
    target: Target
    verdict: Verdict
    measured: Estimate | None = None
    control: Estimate | None = None
    note: str = ""


def _judge(data: Data, target: Target, backend: str) -> Outcome:
    if target.stage not in data:
        return Outcome(target, Verdict.NOT_MEASURED, note=data.why_missing(target.stage))
    frame = where(data[target.stage], **dict(target.selection))
    name = backend + target.suffix
    if target.suffix and name not in set(frame["contender"]):
        return Outcome(target, Verdict.NOT_MEASURED, note="this processor has no such mode")
    measured = target.measure(frame, name)
    control = target.measure(frame, "control") if target.has_control else None
    if target.stage == "memory" and (items := frame["items"].min()) < MEMORY_TARGET_ITEMS:
        return Outcome(target, Verdict.NOT_MEASURED, note=f"only {items:,} items were loaded")
    unsaturated = "cpu_ns" in frame and busy(where(frame, contender=name)) < SATURATED
    verdict = (measured.at_least if target.at_least else measured.at_most)(target.limit)
    return Outcome(target, verdict, measured, control, "server not saturated" * unsaturated)


def outcomes(data: Data, backend: str) -> list[Outcome]:
    return [_judge(data, target, backend) for target in TARGETS]


def rows(data: Data, backend: str) -> Iterator[dict[str, str]]:
    for outcome in outcomes(data, backend):
        target = outcome.target
        digits = 4 if target.stage == "memory" else 3 if target.unit == "×" else 1
        yield {
            "Target": target.title,
            "Limit": f"{'≥' if target.at_least else '≤'} {target.limit:g}{target.unit}",
            "Measured": outcome.measured.text(digits, target.unit) if outcome.measured else "",
            "Stock against itself": outcome.control.text(digits) if outcome.control else "",
            "Verdict": outcome.verdict.value + (f"; {outcome.note}" if outcome.note else ""),
        }
