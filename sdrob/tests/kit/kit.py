"""Paths and helpers shared by the tests of the library's tools, examples and installation."""

import os
import subprocess
from pathlib import Path

from mcsdrob.processor import RUN_TARGET

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
KIT = BUILD / "kit"


def run(*command, env=None, timeout=120, **options):
    is_built = Path(command[0]).is_relative_to(BUILD)
    return subprocess.run(
        [str(word) for word in (*(RUN_TARGET if is_built else ()), *command)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        **options,
    )


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def system_library(name):
    return Path(output("cc", f"-print-file-name={name}").strip()).resolve()
