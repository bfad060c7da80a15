"""`make demo`: the same crashing requests against stock Memcached and against ours."""

import argparse
import sys

from mcsdrob.lab import trial
from mcsdrob.lab.bugs import BUGS
from mcsdrob.lab.trial import Outcome

HEADLINE = "cve-2011-4971"
_WIDTHS = (26, 21, 28, 0)


def _process(outcome: Outcome) -> str:
    return f"killed by {outcome.killed_by}" if outcome.killed_by else "serving"


def _items(outcome: Outcome) -> str:
    return f"{outcome.intact:,} of {outcome.stored:,}"


def _connections(outcome: Outcome) -> str:
    return "all" if outcome.killed_by else str(outcome.rollbacks)


def _rollback(outcome: Outcome) -> str:
    if not outcome.rollbacks:
        return "none" if outcome.killed_by else "none: a gate answered"
    return f"{outcome.rollback_ns / 1000:.0f} us ({outcome.cause})"


def _row(*cells: str) -> None:
    padded = (cell.ljust(width) for cell, width in zip(cells, _WIDTHS, strict=False))
    print("  " + "".join(padded).rstrip(), flush=True)


def _side_by_side(stock: Outcome, ours: Outcome) -> None:
    _row("", "stock", f"with SDRoB ({ours.backend or 'dead'})")
    for label, describe in (
        ("process", _process),
        ("connections closed", _connections),
        ("items intact", _items),
        ("rollback", _rollback),
    ):
        _row(label, describe(stock), describe(ours))


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    items = trial.sample_items(10_000)
    headline = BUGS[HEADLINE]
    print(f"{HEADLINE.upper()}: {headline.summary}")
    print(f"Each lab server holds {len(items):,} items and gets these bytes:")
    print(f"  {headline.request.hex()}\n", flush=True)

    as_promised = True
    for bug in [headline, *(bug for bug in BUGS.values() if bug is not headline)]:
        stock = trial.run("memcached-lab-stock", bug, items)
        ours = trial.run("memcached-lab", bug, items)
        if bug is headline:
            _side_by_side(stock, ours)
            print(f"\nAll {len(BUGS)} reopened bugs, each on a fresh pair of servers:\n")
            _row("bug", "stock", "with SDRoB, items intact", "rollback")
        _row(bug.name, _process(stock), f"{_process(ours)}, {_items(ours)}", _rollback(ours))
        as_promised &= bool(stock.killed_by) and ours.intact == ours.stored

    print("\nEach time is a process's first rollback, with cold caches, from detection to the")
    print("closed socket. `make bench` measures the steady state.")
    if not as_promised:
        print("demo: stock survived a bug, or SDRoB did not contain one", file=sys.stderr)
    return 0 if as_promised else 1


if __name__ == "__main__":
    sys.exit(main())
