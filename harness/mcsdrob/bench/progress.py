"""One line for each unit, with the time that is left."""

import math
import time
from collections.abc import Mapping, Sequence

from mcsdrob.bench.stages import Unit


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Progress:
    """Scales a stage's guesses by how long its finished units really took."""

    def __init__(self, pending: Mapping[str, Sequence[Unit]], budgets: Mapping[str, float]) -> None:
        self._budgets = dict(budgets)
        self._left = {stage: [unit.seconds for unit in units] for stage, units in pending.items()}
        self._paces: dict[str, list[float]] = {stage: [] for stage in pending}
        self._total = sum(map(len, pending.values()))
        self._started = 0.0

    def seconds_left(self) -> float:
        return sum(
            min(sum(guesses) * self._pace(stage), max(0, self._budgets.get(stage, math.inf)))
            for stage, guesses in self._left.items()
        )

    def _pace(self, stage: str) -> float:
        paces = sorted([1.0, *self._paces[stage]])
        return paces[(len(paces) - 1) // 2]  # A first unit also pays for warming up.

    def begin(self, stage: str, unit: Unit) -> None:
        number = self._total - sum(map(len, self._left.values())) + 1
        left = duration(self.seconds_left())
        print(f"[{number}/{self._total}] {stage} {unit.name}; about {left} left", flush=True)
        self._started = time.monotonic()

    def finish(self, stage: str) -> None:
        seconds = time.monotonic() - self._started
        self._paces[stage].append(seconds / self._left[stage].pop(0))
        self._budgets[stage] = self._budgets.get(stage, math.inf) - seconds

    def abandon(self, stage: str) -> None:
        self._left[stage].clear()
