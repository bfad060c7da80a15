"""The functions outside checked code that a domain may call: libc.def and libc.d/*.def. The pass
and the verifier share this list and nothing else."""

import os
import re
from pathlib import Path

_HOME = Path(__file__).resolve().parent


def _applies(path: Path) -> bool:
    """glibc-2.N.def lists what came with that release. With an older one, a configure script must
    not find those functions."""
    needed = re.fullmatch(r"glibc-2\.(\d+)", path.stem)
    return not needed or int(needed[1]) <= int(str(os.confstr("CS_GNU_LIBC_VERSION")).split(".")[1])


_FILES = [_HOME / "libc.def", *filter(_applies, _HOME.glob("libc.d/*.def"))]
_LISTED = re.findall(r"^(\w+)\((\w+)\)$", "\n".join(map(Path.read_text, _FILES)), re.MULTILINE)

WRAPPER_PREFIX = "sdrob_libc_"
WRAPPED = frozenset(name for kind, name in _LISTED if kind == "WRAPPED")
_HARMLESS = frozenset(name for kind, name in _LISTED if kind != "WRAPPED")


def is_trusted(name: str) -> bool:
    """Whether a domain may call this external function although it is not checked code."""
    return name in _HARMLESS or name.startswith("sdrob_")
