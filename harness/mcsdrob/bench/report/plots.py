"""Hands data to the gnuplot scripts beside this file."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mcsdrob.bench.report import paper
from mcsdrob.bench.report.data import SATURATED, Data, busy, where


def _plot(script: str, tables: Mapping[str, pd.DataFrame], **words: str) -> str:
    lines = [f'{name} = "{text}"' for name, text in words.items()]
    for name, frame in tables.items():
        lines += [f"${name} << END", frame.to_csv(index=False, na_rep="0").strip(), "END"]
    lines += [Path(__file__).with_name(name).read_text() for name in ("style.gp", script)]
    command = ["env", "LC_ALL=C.UTF-8", "gnuplot"]
    return subprocess.check_output(command, input="\n".join(lines), encoding="utf-8")


def _bars(figures: Mapping[int, Mapping[str, tuple[float, float]]]) -> pd.DataFrame:
    """Workers, then thousands of operations per second and their deviation for each server."""
    rows = []
    for workers, servers in figures.items():
        rows.append({"workers": float(workers)})
        for name, (value, percent) in servers.items():
            rows[-1] |= {name: value / 1000, f"{name} sd": value / 1000 * percent / 100}
    return pd.DataFrame(rows).astype({"workers": int})


def figure5(data: Data) -> str:
    frame = where(data["ycsb"], workload="paper")
    titles = {"stock": "stock", "off": "TLSF (off)"}
    titles |= {backend: f"SDRoB ({backend})" for backend in data.run.backends}
    tables = {}
    for phase, theirs in paper.THROUGHPUT.items():
        ours = {}
        for workers in frame["workers"].unique():
            slices = where(frame, phase=phase, workers=workers)
            ours[workers] = {
                title: paper.over_rounds(slices, "throughput", name)
                for name, title in titles.items()
            }
        tables[f"our_{phase}"] = _bars(ours)
        names = ("stock", "TLSF", "SDRoB")
        named = {count: dict(zip(names, row, strict=True)) for count, row in theirs.items()}
        tables[f"paper_{phase}"] = _bars(named)

    cores = frame["server_cores"].max()
    note = f"server on {cores} core" if cores == 1 else f"server on up to {cores} cores"
    if any(busy(slices) < SATURATED for _, slices in frame.groupby(["phase", "workers"])):
        note += ", not always saturated"
    return _plot("figure5.gp", tables, servers=str(len(titles)), note=note)


def timeline(data: Data) -> str:
    frame = data["timeline"]
    curves = pd.DataFrame(
        {
            "contender": frame["contender"],
            "seconds": (frame["start_ns"] + frame["wall_ns"] / 2) / 1e9,
            "hit_rate": (100 * frame["hits"] / frame["operations"]).round(2),
            "throughput": (frame["throughput"] / 1000).round(2),
        }
    )
    attacks = where(frame, contender="stock", attacked=1)["start_ns"] / 1e9
    names = list(frame["contender"].unique())
    tables = {name.replace("+", "_"): where(curves, contender=name) for name in names}
    recovering = [name.removesuffix("+recovery") for name in names if "+" in name]
    return _plot(
        "timeline.gp",
        tables,
        backends=" ".join(data.run.backends),
        recovering=" ".join(recovering),
        attacks=" ".join(f"{seconds:.3f}" for seconds in attacks),
        duration=f"{(frame['start_ns'] + frame['wall_ns']).max() / 1e9:.0f}",
    )
