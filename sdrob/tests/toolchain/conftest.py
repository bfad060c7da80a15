import subprocess
import sys
from pathlib import Path

import pytest

TOOLCHAIN = Path(__file__).resolve().parents[2] / "toolchain"
sys.path.insert(0, str(TOOLCHAIN))
FLAGS = {"x86_64": ["--64"], "aarch64": ["-EL", "-march=armv8.8-a+sve+memtag+ls64"]}


@pytest.fixture
def assemble(tmp_path, request):
    """Turns the body of a function f into an object, through the pass or past it."""
    architecture = getattr(request.module, "ARCHITECTURE", "x86_64")

    def run(body, *, checked=True, whole_file=False):
        source = body if whole_file else f".globl f\n.type f,@function\nf:\n{body}\n.size f,.-f"
        path = tmp_path / "f.o"
        assembler = TOOLCHAIN / "as" if checked else f"{architecture}-linux-gnu-as"
        command = [assembler, *FLAGS[architecture], "-o", path]
        result = subprocess.run(command, input=source + "\n", text=True, capture_output=True)
        return path, result

    return run


@pytest.fixture
def verify(capsys):
    from verify.main import main

    def run(*arguments):
        return main([str(argument) for argument in arguments]), capsys.readouterr().err

    return run
