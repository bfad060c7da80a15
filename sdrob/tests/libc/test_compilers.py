"""sdrob-cc and sdrob-c++ under the commands that build systems give a compiler."""

import os
import subprocess
from pathlib import Path

import pytest

BIN = Path(os.environ["BUILD"]) / "bin"
PROBE = """#include <stdio.h>
int main(int count, char **words) { char text[9]; return snprintf(text, 9, "%s", *words) < count; }
"""
LIBRARY = "long poke(void *address) { return *(char *)address = 1; }\n"
PROGRAM = """#include <sdrob.h>
#ifdef __cplusplus
extern "C"
#endif
long poke(void *);
static char root;
int main(void) {
    return sdrob_call(1, poke, &root, 1, 0) != SDROB_OK || sdrob_call(1, poke, &root, 0, 0) != 1 ||
           sdrob_last_fault()->cause != SDROB_CAUSE_STORE;
}
"""


@pytest.fixture
def shell(tmp_path):
    sources = {"probe.c": PROBE, "poke.c": LIBRARY, "main.c": PROGRAM, "main.cc": PROGRAM}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    settings = {"CC": "sdrob-cc", "CXX": "sdrob-c++", "SDROB_BACKEND": "soft"}
    environment = os.environ | settings | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    for name in ("SDROB_CC", "SDROB_CXX", "MAKEFLAGS"):
        environment.pop(name, None)

    def run(command):
        return subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, text=True, capture_output=True
        )

    return run


@pytest.mark.parametrize("compiler", ["$TARGET_GCC", "$TARGET_CLANG"])
@pytest.mark.parametrize(
    "command",
    [
        "$CC probe.c && $RUN ./a.out",
        "$CC -Wl,--as-needed -lm -x c - <probe.c && $RUN ./a.out",
        "$CC -Werror -E probe.c >probe.i && $CC -Werror -MM probe.c && $CC -Werror -S probe.i",
        "$CC -Werror -c poke.c && $CC -r poke.o -o 'a b.o' && $CC main.c 'a b.o' && $RUN ./a.out",
        "$CC -O2 -flto -fomit-frame-pointer poke.c main.c && $RUN ./a.out",
        "$CC -fPIC -shared -Wl,-z,defs poke.c -o a.so && $CXX main.cc ./a.so && $RUN ./a.out",
        "$CC --version && $CC -dumpmachine && $CC -v 2>&1",
    ],
)
def test_commands_work_in_silence(shell, compiler, command):
    result = shell(f'export SDROB_CC="{compiler}" RUN=$RUN_TARGET; {command}')
    assert (result.returncode, result.stderr) == (0, "")


def test_a_missing_function_stays_missing(shell):
    result = shell("echo 'char no_such(); int main() { return no_such(); }' | $CC -x c -")
    assert result.returncode != 0
    assert "no_such" in result.stderr


def test_it_refuses_to_call_itself(shell):
    result = shell("SDROB_CC=sdrob-cc $CC probe.c")
    assert result.returncode == 1
    assert "must name the real compiler" in result.stderr


@pytest.mark.skipif(bool(os.environ.get("RUN_TARGET")), reason="needs a native build")
def test_meson(shell, tmp_path):
    (tmp_path / "meson.build").write_text("""project('poke', 'c')
cc = meson.get_compiler('c')
assert(cc.has_function('vsnprintf', prefix: '#include <stdio.h>'))
assert(cc.has_function('cos', dependencies: cc.find_library('m')))
executable('main', 'main.c', link_with: shared_library('poke', 'poke.c'))
""")
    result = shell("meson setup built && meson compile -C built && built/main")
    assert result.returncode == 0, result.stdout + result.stderr
