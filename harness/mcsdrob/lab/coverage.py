"""Sums the counters that `make coverage` has left, for each folder of trusted code."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from mcsdrob.server import ROOT

GATES = "memcached/root/gates"
_LEAST_FOR_GATES = 95


def _lines_by_folder(covered: list[str]) -> tuple[Counter[str], Counter[str]]:
    export = subprocess.run(
        ["llvm-cov", "export", "--summary-only", *covered], stdout=subprocess.PIPE, check=True
    )
    run: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for file in json.loads(export.stdout)["data"][0]["files"]:
        folder = "/".join(Path(file["filename"]).relative_to(ROOT).parent.parts[:3])
        run[folder] += file["summary"]["lines"]["covered"]
        total[folder] += file["summary"]["lines"]["count"]
    return run, +total


def main() -> int:
    parser = argparse.ArgumentParser(prog="mcsdrob.lab.coverage", description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder with the counters")
    build = parser.parse_args().build
    profile, listing = build / "merged.profdata", build / "lines.txt"
    subprocess.run(["llvm-profdata", "merge", "-o", profile, build / "counters"], check=True)
    covered = [f"--instr-profile={profile}", f"{build}/bin/memcached"]
    covered += [f"{ROOT}/memcached/root", f"{ROOT}/sdrob/src"]
    with listing.open("wb") as output:
        subprocess.run(["llvm-cov", "show", *covered], stdout=output, check=True)

    run, total = _lines_by_folder(covered)
    for folder, count in sorted(total.items()):
        print(f"{folder:28}{run[folder]:6} of{count:6} lines{run[folder] / count:8.1%}")
    print(f"{'all':28}{run.total():6} of{total.total():6} lines{run.total() / total.total():8.1%}")
    print(f"Each line's count is in {listing}")
    if 100 * run[GATES] < _LEAST_FOR_GATES * total[GATES] or not total[GATES]:
        print(f"coverage: the gates need {_LEAST_FOR_GATES}%", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
