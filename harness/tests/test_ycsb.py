import re
import subprocess

import pytest

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import STOCK
from mcsdrob.bench.cores import split
from mcsdrob.bench.helper import Helper
from mcsdrob.bench.stages.ycsb import WORKLOADS, java

RECORDS, OPERATIONS = 200, 2001


@pytest.fixture
def server():
    with STOCK.start() as running:
        yield running


def start_driver():
    return Helper([*java("sdrob.ycsb.Driver"), WORKLOADS, 4], split().client)


@pytest.fixture(scope="module")
def driver():
    with start_driver() as running:
        yield running


@pytest.mark.parametrize(
    ("workload", "gets", "stores", "grows", "size"),
    [
        ("paper", 0.95, 0.05, False, 1024),
        ("a", 0.5, 0.5, False, 1000),
        ("b", 0.95, 0.05, False, 1000),
        ("c", 1, 0, False, 1000),
        ("d", 0.95, 0.05, True, 1000),
        ("f", 1, 0.5, False, 1000),
    ],
)
def test_a_workload_has_its_mix_and_keeps_records_whole(
    server, driver, workload, gets, stores, grows, size
):
    driver.ask("open", server.port, workload, RECORDS, OPERATIONS)
    assert driver.ask("load", server.port, RECORDS - 1)[0] == RECORDS - 1
    assert driver.ask("load", server.port, 1)[0] == 1  # fewer operations than threads
    loaded = server.stats()
    assert driver.ask("run", server.port, OPERATIONS)[0] == OPERATIONS
    p50, p99 = driver.ask("latency", server.port)
    driver.ask("close", server.port)

    stats = server.stats()
    assert 0 < p50 <= p99
    assert int(loaded["curr_items"]) == RECORDS
    assert (int(stats["curr_items"]) > RECORDS) == grows
    # YCSB cannot be seeded. The margins are over six standard deviations.
    for count, share in ((int(stats["get_hits"]), gets), (int(stats["cmd_set"]) - RECORDS, stores)):
        assert count / OPERATIONS == pytest.approx(share, abs=0.07 if share == 0.5 else 0.035)
    assert size < int(stats["bytes"]) / int(stats["curr_items"]) < size + 250


def test_a_miss_fails_the_run(server):
    with start_driver() as jvm:
        jvm.ask("open", server.port, "c", RECORDS, OPERATIONS)
        with pytest.raises(BenchError, match="read of user.* failed.*NOT_FOUND"):
            jvm.ask("run", server.port, OPERATIONS)


def test_the_binding_serves_ycsbs_own_client_and_reports_misses(server):
    def outcomes(phase):
        command = [*java("site.ycsb.Client"), phase]
        command += ["-P", WORKLOADS / "common.properties", "-P", WORKLOADS / "a.properties"]
        for setting in ("recordcount=50", "operationcount=100", "dataintegrity=true"):
            command += ["-p", setting]
        command += ["-p", f"memcached.port={server.port}"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return set(re.findall(r"\[(\w+)\], Return=(\w+)", output))

    assert {("READ", "NOT_FOUND"), ("UPDATE", "NOT_FOUND")} <= outcomes("-t")
    assert outcomes("-load") == {("INSERT", "OK")}
    assert outcomes("-t") == {("READ", "OK"), ("UPDATE", "OK"), ("VERIFY", "OK")}
