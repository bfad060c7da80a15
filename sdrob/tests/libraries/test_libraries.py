"""Real libraries give root's output, roll a stray write back, serve the next request and do not
grow. sdrob/libraries.mk builds the programs, and says which to run and how often."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILT = Path(os.environ["BUILD"]) / "libraries"
GUEST = Path(__file__).resolve().parents[3] / "scripts" / "pku-guest.sh"
PROGRAMS = os.environ["REAL_PROGRAMS"].split()
ROUNDS = int(os.environ["REAL_ROUNDS"])
# One line for each program. The first word after the name is "{" unless the program failed.
SCRIPT = f"""for program; do
    echo "$program" $(SDROB_BACKEND=${{program#*-}} \
        bin/$program check inputs/${{program%-*}} {ROUNDS} 2>&1)
done"""
# Pages that a later request touches first, such as a deeper part of a stack.
RESIDENT_SLACK = 16


@pytest.fixture(scope="module")
def outputs():
    lines = []
    for backend, runner in (("soft", []), ("pku", [GUEST, "--timeout", "7200"])):
        if programs := [name for name in PROGRAMS if name.endswith(backend)]:
            command = [*runner, "sh", "-c", SCRIPT, "sh", *programs]
            lines += subprocess.check_output(command, cwd=BUILT, text=True).splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


@pytest.mark.parametrize("program", PROGRAMS)
def test_faults_roll_back_without_growth(outputs, program):
    assert outputs[program].startswith("{"), outputs[program]
    result = json.loads(outputs[program])
    assert result["rollbacks"] == ROUNDS
    assert result["more_mapped_pages"] <= 0
    assert result["more_resident_pages"] <= RESIDENT_SLACK
