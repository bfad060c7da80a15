"""Runs the fault campaign on the back end that SDROB_BACKEND names."""

import argparse
import math
import os
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial

from mcsdrob.campaign import Violation
from mcsdrob.campaign.rig import Rig
from mcsdrob.campaign.scenarios import FAMILIES
from mcsdrob.campaign.storm import PROFILES, storm
from mcsdrob.campaign.sweep import sweep
from mcsdrob.processor import EMULATED

# Damage piles up junk items, so each round has new servers.
_ROUND = 10_000

# Emulation is slow.
_FAULTS = 10_000 if EMULATED else 100_000

Job = Callable[[], Counter[str]]


def _faults(tally: Counter[str]) -> int:
    return tally["faults at gates"] + tally["faults at stores"] + tally["corruptions"]


def _sweeps(seed: int, stride: int) -> dict[str, Job]:
    return {f"sweep {name}": partial(sweep, name, seed=seed, stride=stride) for name in FAMILIES}


def _storms(faults: int, first_seed: int) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for seed, left in enumerate(range(faults, 0, -_ROUND), first_seed):
        for profile, share in PROFILES.items():
            count = math.ceil(min(left, _ROUND) * share / 100)
            jobs[f"storm {profile}, seed {seed}"] = partial(storm, profile, count, seed=seed)
    return jobs


def _run(jobs: dict[str, Job], processes: int) -> Counter[str]:
    total: Counter[str] = Counter()
    with ProcessPoolExecutor(processes) as pool:
        names = {pool.submit(job): name for name, job in jobs.items()}
        try:
            for future in as_completed(names):
                total.update(future.result())
                print(f"{_faults(future.result()):9}  faults in {names[future]}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return total


def main() -> int:
    parser = argparse.ArgumentParser(prog="mcsdrob.campaign", description=__doc__)
    parser.add_argument("--faults", type=int, default=_FAULTS, help="at least this many in all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stride", type=int, default=1, help="sweep only every so many points")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="servers at a time")
    options = parser.parse_args()
    if options.stride < 1 or options.jobs < 1:
        parser.error("--stride and --jobs must be at least 1")

    try:
        with Rig() as rig:
            stats = rig.stats("sdrob")
        print(f"backend={stats['sdrob_backend']} strict={stats['sdrob_strict']}", flush=True)
        total = _run(_sweeps(options.seed, options.stride), options.jobs)
        total += _run(_storms(options.faults - _faults(total), options.seed), options.jobs)
    except Violation as violation:
        print(f"FAILED: {violation}", file=sys.stderr)
        return 1
    print()
    for name, count in sorted(total.items()):
        print(f"{count:9}  {name}")
    print(f"{_faults(total):9}  faults in all, and no violation")
    return 0


if __name__ == "__main__":
    sys.exit(main())
