"""Random damage to the domain's memory at random points, while other clients are being served."""

import queue
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from mcsdrob.campaign import require
from mcsdrob.campaign.model import Bystander
from mcsdrob.campaign.plans import Points, Strike
from mcsdrob.campaign.rig import Rig
from mcsdrob.campaign.scenarios import FAMILIES, KEY, Scenario
from mcsdrob.campaign.sweep import kinds_of_points, rehearse
from mcsdrob.campaign.victims import make_victim
from mcsdrob.processor import EMULATED

# Each profile's share of the faults, in per cent.
PROFILES = {"plain": 55, "extstore": 17, "udp": 10, "authfile": 8, "sasl": 8, "tls": 2}

# Damage can start an endless loop. Honest events stay far below this limit.
_TIME_LIMIT = "sdrob_time_limit=" + ("500" if EMULATED else "100")

# A storm proves nothing if its damage is harmless, or if the veto stands in for the gates. These
# are shares of the corruptions; chance may miss either by _SLACK.
_LEAST_ROLLBACKS, _MOST_VETOES, _SLACK = 0.08, 0.015, 5


def require_real_damage(tally: Counter[str]) -> None:
    count, caught, vetoed = tally["corruptions"], tally["corruptions rolled back"], tally["vetoed"]
    require(caught >= _LEAST_ROLLBACKS * count - _SLACK, f"only {caught} of {count} rolled back")
    require(vetoed <= _MOST_VETOES * count + _SLACK, f"{vetoed} of {count} were vetoed")


def _load(bystander: Bystander, turns: queue.SimpleQueue[bool]) -> None:
    """One request per fault, at the same time. A faster pace would only starve the victim."""
    bystander.begin()
    while turns.get():
        bystander.finish()
        bystander.begin()
    bystander.finish()
    bystander.check_every_key()


def _choose_strike(choices: random.Random, counts: dict[Points, int]) -> Strike:
    points = choices.choice([Points.GATES, Points.GATES, *counts])
    at = choices.randint(1, counts[points])
    return Strike("corrupt", at, points, seed=choices.getrandbits(48))


def storm(profile: str, faults: int, *, seed: int = 0) -> Counter[str]:
    """The seed fixes the damage and each client's requests, but not how they interleave."""
    scenarios = [s for own, family in FAMILIES.values() if own == profile for s in family]
    choices = random.Random(f"{profile} {seed}")
    tally: Counter[str] = Counter()
    with Rig(profile, "-o", _TIME_LIMIT, workers=1 if profile == "udp" else 2) as rig:
        victim = make_victim(rig)
        kinds = kinds_of_points(rig)
        counts: dict[Scenario, dict[Points, int]] = {}
        bystanders = rig.bystanders(seed)
        for scenario in scenarios:
            counts[scenario] = {kind: rehearse(rig, victim, scenario, kind) for kind in kinds}

        with ThreadPoolExecutor() as threads:
            turns: list[queue.SimpleQueue[bool]] = [queue.SimpleQueue() for _ in bystanders]
            loads = [threads.submit(_load, *pair) for pair in zip(bystanders, turns, strict=True)]
            try:
                while tally["corruptions"] < faults and not any(load.done() for load in loads):
                    scenario = choices.choice(scenarios)
                    strike = _choose_strike(choices, counts[scenario])
                    rig.dialect.swap(rig.control, KEY, scenario.initial)
                    rig.doing = f"seed {seed}, {scenario.name!r} with {strike}"
                    for turn in turns:
                        turn.put(True)
                    outcome = victim.run(scenario, strike)
                    tally["corruptions"] += outcome.fired
                    tally["vetoed"] += outcome.vetoed
            finally:
                for turn in turns:
                    turn.put(False)
            for load in loads:
                load.result()

        rig.doing = f"after the storm with seed {seed}"
        rig.require_no_leak()
        tally["requests checked"] = sum(bystander.requests for bystander in bystanders)
        asked_for = tally["vetoed"] + victim.resets
        tally["corruptions rolled back"] = rig.count("sdrob_rollbacks") - asked_for
        require_real_damage(tally)
        for name, value in rig.stats("sdrob").items():
            if name.startswith("sdrob_rollbacks_") and profile != "udp":
                tally[name.replace("sdrob_rollbacks_", "corruptions caught by ")] = int(value)
    return +tally
