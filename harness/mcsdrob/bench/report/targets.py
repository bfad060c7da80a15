"""The project's targets, each judged from the data by its confidence interval."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from mcsdrob.bench.estimate import Estimate, Verdict
from mcsdrob.bench.report.data import (
    SATURATED,
    Data,
    against,
    busy,
    excess_growth,
    idle_excess_mb,
    in_system_calls,
    over_plain,
    pause_growth,
    scrub_cost,
    where,
    worst_over_plain,
)
from mcsdrob.bench.report.workloads import pattern_name, workloads

MILLION = 1_000_000


@dataclass(frozen=True)
class Target:
    title: str
    limit: float
    stage: str
    measure: Callable[[pd.DataFrame, str], Estimate]  # from the selected rows, for one contender
    selection: tuple[tuple[str, object], ...] = ()
    at_least: bool = False
    contender: str = "{}"  # its name, from the back end's
    baseline: str = ""  # a contender that not every run has
    has_control: bool = True
    items: int = 0  # the least that makes it this target
    unit: str = "×"
    only_on: str = ""  # a back end


def _ratio_of(column: str, baseline: str = "stock") -> Callable[[pd.DataFrame, str], Estimate]:
    return lambda frame, name: against(frame, column, name, baseline.format(name))


def _cpu(title: str, limit: float, stage: str = "requests", **selection: object) -> Target:
    title = f"CPU per request, {title}"
    return Target(title, limit, stage, _ratio_of("cpu_us"), tuple(selection.items()))


def _over(baseline: str, target: Target) -> Target:
    measure = _ratio_of("cpu_us", baseline)
    return replace(target, measure=measure, baseline=baseline, has_control=False)


def _large(mix: str, depth: int) -> Iterator[Target]:
    title = f"large cache, {pattern_name(mix, depth)}"
    target = replace(_cpu(title, 0.75, "large", mix=mix, depth=depth), items=5 * MILLION)
    yield target
    yield _over("valkey", replace(target, title=f"{target.title}, against Valkey", limit=1))


def _workers(count: int) -> Target:
    target = _cpu(f"{count} workers, default options", 1.05, "workers", workers=count)
    return replace(target, contender="defaults")


def _recovery_cost(title: str, limit: float, stage: str) -> Target:
    return _over("{}+no-recovery", _cpu(f"recovery on against off, {title}", limit, stage, depth=1))


def _ycsb(phase: str) -> Target:
    selection = (("workload", "paper"), ("workers", 1), ("phase", phase))
    title = f"YCSB throughput, {phase} phase"
    return Target(title, 0.98, "ycsb", _ratio_of("throughput"), selection, at_least=True)


def _scaling(title: str, condition: str) -> Target:
    # No interval can show that two growths are equal, so the margin is the overhead target's.
    title = f"Growth of cost over stock's, 10× the {title}"
    return Target(title, 1.02, "scaling", partial(excess_growth, condition=condition))


def _heap(title: str, limit: float, subject: str) -> Target:
    title, selection = f"{title}, against glibc's", (("subject", subject),)
    return Target(title, limit, "heap", over_plain, selection, has_control=False)


_LIBRARIES = Target("", 1, "libraries", over_plain, has_control=False)
_EVERY_WORKLOAD = _cpu("the worst of all workloads", 1.02)
_PEAK = Target(
    "Peak RSS with a million 1 KiB items", 1.004, "memory", _ratio_of("peak_kib"), items=MILLION
)

TARGETS = (
    _cpu("unpipelined", 1, depth=1),
    _cpu("depth 16", 1.02, depth=16),
    replace(_cpu("unpipelined, strict mode", 1.02, depth=1), contender="{}+strict"),
    *_large("run", 16),
    *_large("multiget", 100),
    *map(_workers, (16, 32, 64)),
    _EVERY_WORKLOAD,
    Target("p99 latency at a fixed rate", 1.02, "latency", _ratio_of("p99_ns")),
    _ycsb("load"),
    _ycsb("run"),
    _PEAK,
    replace(_PEAK, title="Peak RSS through a recovery", contender="{}+recovery", has_control=False),
    Target("RSS of an idle server, over stock's", 4, "idle", idle_excess_mb, unit=" MB"),
    Target(
        "Rollback, against the floor",
        1.5,
        "rollback",
        _ratio_of("latency_us", "floor"),
        has_control=False,
    ),
    Target("Added by scrubbing", 50, "rollback", scrub_cost, has_control=False, unit=" µs"),
    Target(
        "Pause of a recovery, against stock's load of a restart file",
        1.5,
        "pause",
        _ratio_of("latency_us"),
        (("condition", "base"),),
        has_control=False,
        items=MILLION,
    ),
    Target(
        "Growth of the pause, from one to ten million items",
        10,
        "pause",
        pause_growth,
        has_control=False,
        items=10 * MILLION,
    ),
    _recovery_cost("95% reads", 1.01, "requests"),
    _recovery_cost("100% writes", 1.03, "writes"),
    _scaling("items", "items"),
    _scaling("idle connections", "connections"),
    Target(
        "Enter and exit, against a null system call",
        0.25,
        "micro",
        partial(in_system_calls, operation="enter_exit"),
        has_control=False,
    ),
    replace(_LIBRARIES, title="Rebuilt libraries, geometric mean", limit=1.35, only_on="soft"),
    replace(
        _LIBRARIES,
        title="Prebuilt libraries, the slowest",
        limit=1.1,
        measure=worst_over_plain,
        only_on="pku",
    ),
    _heap("Small malloc and free", 1.5, "small_single"),
    _heap("Small malloc and free in batches", 1.5, "small_batch"),
    _heap("Small malloc and free by pointer", 1.5, "small_pointer"),
    _heap("Allocating, filling and freeing 4 MiB", 1.2, "large"),
)


@dataclass(frozen=True)
class Outcome:
    target: Target
    verdict: Verdict
    measured: Estimate | None = None
    control: Estimate | None = None
    note: str = ""


def _judge_frame(target: Target, frame: pd.DataFrame, name: str) -> Outcome:
    if "contender" in frame:
        for needed in filter(None, (name, target.baseline.format(name))):
            if needed not in set(frame["contender"]):
                return Outcome(target, Verdict.NOT_MEASURED, note=f"this run has no `{needed}`")
    measured = target.measure(frame, name)
    control = target.measure(frame, "control") if target.has_control else None
    if target.items and (items := frame["items"].max()) < target.items:
        return Outcome(target, Verdict.NOT_MEASURED, note=f"only {items:,} items were loaded")
    is_flat_out = "cpu_ns" in frame and "p99_ns" not in frame
    unsaturated = is_flat_out and busy(where(frame, contender=name)) < SATURATED
    verdict = (measured.at_least if target.at_least else measured.at_most)(target.limit)
    return Outcome(target, verdict, measured, control, "server not saturated" * unsaturated)


def _each_workload(data: Data, backend: str) -> Iterator[Outcome]:
    for title, frame, name in workloads(data, backend):
        yield replace(_judge_frame(_EVERY_WORKLOAD, frame, name), note=title)


def _judge_worst(data: Data, backend: str) -> Outcome:
    """Of the workloads with the worst verdict, the one with the highest ratio."""
    ranks = (Verdict.MET, Verdict.UNRESOLVED, Verdict.NOT_MET)

    def badness(outcome: Outcome) -> tuple[int, float]:
        assert outcome.measured is not None
        return ranks.index(outcome.verdict), outcome.measured.value

    judged = list(_each_workload(data, backend))
    worst = max(judged, key=badness)
    met = sum(outcome.verdict == Verdict.MET for outcome in judged)
    return replace(worst, note=f"met on {met} of {len(judged)}; this is {worst.note}")


def by_workload(data: Data) -> Iterator[dict[str, object]]:
    for backend in data.run.backends:
        for outcome in _each_workload(data, backend):
            assert outcome.measured and outcome.control
            yield {
                "Back end": backend,
                "Workload": outcome.note,
                "Against stock": outcome.measured.text(),
                "Stock against itself": outcome.control.text(),
                f"At most {_EVERY_WORKLOAD.limit}": outcome.verdict.value,
            }


def _judge(data: Data, target: Target, backend: str) -> Outcome:
    if target.stage not in data:
        return Outcome(target, Verdict.NOT_MEASURED, note=data.why_missing(target.stage))
    if target is _EVERY_WORKLOAD:
        return _judge_worst(data, backend)
    frame = where(data[target.stage], **dict(target.selection))
    return _judge_frame(target, frame, target.contender.format(backend))


def outcomes(data: Data, backend: str) -> list[Outcome]:
    return [_judge(data, target, backend) for target in TARGETS if target.only_on in ("", backend)]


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
