"""The unit of `make install`, under Debian 13's systemd. Needs root."""

import subprocess
from pathlib import Path

import pytest
from roots import PORT

from mcsdrob.processor import HAS_STRICT_MODE
from mcsdrob.server import ROOT, build_dir, wait_for

UNIT = "memcached-sdrob"
OURS = 11211
PROGRAM = "/usr/local/bin/memcached"

needs_core_files = pytest.mark.skipif(
    not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"),
    reason="this kernel does not write core files into the working directory",
)


@pytest.fixture
def machine(copy_root):
    root = copy_root("trixie")
    make = ["make", "-s", "-C", ROOT, f"BUILD={build_dir()}", "PREFIX=/usr/local"]
    subprocess.run([*make, f"DESTDIR={root.folder}", "install-server"], check=True)
    with root.booted() as machine:
        yield machine


def start(machine, flags):
    machine.run(f"echo 'MEMCACHED_ARGS=-l 127.0.0.1 {flags}' >/etc/default/{UNIT}")
    machine.run(f"systemctl restart {UNIT}")


def test_a_failed_start_is_not_repeated_and_can_be_mended(machine):
    machine.ask("version")
    for flags in ("-o typo", "--typo", f"-p {PORT}"):
        start(machine, flags)
        wait_for(lambda: machine.show(UNIT, "ActiveState") == "failed", "the failure")
        assert machine.show(UNIT, "NRestarts") == "0"
    start(machine, "")
    machine.store(OURS)


def test_a_killed_server_is_restarted_however_often(machine):
    start(machine, "")
    for restarts in range(1, 7):
        machine.run(f"kill -KILL {machine.stats(port=OURS)['pid']}")
        wait_for(lambda n=restarts: machine.show(UNIT, "NRestarts") == str(n), "a restart")
    machine.store(OURS)


@pytest.mark.parametrize(
    "flags", ["", "-o sdrob_strict", f"-e /run/{UNIT}/items -o sdrob_metrics=127.0.0.1:9151"]
)
def test_a_crash_and_a_reload_keep_the_items(machine, flags):
    if "strict" in flags and not HAS_STRICT_MODE:
        pytest.skip("no strict mode")
    start(machine, flags)
    machine.store(OURS)
    pid = machine.show(UNIT, "MainPID")
    machine.run(f"kill -SEGV {pid}")
    machine.await_count("sdrob_recoveries", 1, OURS)
    assert machine.has_item(OURS)

    machine.run(f"cp {PROGRAM} {PROGRAM}.new; mv {PROGRAM}.new {PROGRAM}; systemctl reload {UNIT}")
    machine.await_count("sdrob_upgrades", 1, OURS)
    assert machine.has_item(OURS)
    assert machine.run(f"readlink /proc/{pid}/exe") == PROGRAM
    assert machine.show(UNIT, "MainPID") == pid


@needs_core_files
def test_the_system_call_filter_lets_a_recovery_dump_core(machine):
    folder = f"/var/cache/{UNIT}"
    machine.override(UNIT, f"LimitCORE=infinity\nWorkingDirectory={folder}")
    start(machine, "")
    machine.store(OURS)
    machine.run(f"kill -SEGV {machine.show(UNIT, 'MainPID')}")
    machine.await_count("sdrob_recoveries", 1, OURS)
    assert machine.has_item(OURS)
    wait_for(lambda: machine.run(f"find {folder}/ -name 'core*' -size +0"), "a core file")
