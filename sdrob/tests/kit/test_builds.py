"""Other builds of the library: the first release's, and one without `pku`."""

import pytest
from kit import KIT, ROOT, output, run

RELEASE = "12ced63"
CLEAN = {"BUILD": "", "DESTDIR": "", "MAKEFLAGS": "", "MAKELEVEL": "0"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder with programs that were built from that release alone, and its library."""
    if run("sh", "-c", f"test -e .git && git cat-file -e {RELEASE}", cwd=ROOT).returncode != 0:
        pytest.skip(f"commit {RELEASE} is not here; test_install.py still checks its symbols")
    folder = tmp_path_factory.mktemp("released")
    output("sh", "-c", f"git archive {RELEASE} | tar -xC '{folder}'", cwd=ROOT)
    output("make", "install-lib", f"PREFIX={folder}/prefix", cwd=folder, env=CLEAN, timeout=1800)
    env = {"PKG_CONFIG_PATH": f"{folder}/prefix/lib/pkgconfig"}
    flags = output("pkg-config", "--cflags", "--libs", "sdrob", env=env).split()
    tests = folder / "sdrob/tests/runtime"
    support = [tests / name for name in ["harness.c", "bodies.c"]]
    output("cc", "-c", tests / "unchecked.S", cwd=folder)
    output("cc", "-O2", "-o", "outside", "sdrob/tests/kit/outside.c", *flags, cwd=folder)
    for name in ["gates", "locals", "nesting", "vaults"]:
        sources = [tests / f"{name}.c", *support, "unchecked.o"]
        output("cc", "-O2", "-D_GNU_SOURCE", "-o", name, *sources, *flags, cwd=folder)
    return folder


@pytest.mark.parametrize("backend", ["soft", "pku"])
def test_the_releases_programs_run_on_this_library(released, backend):
    env = {"SDROB_BACKEND": backend, "LD_LIBRARY_PATH": str(KIT / "prefix/lib")}
    assert f"=> {KIT}/prefix/lib/libsdrob.so.1" in output("ldd", released / "outside", env=env)
    machine = [ROOT / "scripts/pku-guest.sh"] if backend == "pku" else []
    programs = "./outside && ./gates && ./locals && ./nesting && ./vaults"
    lines = output(*machine, "sh", "-c", programs, cwd=released, env=env, timeout=1800)
    assert f"{backend}: 1100 rollbacks\n" in lines
    assert lines.count(f"ok   {backend}") > 50


def test_pku_can_be_left_out(tmp_path):
    library = tmp_path / "lib/libsdrob.so.1"
    output("make", library, "HAS_PKU=", f"BUILD={tmp_path}", cwd=ROOT, env=CLEAN, timeout=1800)
    assert "pkey_" not in output("nm", library)
    assert "wrpkru" not in output("objdump", "-d", library)
    env = {"LD_LIBRARY_PATH": str(library.parent), "SDROB_BACKEND": "auto"}
    assert output(KIT / "outside", env=env) == "soft: 1100 rollbacks\n"
    done = run(KIT / "outside", env={**env, "SDROB_BACKEND": "pku"})
    assert done.returncode != 0
    assert "this build has no pku back end" in done.stdout + done.stderr
