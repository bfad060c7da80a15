"""Tables 2, 3 and 4 of "Unlimited Lives" (arXiv:2205.03205v1), with our figures beside them."""

import pandas as pd

from mcsdrob.bench.report.data import Data, against, mean, samples, where
from mcsdrob.bench.report.markdown import saturation
from mcsdrob.bench.report.tables import Rows

# Mean and standard deviation, in microseconds.
ROLLBACK = {"no": (3.46, 0.9), "yes": (228_376.99, 2500.0)}

# Mean in KiB and relative deviation in percent, of the baseline and of SDRoB.
PEAK_RSS = ((14_535_444.8, 1.19), (14_598_972.8, 1.18))

# By workers: mean operations per second and deviation in percent, of baseline, TLSF and SDRoB.
THROUGHPUT = {
    "load": {
        1: ((84_223, 0.38), (84_093, 0.62), (78_670, 0.65)),
        2: ((117_062, 0.53), (116_802, 0.29), (111_898, 0.24)),
        4: ((158_243, 0.33), (157_716, 1.11), (153_488, 0.51)),
        8: ((162_210, 0.61), (161_221, 1.09), (160_378, 0.79)),
    },
    "run": {
        1: ((100_719, 0.42), (100_332, 0.31), (93_328, 0.46)),
        2: ((156_458, 0.45), (156_256, 0.50), (148_779, 0.28)),
        4: ((226_251, 0.38), (224_673, 1.01), (217_911, 0.48)),
        8: ((237_928, 0.50), (237_426, 0.46), (233_896, 0.40)),
    },
}

_COLUMNS = ("Baseline", "TLSF", "SDRoB")
_CHANGES = ((1, 0), (2, 1), (2, 0))


def _spread(value: float, percent: float) -> str:
    return f"{value:,.0f}" if pd.isna(percent) else f"{value:,.0f} ±{percent:.2f}%"


def over_rounds(frame: pd.DataFrame, column: str, name: str) -> tuple[float, float]:
    """The mean and the relative standard deviation of rounds, as the paper has them of runs."""
    groups = samples(frame, column, contender=name).groupby(level="round")
    rounds = pd.Series([mean(values).value for _, values in groups])
    return rounds.mean(), 100 * rounds.std() / rounds.mean()


def table2(data: Data) -> Rows:
    for zeroing, suffix in (("no", ""), ("yes", "+scrub")):
        figures = {"Paper": ROLLBACK[zeroing]}
        for name in (*(backend + suffix for backend in data.run.backends), "floor"):
            latencies = samples(data["rollback"], "latency_us", contender=name)
            figures[f"Here, {name.removesuffix('+scrub')}"] = (latencies.mean(), latencies.std())
        cells = {title: f"{value:,.2f} ±{sd:,.1f}" for title, (value, sd) in figures.items()}
        yield {"Zeroing of domain data": zeroing, **cells}


def table3(data: Data) -> Rows:
    frame = data["memory"]
    sources = [("Paper", 10**7, PEAK_RSS)]
    for backend in data.run.backends:
        peaks = (over_rounds(frame, "peak_kib", "stock"), over_rounds(frame, "peak_kib", backend))
        sources.append((f"Here, {backend}", frame["items"].max(), peaks))
    for source, items, (baseline, sdrob) in sources:
        yield {
            "Source": source,
            "Items": f"{items:,}",
            "Baseline": _spread(*baseline),
            "SDRoB": _spread(*sdrob),
            "Increase": f"{sdrob[0] / baseline[0] - 1:+.2%}",
        }


def table4(data: Data, phase: str) -> Rows:
    frame = where(data["ycsb"], workload="paper", phase=phase)
    for workers, theirs in THROUGHPUT[phase].items():
        row: dict[str, object] = {"Workers": workers, "Source": "Paper"}
        row |= {title: _spread(*figure) for title, figure in zip(_COLUMNS, theirs, strict=True)}
        for a, b in _CHANGES:
            row[f"{_COLUMNS[a]}/{_COLUMNS[b]}"] = f"{theirs[a][0] / theirs[b][0] - 1:+.2%}"
        yield row | {"Server busy": "not saturated" if workers == 8 else "saturated"}

        if (slices := where(frame, workers=workers)).empty:
            continue
        for backend in data.run.backends:
            names = ("stock", "off", backend)
            row = {"Workers": workers, "Source": f"Here, {backend}"}
            for title, name in zip(_COLUMNS, names, strict=True):
                row[title] = _spread(*over_rounds(slices, "throughput", name))
            for a, b in _CHANGES:
                change = against(slices, "throughput", names[a], names[b]).value - 1
                row[f"{_COLUMNS[a]}/{_COLUMNS[b]}"] = f"{change:+.2%}"
            yield row | {"Server busy": saturation(where(slices, contender=backend))}
