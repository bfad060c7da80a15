"""sdrob-verify: exits 0 if the object is safe in a domain, 1 with findings, 2 on an error."""

import argparse
import importlib
import re
import sys
from pathlib import Path

from libc_table import WRAPPED, WRAPPER_PREFIX, is_trusted

from .elf import COMMON, ObjectFile, Unreadable

# glibc's headers rename some functions, depending on the C standard and on _FORTIFY_SOURCE.
_RENAMED = re.compile(r"^__isoc(?:99|23)_(\w+)$|^__(\w+)_chk$")
_IMPLIED = re.compile(
    r"sdrob_checks|sdrob_check_(store|string|stack|return|call)|_GLOBAL_OFFSET_TABLE_|"
    r"__stack_chk_(fail|guard)"
)


def _import_findings(file: ObjectFile, listing: Path | None) -> list[str]:
    findings = [f"{name}: used without its wrapper" for name in sorted(file.undefined & WRAPPED)]
    if listing:
        allowed = set(re.sub(r"#.*", "", listing.read_text()).split())
        names = {name.removeprefix(WRAPPER_PREFIX) for name in file.undefined} - allowed
        findings += [
            f"{name}: import not listed in {listing}"
            for name in sorted(names)
            if not _IMPLIED.fullmatch(name) and _RENAMED.sub(r"\1\2", name) not in allowed
        ]
    return findings


def _data_findings(file: ObjectFile) -> list[str]:
    """The loader makes .data.rel.ro read-only once it has relocated it."""
    sections = {name for name in file.writable_sections if not name.startswith(".data.rel.ro")}
    named = [
        symbol
        for symbol in file.symbols
        if symbol.place.section in sections | {COMMON}
        and symbol.name not in (symbol.place.section, "$d")
    ]
    unnamed = sections - {symbol.place.section for symbol in named}
    return [f"{symbol.name}: writable data" for symbol in named] + [
        f"{section}: writable data" for section in sorted(unnamed)
    ]


def _code_findings(file: ObjectFile) -> list[str]:
    processor = importlib.import_module(f".{file.architecture}", __package__)
    prover = processor.Prover(file, is_trusted)
    return [
        f"{at.function}: {problem}: `{at.text}` at {at.place.section}+{at.place.offset:#x}"
        for at, problem in prover.findings()
    ]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="sdrob-verify", description=__doc__)
    parser.add_argument(
        "--imports", type=Path, metavar="FILE", help="allow only these imports, one name a line"
    )
    parser.add_argument(
        "--unchecked", action="store_true", help="for code that runs on pku: skip the instructions"
    )
    parser.add_argument("--allow-data", action="store_true", help="accept writable static data")
    parser.add_argument("object", help="a relocatable object (.o)")
    options = parser.parse_args(arguments)
    try:
        file = ObjectFile(options.object)
        findings = _import_findings(file, options.imports)
        findings += [] if options.allow_data else _data_findings(file)
        findings += [] if options.unchecked else _code_findings(file)
    except (Unreadable, OSError, UnicodeDecodeError) as error:
        print(f"sdrob-verify: {error}", file=sys.stderr)
        return 2
    for finding in findings:
        print(f"{options.object}: {finding}", file=sys.stderr)
    return 1 if findings else 0
