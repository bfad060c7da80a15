"""The reopened bugs, as the scripts in exploits/ describe them."""

import runpy
import sys
from pathlib import Path
from typing import Protocol

from mcsdrob.processor import IS_X86_64
from mcsdrob.server import ROOT

EXPLOITS = ROOT / "exploits"


class Bug(Protocol):
    """The part of exploits/crash.py's Bug that matters here."""

    name: str
    summary: str
    request: bytes
    flags: tuple[str, ...]
    in_domain: bool
    patch: str
    tls: bool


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


def _in_order_of_patches() -> list[Bug]:
    series = (ROOT / "patches/lab/series").read_text().split()
    bugs = [_load(path.stem) for path in sorted(EXPLOITS.glob("*-*.py"))]
    return sorted(bugs, key=lambda bug: series.index(f"{bug.patch or bug.name}.patch"))


BUGS = {bug.name: bug for bug in _in_order_of_patches()}

# On ARM64 a division by zero gives zero, so these crash nothing there.
DORMANT = () if IS_X86_64 else ("automove-window-zero", "proxy-rate-limit-zero")
