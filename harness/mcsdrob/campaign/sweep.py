"""A fault at each point of each scenario in turn, while a neighbour is in mid-request."""

import itertools
from collections import Counter

from mcsdrob.campaign import require
from mcsdrob.campaign.plans import Points, Strike
from mcsdrob.campaign.rig import Rig
from mcsdrob.campaign.scenarios import FAMILIES, KEY, Scenario
from mcsdrob.campaign.victims import DatagramVictim, StreamVictim, make_victim
from mcsdrob.server import wait_for

# One for each way to detect a fault: a signal, a check, a call into the library and a refusal.
_FAULTS = ("null_read", "store", "assertion", "unknown_gate")


def kinds_of_points(rig: Rig) -> list[Points]:
    """On `pku` no code runs before a store."""
    on_soft = rig.stats("sdrob")["sdrob_backend"] == "soft"
    return [Points.GATES, Points.STORES] if on_soft else [Points.GATES]


def _threads_are_idle(rig: Rig) -> bool:
    stats = rig.stats()
    return stats["lru_crawler_running"] == "0" and int(stats["log_watchers"]) < 10


def rehearse(
    rig: Rig, victim: StreamVictim | DatagramVictim, scenario: Scenario, points: Points
) -> int:
    """Runs the scenario without a fault, checks that it works, and returns its number of points."""
    rig.doing = f"rehearsing {scenario.name!r}"
    rig.dialect.swap(rig.control, KEY, scenario.initial)

    def count() -> int:
        outcome = victim.run(scenario, Strike("null_read", 0, points))
        if scenario.needs_idle_threads and outcome.received.startswith(b"BUSY"):
            return 0
        require(scenario.reply in outcome.received, f"the reply was {outcome.received[:200]!r}")
        return outcome.points

    return wait_for(count, "an idle crawler")


class Sweep:
    def __init__(self, rig: Rig, seed: int, stride: int) -> None:
        self.tally: Counter[str] = Counter()
        self._rig = rig
        self._stride = stride
        self._victim = make_victim(rig)
        self._bystanders = rig.bystanders(seed)
        self._turn = itertools.count(seed)

    def run(self, scenario: Scenario, points: Points) -> None:
        rig = self._rig
        count = rehearse(rig, self._victim, scenario, points)
        after = rig.dialect.swap(rig.control, KEY, scenario.initial)
        before = rig.dialect.swap(rig.control, KEY, scenario.initial)
        rollbacks = rig.count("sdrob_rollbacks")
        fired = 0
        for at in range(1 + next(self._turn) % self._stride, count + 1, self._stride):
            turn = next(self._turn)
            strike = Strike(_FAULTS[(turn + turn // 4) % 4], at, points, "global")
            rig.doing = f"{scenario.name!r} with {strike}"
            if scenario.needs_idle_threads:
                wait_for(lambda: _threads_are_idle(rig), "the crawler and the logger")
            bystander = self._bystanders[turn // 2 % 2]
            bystander.begin()
            outcome = self._victim.run(scenario, strike)
            bystander.finish()
            fired += outcome.fired

            state = rig.dialect.swap(rig.control, KEY, scenario.initial)
            answered = scenario.reply in outcome.received
            allowed = (after,) if answered else (before, after, scenario.half_way)
            require(state in allowed, f"the item was left as {state[:80]!r}")

        rig.doing = f"after {scenario.name!r}"
        require(rig.count("sdrob_rollbacks") == rollbacks + fired, "not one rollback per fault")
        for bystander in self._bystanders:
            bystander.check_every_key()
        rig.require_no_leak()
        self.tally["faults at gates" if points is Points.GATES else "faults at stores"] += fired

    def finish(self) -> Counter[str]:
        self.tally["requests checked"] = sum(other.requests for other in self._bystanders)
        return self.tally


def sweep(family: str, *, seed: int = 0, stride: int = 1) -> Counter[str]:
    """With a stride, only every so many points are struck."""
    profile, scenarios = FAMILIES[family]
    with Rig(profile) as rig:
        run = Sweep(rig, seed, stride)
        for points in kinds_of_points(rig):
            for scenario in scenarios:
                run.run(scenario, points)
        return run.finish()
