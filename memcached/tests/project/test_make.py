"""The commands that a new user types first."""

import os
import signal
import subprocess
import sys

import pytest
from watched import BACKEND

from mcsdrob.lab.bugs import BUGS, DORMANT
from mcsdrob.lab.namespace import loopback_only
from mcsdrob.server import ROOT, build_dir

MAKE = ["make", "-C", str(ROOT), f"BUILD={build_dir()}"]
ENV = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
ENV["PYTHONPATH"] = str(ROOT / "harness")

USE_MAKE_RUN = """
import socket, subprocess, sys
from pymemcache.client.base import Client
from mcsdrob.server import wait_for

def listening():
    assert make.poll() is None, "make run has ended"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 11211)) == 0

make = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
wait_for(listening, "make run", timeout=600)
client = Client(("127.0.0.1", 11211))
client.set("key", "value")
print(client.get("key").decode(), client.stats("sdrob")[b"sdrob_backend"].decode(), flush=True)
subprocess.run(["ss", "--no-header", "--listening", "--tcp", "--udp", "--numeric"], check=True)
"""


@pytest.mark.skipif(not loopback_only(), reason="port 11211 needs a network namespace")
def test_make_run_serves_pymemcache_on_loopback_only():
    command = [*loopback_only(), sys.executable, "-c", USE_MAKE_RUN, *MAKE, "run"]
    with subprocess.Popen(
        command, env=ENV, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as session:
        try:
            reply, *listeners = session.stdout.read().splitlines()
        finally:
            os.killpg(session.pid, signal.SIGKILL)
    assert reply == f"value {BACKEND}"
    assert [line.split()[4] for line in listeners] == ["127.0.0.1:11211"]


def test_make_demo_shows_stock_dying_and_ours_serving():
    result = subprocess.run([*MAKE, "demo"], env=ENV, stdout=subprocess.PIPE, text=True)
    assert result.returncode == 0
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert "process killed by SIGSEGV serving" in rows
    assert "connections closed all 1" in rows
    assert "items intact 0 of 10,000 10,000 of 10,000" in rows
    for name, bug in BUGS.items():
        if name in DORMANT:
            continue
        [row] = [row for row in rows if row.startswith((f"{name} killed by SIG", f"{name} frozen"))]
        defence = "rollback, " if bug.in_domain else "recovery, "
        if name == "stats-extstore-disabled":
            defence = "none: a gate answered"
        assert f"serving, 10,000 of 10,000 {defence}" in row
