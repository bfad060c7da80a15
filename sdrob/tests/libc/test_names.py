"""The lists of libc's functions against the names that this machine's glibc has."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TOOLCHAIN = Path(__file__).resolve().parents[2] / "toolchain"
SPELLINGS = ["__{}_chk", "__isoc99_{}", "__isoc23_{}", "__{}_2", "{}64", "__xpg_{}"]


def output(*command):
    return subprocess.run(command, text=True, capture_output=True, check=True).stdout


def exported(library):
    path = output("gcc", f"-print-file-name={library}").strip()
    return set(re.findall(r" (\w+)@@", output("nm", "--dynamic", "--defined-only", path)))


def listed():
    files = [TOOLCHAIN / "libc.def", *TOOLCHAIN.glob("libc.d/*.def")]
    return {
        name for file in files for name in re.findall(r"^\w+\((\w+)\)$", file.read_text(), re.M)
    }


def test_every_spelling_of_a_listed_function_is_listed():
    names = listed()
    spellings = {spelling.format(name) for name in names for spelling in SPELLINGS}
    spellings -= {"strtof64", "wcstof64"}  # other functions, for _Float64
    assert spellings & exported("libc.so.6") - names == set()


@pytest.mark.parametrize(
    ("symbol", "name"),
    [("__isoc23_strtol", "strtol"), ("__isoc23_strtoull", "strtoull"), ("__memcpy_chk", "memcpy")],
)
def test_a_listed_import_may_have_another_spelling(symbol, name, tmp_path):
    source, built, imports = tmp_path / "f.c", tmp_path / "f.o", tmp_path / "imports.txt"
    source.write_text(f'void g(void) __asm__("sdrob_libc_{symbol}"); void f(void) {{ g(); }}')
    output("gcc", "-c", "-o", built, source)
    command = [TOOLCHAIN / "sdrob-verify", "--unchecked", "--imports", imports, built]
    for listing, status in ((name, 0), ("strlen", 1)):
        imports.write_text(listing)
        assert subprocess.run(command, capture_output=True).returncode == status


def test_every_wrapper_is_listed_and_every_listed_one_exists():
    sys.path.insert(0, str(TOOLCHAIN))
    from libc_table import WRAPPED

    library = Path(os.environ["BUILD"]) / "lib" / "libsdrob.so.1"
    wrappers = set(re.findall(r" sdrob_libc_(\w+)@@", output("nm", "--dynamic", library)))
    assert WRAPPED - wrappers == set()
    assert wrappers - listed() == set()


@pytest.mark.parametrize(
    "header",
    ["complex", "ctype", "fenv", "inttypes", "locale", "math", "string", "time", "uchar", "wctype"],
)
def test_a_header_of_the_c_standard_is_covered(header, tmp_path):
    (tmp_path / "f.c").write_text(f"#include <{header}.h>")
    output("gcc", "-std=c17", "-fsyntax-only", "-aux-info", tmp_path / "f.txt", tmp_path / "f.c")
    declared = set(re.findall(r"extern .*?\b([a-z]\w+) \(", (tmp_path / "f.txt").read_text()))
    assert declared
    assert declared - listed() == set()
