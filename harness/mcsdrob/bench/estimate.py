"""Ratios with confidence intervals, and what they say about a target.

Slices of one round share their processes, and so the luck of one address layout. Only rounds are
independent, so each round gives one number and the interval comes from those.
"""

import enum
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

TRIM = 0.1
CONFIDENCE = 0.95


class Verdict(enum.Enum):
    MET = "met"
    NOT_MET = "not met"
    UNRESOLVED = "unresolved"
    NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% confidence interval, which is unbounded after a single round."""

    value: float
    low: float
    high: float

    def at_most(self, limit: float) -> Verdict:
        if self.high <= limit:
            return Verdict.MET
        return Verdict.NOT_MET if self.low > limit else Verdict.UNRESOLVED

    def at_least(self, limit: float) -> Verdict:
        return Estimate(-self.value, -self.high, -self.low).at_most(-limit)

    def text(self, digits: int = 3, unit: str = "") -> str:
        value = f"{self.value:.{digits}f}{unit}"
        if math.isinf(self.high):
            return f"{value} (one round)"
        return f"{value} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def trimmed_mean(values: Iterable[float]) -> float:
    """Drops a tenth at each end: the slices that something else on the machine disturbed."""
    ordered = sorted(values)
    dropped = int(len(ordered) * TRIM)
    return statistics.fmean(ordered[dropped : len(ordered) - dropped])


def mean(rounds: Iterable[Iterable[float]]) -> Estimate:
    """The mean over rounds of each round's trimmed mean."""
    values = [trimmed_mean(samples) for samples in rounds]
    centre = statistics.fmean(values)
    if len(values) < 2:
        return Estimate(centre, -math.inf, math.inf)
    from scipy import stats  # not at the top: `compare` may first have to find it

    error = statistics.stdev(values) / math.sqrt(len(values))
    margin = error * float(stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1))
    return Estimate(centre, centre - margin, centre + margin)


def ratio(rounds: Iterable[Sequence[float]]) -> Estimate:
    """The same for paired ratios, on a log scale, where 2 and 1/2 cancel."""
    logs = mean(map(math.log, ratios) for ratios in rounds)
    return Estimate(math.exp(logs.value), math.exp(logs.low), math.exp(logs.high))
