#!/usr/bin/env python3
"""Counts the lines of trusted source that a server binary links, comments and blank lines too.

These are all the files of memcached/root and memcached/include, each source file of the library
that the binary's debugging information names, and the library's headers that those include. Files
in a checked/ folder are built like a domain's own code, so they are not trusted and not counted.
Run it at the top of the tree from which the binary was built; an older release's will do.
"""

import argparse
import re
import subprocess
from collections import Counter
from pathlib import Path

LIBRARY = Path("sdrob/src")
SERVER = [Path("memcached/root"), Path("memcached/include")]
SOURCE_SUFFIXES = {".c", ".h", ".inc", ".def"}


def linked_library_sources(binary: Path) -> set[Path]:
    command = ["readelf", "--debug-dump=info", "--dwarf-depth=1", str(binary)]
    units = subprocess.check_output(command, text=True)
    names = re.findall(rf"DW_AT_name.*?({LIBRARY}/\S+)$", units, re.MULTILINE)
    return {Path(name) for name in names if "/checked/" not in name}


def with_headers(sources: set[Path]) -> set[Path]:
    folders = [LIBRARY, *{Path(*file.parts[:4]) for file in sources if file.parts[2] == "arch"}]
    found, waiting = set(sources), list(sources)
    while waiting:
        file = waiting.pop()
        for name in re.findall(r'#\s*include\s+"(.+?)"', file.read_text()):
            places = ((folder / name).resolve() for folder in [file.parent, *folders])
            headers = [place.relative_to(Path.cwd()) for place in places if place.is_file()][:1]
            waiting += [each for each in headers if LIBRARY in each.parents and each not in found]
            found.update(waiting)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--files", action="store_true", help="list files, not folders")
    arguments = parser.parse_args()
    sources = linked_library_sources(arguments.binary)
    if not sources:
        parser.error(f"{arguments.binary} has no debugging information for the library")
    files = with_headers(sources) | {Path("sdrob/include/sdrob.h")}
    files |= {file for top in SERVER for file in top.rglob("*") if file.suffix in SOURCE_SUFFIXES}
    lines: Counter[Path] = Counter()
    for file in files:
        lines[file if arguments.files else file.parent] += file.read_text().count("\n")
    for place, count in sorted(lines.items()):
        print(f"{count:6}  {place}")
    print(f"{lines.total():6}  in all")


if __name__ == "__main__":
    main()
