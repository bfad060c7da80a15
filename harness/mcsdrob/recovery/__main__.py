"""Runs a campaign of recoveries or upgrades on the back end that SDROB_BACKEND names."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed

from mcsdrob.campaign import Violation
from mcsdrob.recovery.rounds import Mode, require_real_work, run_round

_COUNTS = {Mode.FAULTS: 10_000, Mode.DAMAGE: 2_000, Mode.UPGRADES: 1_000}
# A hash table grows only a few times, so each round has a new server.
_ROUNDS = {Mode.FAULTS: 500, Mode.DAMAGE: 100, Mode.UPGRADES: 1_000}


def _run(mode: Mode, count: int, first_seed: int, jobs: int) -> Counter[str]:
    total: Counter[str] = Counter()
    size = _ROUNDS[mode]
    with ProcessPoolExecutor(jobs) as pool:
        rounds = [
            pool.submit(run_round, mode, min(left, size), seed=seed)
            for seed, left in enumerate(range(count, 0, -size), first_seed)
        ]
        try:
            for finished in as_completed(rounds):
                total.update(finished.result())
                print(f"{total['recoveries'] + total['upgrades']} of {count}", flush=True)
        except Violation as violation:  # The rounds under way may take minutes more.
            print(f"stopping: {str(violation).splitlines()[0]}", file=sys.stderr, flush=True)
            raise
        finally:
            pool.shutdown(cancel_futures=True)
    return total


def main() -> int:
    parser = argparse.ArgumentParser(prog="mcsdrob.recovery", description=__doc__)
    parser.add_argument("mode", choices=[mode.value for mode in Mode])
    parser.add_argument("--count", type=int, help="recoveries or upgrades in all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="servers at a time")
    options = parser.parse_args()
    mode = Mode(options.mode)
    count = _COUNTS[mode] if options.count is None else options.count
    if count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")
    try:
        total = _run(mode, count, options.seed, options.jobs)
        print()
        for name, number in sorted(total.items()):
            print(f"{number:9}  {name}")
        require_real_work(mode, total)
    except Violation as violation:
        print(f"FAILED: {violation}", file=sys.stderr)
        return 1
    print("no violation")
    return 0


if __name__ == "__main__":
    sys.exit(main())
