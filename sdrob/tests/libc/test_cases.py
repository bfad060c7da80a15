"""Runs the cases of this folder, as each compiler and set of options built them."""

import os
import subprocess
from pathlib import Path

import pytest

BUILT = Path(os.environ["BUILD"]) / "libc-tests"
GUEST = Path(__file__).resolve().parents[3] / "scripts" / "pku-guest.sh"
VARIANTS = ["plain", "fortified", "clang"]
RUN_TARGET = os.environ.get("RUN_TARGET", "").split()


def assert_all_ok(command, **settings):
    environment = os.environ | {"LC_ALL": "C", "TZ": "UTC"} | settings
    result = subprocess.run(command, env=environment, text=True, capture_output=True)
    lines = result.stdout.splitlines()
    assert [line for line in lines if not line.endswith(": ok")] == []
    assert (result.returncode, bool(lines)) == (0, True), result.stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_soft(variant):
    assert_all_ok([*RUN_TARGET, BUILT / variant / "driver"], SDROB_BACKEND="soft")


@pytest.mark.skipif(os.environ.get("HAS_PKU") == "", reason="pku is for x86-64")
def test_pku():
    drivers = [BUILT / variant / "driver" for variant in VARIANTS]
    script = 'for driver; do "$driver" || exit; done'
    assert_all_ok([GUEST, "sh", "-c", script, "sh", *drivers], SDROB_BACKEND="pku")
