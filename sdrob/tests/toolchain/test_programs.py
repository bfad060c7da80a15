"""Runs the cases of the C files in this folder, built by each compiler, on each back end."""

import os
import subprocess
from pathlib import Path

import pytest

from mcsdrob.processor import IS_X86_64, RUN_TARGET

BUILT = Path(os.environ["BUILD"]) / "toolchain"
GUEST = Path(__file__).resolve().parents[3] / "scripts" / "pku-guest.sh"
CHECKED = ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2", "fortified"]
ESCAPED = 77


def drive(variant, *arguments):
    command = [*RUN_TARGET, BUILT / variant / "driver", *arguments]
    environment = os.environ | {"SDROB_BACKEND": "soft"}
    return subprocess.run(command, env=environment, text=True, capture_output=True, timeout=60)


def assert_all_ok(result):
    lines = result.stdout.splitlines()
    assert [line for line in lines if not line.endswith(": ok")] == []
    assert (result.returncode, bool(lines)) == (0, True), result.stderr


@pytest.mark.parametrize("variant", CHECKED)
@pytest.mark.parametrize("group", ["stores", "extents", "control_flow", "behaviours"])
def test_soft(variant, group):
    assert_all_ok(drive(variant, group))


@pytest.mark.skipif(not IS_X86_64, reason="pku is for x86-64")
def test_pku_agrees():
    """The hardware confirms that each violation is one, and that nothing else writes to root."""
    script = 'for d; do "$d" stores && "$d" behaviours || exit; done'
    drivers = [BUILT / variant / "driver" for variant in [*CHECKED, "pku-only"]]
    command = [GUEST, "env", "SDROB_BACKEND=pku", "sh", "-c", script, "sh", *drivers]
    assert_all_ok(subprocess.run(command, text=True, capture_output=True))


@pytest.mark.parametrize(
    "case",
    [
        "return_address",
        "return_address_at_fixed_offset",
        "return_address_before_tail_call",
        "return_address_by_memcpy",
        "function_pointer",
        "function_pointer_in_tail_call",
        "computed_goto",
    ],
)
def test_escapes_without_the_control_flow_checks(case):
    assert drive("no-cfi", "control_flow", case).returncode == ESCAPED


def test_stores_are_checked_without_the_control_flow_checks():
    assert_all_ok(drive("no-cfi", "stores"))


def test_soft_refuses_code_built_for_pku_only():
    result = drive("pku-only", "stores")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize("variant", CHECKED)
def test_compiler_output_verifies(variant, verify):
    objects = sorted((BUILT / variant).glob("*.o"))
    assert len(objects) == 4
    for path in objects:
        assert verify("--allow-data", path) == (0, "")


def test_hook_runs_before_each_store():
    result = subprocess.run(
        [*RUN_TARGET, BUILT / "traced"], text=True, capture_output=True, check=True
    )
    assert result.stdout.splitlines() == [
        "0 0 0 0 []",
        "1 0 0 0 []",
        "1 2 0 0 []",
        "1 2 3 0 []",
        "1 2 3 4 []",
        "1 2 3 4 [done]",
    ]
