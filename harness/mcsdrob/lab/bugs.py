"""The reopened bugs, as the scripts in exploits/ describe them."""

import runpy
import sys
from pathlib import Path
from typing import Protocol

from mcsdrob.server import ROOT

EXPLOITS = ROOT / "exploits"


class Bug(Protocol):
    """The part of exploits/crash.py's Bug that matters here."""

    name: str
    summary: str
    request: bytes
    flags: tuple[str, ...]


def script(name: str) -> Path:
    return EXPLOITS / f"{name}.py"


def _load(name: str) -> Bug:
    # The scripts stand alone, outside this package, and import their helper from beside them.
    sys.path.insert(0, str(EXPLOITS))
    try:
        bug: Bug = runpy.run_path(str(script(name)))["BUG"]
    finally:
        sys.path.remove(str(EXPLOITS))
    return bug


def _names() -> list[str]:
    series = (ROOT / "patches/lab/series").read_text().split()
    return [patch.removesuffix(".patch") for patch in series if patch != "announce.patch"]


BUGS = {name: _load(name) for name in _names()}
