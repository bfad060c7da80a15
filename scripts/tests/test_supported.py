"""What the build says on a system that it does not support, and what it pins for those it does."""

import os
import re
import subprocess
import sys

import pytest

from mcsdrob.server import ROOT

ENV = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
GCC = {"__GNUC__": 12, "__linux__": 1, "__LP64__": 1, "__GLIBC_MINOR__": 36}


def make(tmp_path, *arguments):
    command = ["make", f"BUILD={tmp_path}/build", *arguments]
    return subprocess.run(command, cwd=ROOT, env=ENV, capture_output=True, text=True)


def refusal(tmp_path, *arguments):
    result = make(tmp_path, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert not (tmp_path / "build").exists()
    [line] = result.stderr.splitlines()
    return line


def stand_in(tmp_path, target, changes):
    macros = [f"#define {name} {value}" for name, value in (GCC | changes).items() if value]
    compiler = tmp_path / "cc"
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-dumpmachine) echo {target} ;;\n'
        f"*) printf '%s\\n' {' '.join(map(repr, macros))} ;; esac\n"
    )
    compiler.chmod(0o755)
    return f"CC={compiler}"


@pytest.mark.parametrize(
    ("target", "changes", "words"),
    [
        ("x86_64-linux-gnu", {"__GNUC__": 10}, "unsupported compiler: GCC 10"),
        ("x86_64-alpine-linux-musl", {"__GLIBC_MINOR__": None}, "musl"),
        ("x86_64-linux-gnu", {"__GLIBC_MINOR__": 31}, "unsupported C library: glibc 2.31"),
        ("riscv64-linux-gnu", {}, "unsupported processor: riscv64"),
        ("i686-linux-gnu", {"__LP64__": None}, "unsupported processor: i686"),
        ("x86_64-linux-gnux32", {"__LP64__": None}, "64-bit"),
        ("x86_64-unknown-freebsd14", {"__linux__": None}, "needs Linux"),
    ],
)
def test_an_unsupported_system_gets_one_line(tmp_path, target, changes, words):
    assert words in refusal(tmp_path, stand_in(tmp_path, target, changes))


@pytest.mark.parametrize("goal", ["all", "install", "test", "lib"])
def test_clang_gets_one_line(tmp_path, goal):
    assert "unsupported compiler: clang" in refusal(tmp_path, "CC=clang", goal)


def test_a_missing_compiler_is_named(tmp_path):
    assert "does not run: no-such-cc" in refusal(tmp_path, "CC=no-such-cc")


@pytest.mark.parametrize("goal", ["help", "clean"])
def test_what_compiles_nothing_works_anywhere(tmp_path, goal):
    assert make(tmp_path, "CC=clang", goal).returncode == 0


def test_the_c_linters_are_pinned():
    packages = (ROOT / "scripts/packages/lint.txt").read_text().split()
    used = set(re.findall(r"clang-(?:format|tidy)-\d+", (ROOT / "scripts/lint.sh").read_text()))
    assert len(used) == 2
    assert used <= set(packages)


def test_the_python_tools_install_on_the_oldest_python():
    files = [f"--requirement={path}" for path in (ROOT / "scripts/requirements").glob("*.txt")]
    pip = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--target=unused"]
    subprocess.run([*pip, "--python-version=3.10", "--no-deps", *files], check=True)
