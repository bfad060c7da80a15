"""The link of the server refuses an upward use or a cycle in memcached/root."""

import shutil
import subprocess

import pytest

from mcsdrob.server import ROOT, build_dir


@pytest.mark.parametrize(
    ("file", "addition", "complaint"),
    [
        ("base/fail.c", '#include "root/report/log.h"', "report lies above base"),
        ("report/log.c", '#include "root/report/json.h"', "modules in a cycle"),
        ("gates/item.c", "void roll_back(void); void f(void) { roll_back(); }", "to roll_back"),
        ("report/log.c", "", ""),
    ],
    ids=["include", "cycle", "call", "control"],
)
def test_layers(tmp_path, file, addition, complaint):
    root = shutil.copytree(ROOT / "memcached/root", tmp_path / "root")
    with (root / file).open("a") as source:
        source.write(addition + "\n")
    headers = [ROOT / "memcached/include", ROOT / "sdrob/include"]
    headers += [build_dir() / "src", build_dir() / "config"]
    flags = ["-c", "-MD", "-D_GNU_SOURCE", "-DHAVE_CONFIG_H", *(f"-I{each}" for each in headers)]
    sources = [root / file, root / "event/rollback.c"]
    subprocess.run(["gcc", *flags, f"-I{tmp_path}", *sources], cwd=tmp_path, check=True)
    check = [ROOT / "sdrob/tools/check-layers.py", root / "layers.txt", "-I", tmp_path]
    result = subprocess.run([*check, *tmp_path.glob("*.o")], capture_output=True, text=True)
    assert complaint in result.stderr
    assert (result.returncode != 0) == bool(complaint), result.stderr


def test_the_link_runs_the_check():
    server = build_dir() / "bin/memcached"
    command = ["make", "-C", ROOT, "--dry-run", "--what-if=memcached/root/layers.txt", server]
    plan = subprocess.check_output([*command, f"BUILD={build_dir()}"], text=True)
    assert "check-layers.py memcached/root/layers.txt" in plan
