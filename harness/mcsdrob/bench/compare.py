"""A quick comparison of server CPU per request, for tuning.

Each SERVER is a path or a name in $BUILD/bin, then any `-o` options after commas:
memcached,sdrob_backend=off. The first is the baseline, and also runs against itself.
"""

import argparse
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from mcsdrob.bench import BenchError, estimate
from mcsdrob.bench.contenders import Contender
from mcsdrob.bench.native import Load, run_round
from mcsdrob.bench.turns import Row
from mcsdrob.server import StartError

CYCLES = 10
MINIMUM_ROUNDS = 3


def parse_server(position: int, text: str) -> Contender:
    program, *options = text.split(",")
    path = Path(program).resolve(strict=True) if "/" in program else program
    return Contender(f"{position}: {text}", path, tuple(options))


def per_request(rounds: list[list[Row]], depth: int, column: str) -> dict[str, list[list[float]]]:
    """Microseconds per request by contender, round and cycle."""
    costs: dict[str, list[list[float]]] = defaultdict(lambda: [[] for _ in rounds])
    for index, rows in enumerate(rounds):
        for row in rows:
            if row["depth"] == depth:
                cost = int(row[column]) / int(row["operations"]) / 1000
                costs[str(row["contender"])][index].append(cost)
    return costs


def print_depth(rounds: list[list[Row]], depth: int, names: list[str]) -> None:
    cpu, wall = per_request(rounds, depth, "cpu_ns"), per_request(rounds, depth, "wall_ns")
    print(f"depth {depth}, {len(rounds)} rounds")
    print(f"  {'CPU µs/request':>14}  {'ratio (95% interval)':24}  busy  server")
    for name in names:
        paired = zip(cpu[name], cpu[names[0]], strict=True)
        ratio = estimate.ratio([a / b for a, b in zip(*pair, strict=True)] for pair in paired)
        cost = estimate.mean(cpu[name]).value
        busy = cost / estimate.mean(wall[name]).value
        print(f"  {cost:14.3f}  {'' if name == names[0] else ratio.text():24}  {busy:4.0%}  {name}")


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m mcsdrob.bench.compare", description=__doc__)
    parser.add_argument("servers", metavar="SERVER", nargs="+")
    parser.add_argument("--depth", type=positive, action="append", help="may be repeated")
    parser.add_argument("--seconds", type=positive, default=20)
    parser.add_argument("--value-size", type=positive, default=Load.value_size)
    parser.add_argument("--keys", type=positive, default=Load.keys)
    arguments = parser.parse_args()
    cycles = dict.fromkeys(arguments.depth or [1], CYCLES)
    load = Load(keys=arguments.keys, value_size=arguments.value_size)

    rounds: list[list[Row]] = []
    deadline = time.monotonic() + arguments.seconds
    try:
        contenders = [parse_server(*numbered) for numbered in enumerate(arguments.servers, 1)]
        contenders.insert(1, replace(contenders[0], name="control: the first again"))
        while len(rounds) < MINIMUM_ROUNDS or time.monotonic() < deadline:
            rounds.append(run_round(dict.fromkeys(contenders, load), cycles))
    except (BenchError, StartError, OSError) as error:
        sys.exit(f"compare: {error}")
    for depth in cycles:
        print_depth(rounds, depth, [contender.name for contender in contenders])


if __name__ == "__main__":
    main()
