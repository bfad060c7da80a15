"""Lists what would roll back if a domain reached it: calls that the library has no answer for, and
on soft, code that was built without the checks. Give the files of a library and of the libraries
that it uses. Exits 0 if there is nothing, 1 with findings, 2 on an error."""

import argparse
import re
import sys
from pathlib import Path

from libc_table import WRAPPED, is_trusted

from .contents import Contents, Unreadable

# Symbols that are not calls, and calls that are made only while a file is loaded or unloaded.
_NOT_CALLED = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|__gmon_start__|_ITM_\w+|__cxa_finalize|__libc_start_main|__dso_handle"
    r"|std(in|out|err)|_*environ|_*(tzname|timezone|daylight)|__stack_chk_guard"
)


def _findings(contents: Contents, backend: str) -> list[str]:
    defined = contents.checked | contents.unchecked | contents.data
    calls = {
        name
        for name in contents.imports - defined
        if not is_trusted(name) and not _NOT_CALLED.fullmatch(name)
    }
    if backend == "pku":
        return [f"import {name}" for name in sorted(calls - WRAPPED)]
    if contents.unchecked and not contents.checked:
        return ["unchecked code: all of it; build it with sdrob-cc"]
    return [f"import {name}" for name in sorted(calls)] + [
        f"unchecked code: {name}" for name in sorted(contents.unchecked)
    ]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="sdrob-imports", description=__doc__)
    parser.add_argument("--backend", choices=("soft", "pku"), default="soft")
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a .so, .a or .o file")
    options = parser.parse_args(arguments)
    contents = Contents()
    try:
        for path in options.files:
            contents.add(path)
    except Unreadable as error:
        print(f"sdrob-imports: {error}", file=sys.stderr)
        return 2
    findings = _findings(contents, options.backend)
    for finding in findings:
        print(finding)
    if contents.writable_bytes:
        print(f"note: {contents.writable_bytes} bytes of globals; see sdrob_place_library")
    return 1 if findings else 0
