#!/usr/bin/env python3
"""Fails if a folder of C code uses a higher layer, or if its modules use each other in a cycle.

LAYERS lies at the top of the folder. Each line is a layer, lowest first: a name, then patterns for
its files (`!PATTERN` leaves some out). A line `entry PATTERN...` names symbols that any layer may
call. A module is a .c file with the header of the same name. One module uses another if it includes
it, or if its object refers to a symbol of the other's. Each object needs its .d file beside it.
"""

import argparse
import graphlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

# The user, the used, and how.
Use = tuple[Path, Path, str]


class Layers:
    def __init__(self, table: Path) -> None:
        self.root = table.resolve().parent
        rows = [line.partition("#")[0].split() for line in table.read_text().splitlines()]
        self.entries = [pattern for row in rows if row[:1] == ["entry"] for pattern in row[1:]]
        self.rows = [row for row in rows if row and row[0] != "entry"]

    def name(self, file: Path) -> str:
        return str(file.relative_to(self.root))

    def level(self, file: Path) -> int:
        for level, (_, *patterns) in enumerate(self.rows):
            hits = [each for each in patterns if fnmatch(self.name(file), each.lstrip("!"))]
            if hits and not any(each.startswith("!") for each in hits):
                return level
        sys.exit(f"{file}: is in no layer")


def source_of(object_file: Path) -> Path:
    rule = object_file.with_suffix(".d").read_text().replace("\\\n", " ")
    return Path(rule.partition(": ")[2].split()[0]).resolve()


def includes(sources: list[Path], folders: list[Path], root: Path) -> Iterator[Use]:
    waiting, seen = list(sources), set(sources)
    while waiting:
        file = waiting.pop()
        for name in re.findall(r'^\s*#\s*include\s+"(.+?)"', file.read_text(), re.MULTILINE):
            places = ((folder / name).resolve() for folder in [file.parent, *folders])
            header = next((place for place in places if place.is_file()), None)
            if header and header.is_relative_to(root):
                yield file, header, f'includes "{name}"'
                if header not in seen:
                    seen.add(header)
                    waiting.append(header)


def references(sources: dict[str, Path], entries: list[str]) -> Iterator[Use]:
    command = [os.environ.get("NM", "nm"), "--portability", "--print-file-name", "--extern-only"]
    listing = subprocess.check_output([*command, *sources], text=True)
    symbols = re.findall(r"^(.+): (\S+) (\w)", listing, re.MULTILINE)
    homes = {name: sources[file] for file, name, kind in symbols if kind not in "Uwv"}
    for file, name, kind in symbols:
        if kind == "U" and name in homes and not any(fnmatch(name, each) for each in entries):
            yield sources[file], homes[name], f"refers to {name}"


def faults(layers: Layers, uses: list[Use]) -> Iterator[str]:
    graph: dict[Path, set[Path]] = {}
    for user, used, how in uses:
        low, high = layers.level(user), layers.level(used)
        if high > low:
            yield f"{user}: {how}, but {layers.rows[high][0]} lies above {layers.rows[low][0]}"
        ends = [file.with_suffix("") if file.suffix in ".c.h" else file for file in (user, used)]
        if ends[0] != ends[1]:
            graph.setdefault(ends[0], set()).add(ends[1])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as cycle:
        yield "modules in a cycle: " + " -> ".join(map(layers.name, reversed(cycle.args[1])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path, metavar="LAYERS")
    parser.add_argument("-I", dest="folders", type=Path, action="append", default=[])
    parser.add_argument("objects", nargs="+", metavar="OBJECT")
    arguments = parser.parse_intermixed_args()
    layers = Layers(arguments.layers)
    sources = {name: source_of(Path(name)) for name in arguments.objects}
    sources = {name: file for name, file in sources.items() if file.is_relative_to(layers.root)}
    if not sources:
        sys.exit(f"none of the objects was built from {layers.root}")
    uses = [
        *includes(list(sources.values()), arguments.folders, layers.root),
        *references(sources, layers.entries),
    ]
    sys.exit("\n".join(faults(layers, uses)) or None)


if __name__ == "__main__":
    main()
