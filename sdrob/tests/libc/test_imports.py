"""sdrob-imports, on small libraries with known faults."""

import os
import subprocess
from pathlib import Path

import pytest

BIN = Path(os.environ["BUILD"]) / "bin"
SOURCES = {
    "good.c": """#include <stdio.h>
        #include <stdlib.h>
        void *good(char *text, int *n) {
            sscanf(text, "%d", n); fputs(text, stderr); return malloc(*n); }""",
    "bad.c": """#include <dirent.h>
        int helper(void), count[100];
        void *bad(char *path) { count[helper()]++; return opendir(path); }""",
    "helper.c": '__attribute__((visibility("hidden"))) int helper(void) { return 1; }',
}
NOTE = "note: 4"


@pytest.fixture
def imports(tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}

    def run(build, arguments):
        options = {"shell": True, "cwd": tmp_path, "env": environment}
        subprocess.run(build, check=True, **options)
        result = subprocess.run(
            f"sdrob-imports {arguments}", text=True, capture_output=True, **options
        )
        lines = (result.stdout + result.stderr).splitlines()
        return result.returncode, [NOTE if line.startswith(NOTE) else line for line in lines]

    return run


def test_a_clean_library(imports):
    assert imports("sdrob-cc -shared -fPIC good.c -o a.so", "a.so") == (0, [])


def test_an_import_is_found_unless_another_file_defines_it(imports):
    build = "sdrob-cc -c bad.c helper.c"
    assert imports(build, "bad.o") == (1, ["import helper", "import opendir", NOTE])
    assert imports("true", "bad.o helper.o") == (1, ["import opendir", NOTE])


@pytest.mark.parametrize("link", ["ar rc a bad.o helper.o", "sdrob-cc -shared bad.o helper.o -o a"])
def test_unchecked_code_is_found(imports, link):
    build = f"sdrob-cc -fPIC -c bad.c && $TARGET_GCC -fPIC -c helper.c && {link}"
    assert imports(build, "a") == (1, ["import opendir", "unchecked code: helper", NOTE])


def test_a_prebuilt_library_suits_only_pku(imports):
    build = "gcc -shared -fPIC good.c -o a.so && gcc -shared -fPIC bad.c helper.c -o b.so"
    assert imports(build, "--backend pku a.so") == (0, [])
    assert imports("true", "--backend pku b.so") == (1, ["import opendir", NOTE])
    assert imports("true", "a.so") == (1, ["unchecked code: all of it; build it with sdrob-cc"])


@pytest.mark.parametrize(
    "make", ["true", "mkdir a", "touch a", "cp good.c a", "head -c 900 /bin/sh >a"]
)
def test_a_bad_file_gets_one_line(imports, make):
    status, lines = imports(make, "a")
    assert (status, len(lines)) == (2, 1)
    assert lines[0].startswith("sdrob-imports: a: ")
