"""Small pieces of Markdown."""

from collections.abc import Iterable, Mapping

import pandas as pd

from mcsdrob.bench.report.data import SATURATED, busy


def table(rows: Iterable[Mapping[str, object]]) -> str:
    cells = [{title: str(value) for title, value in row.items()} for row in rows]
    return pd.DataFrame(cells).fillna("").to_markdown(index=False, disable_numparse=True)


def microseconds(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:.2f} s"
    return f"{value / 1000:.1f} ms" if value >= 1000 else f"{value:.2f} µs"


def saturation(frame: pd.DataFrame) -> str:
    share = busy(frame)
    return f"{share:.0%}" if share >= SATURATED else f"{share:.0%}, not saturated"
