"""-o sdrob_metrics: all of `stats sdrob` for Prometheus, whatever its scrapers do."""

import contextlib
import http.client
import re
import signal
import socket
import time
from pathlib import Path

import pytest
from watched import BACKEND, LAB, NEGATIVE_LENGTH, PRODUCT, VERSION, refusal

from mcsdrob.server import HOST, free_port, wait_for


@pytest.fixture
def port():
    return free_port()


def page(port, host=HOST):
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=60)) as scraper:
        scraper.request("GET", "/metrics")
        reply = scraper.getresponse()
        assert (reply.status, reply.headers["Content-Type"]) == (200, "text/plain; version=0.0.4")
        return reply.read().decode()


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs)
    return {series.removeprefix("memcached_sdrob_"): float(value) for series, value in pairs}


def test_is_off_by_default(start):
    server = start(PRODUCT)
    threads = [path.read_text() for path in Path(f"/proc/{server.pid}/task").glob("*/comm")]
    assert "mc-sdrob-log\n" in threads
    assert "mc-sdrob-metric\n" not in threads


def test_counts_rollbacks_by_cause_in_seconds_and_from_zero(start, port):
    server = start(LAB, "-o", f"sdrob_metrics={HOST}:{port}")
    assert samples(page(port))['rollbacks_total{cause="segv"}'] == 0
    server.fault()
    server.fault()
    server.fault(NEGATIVE_LENGTH)
    server.settle()
    found, stats = samples(page(port)), server.stats("sdrob")
    assert {name: n for name, n in found.items() if n and name.startswith("rollbacks_")} == {
        'rollbacks_total{cause="segv"}': 2,
        'rollbacks_total{cause="gate"}': 1,
    }
    assert found["time_limit_seconds"] == 2
    assert found["rollback_max_seconds"] == int(stats["sdrob_rollback_max_ns"]) / 1e9
    assert found["rollback_seconds_total"] == int(stats["sdrob_rollback_total_ns"]) / 1e9


def test_counts_recoveries_and_upgrades_apart_and_across_them(start, port):
    server = start(LAB, "-o", f"sdrob_metrics={HOST}:{port},sdrob_log_rate=0")
    assert samples(page(port))['recoveries_total{cause="abort"}'] == 0
    server.connect().set(b"key", b"value")
    server.fault()
    server.settle()
    for how in (signal.SIGSEGV, signal.SIGABRT, signal.SIGUSR2):
        server.recover(how)
    found = samples(page(port))
    assert {
        name: n for name, n in found.items() if n and re.search(r"(?<!seconds)_total", name)
    } == {
        'rollbacks_total{cause="segv"}': 1,
        "log_dropped_total": 1,
        'recoveries_total{cause="segv"}': 1,
        'recoveries_total{cause="abort"}': 1,
        "upgrades_total": 1,
        "recovered_items_total": 3,
    }
    assert (found["hang_limit_seconds"], found["parts_off"]) == (4, 0)
    assert found["last_pause_seconds"] > 0


@pytest.mark.parametrize("how", [signal.SIGSEGV, signal.SIGUSR2], ids=["recovery", "upgrade"])
def test_the_port_stays_open(start, port, how):
    server = start(PRODUCT, "-o", f"sdrob_metrics={HOST}:{port}")
    server.process.send_signal(how)
    while not server.recovery_log():
        assert server.alive
        socket.create_connection((HOST, port), 60).close()
        time.sleep(0.001)
    server.await_recovery()
    assert "memcached_sdrob_info" in page(port)


def test_every_statistic_is_there_with_a_type(start, port):
    server = start(PRODUCT, "-o", f"sdrob_metrics={HOST}:{port}")
    text = page(port)
    for name, value in server.stats("sdrob").items():
        by_cause = re.fullmatch(r"(sdrob_(?:rollbacks|recoveries))_(\w+)", name)
        if by_cause:
            assert f'memcached_{by_cause[1]}_total{{cause="{by_cause[2]}"}} {value}\n' in text
        elif value.isdecimal():
            assert f" {name} in the output" in text
        else:
            assert f'{name.removeprefix("sdrob_")}="{value}"' in text
    assert f'version="{VERSION}",backend="{BACKEND}"' in text
    types = dict(re.findall(r"(?m)^# TYPE memcached_sdrob_(\w+) (\w+)$", text))
    assert types.keys() == {series.partition("{")[0] for series in samples(text)}
    assert (types["rollbacks_total"], types["strict"]) == ("counter", "gauge")


@pytest.mark.parametrize(
    "request_bytes", [b"\x00", b"POST /x HTTP/9\r\n" * 5000, b"flush_all\r\n"], ids=len
)
def test_any_bytes_get_the_same_page(start, port, request_bytes):
    server = start(PRODUCT, "-o", f"sdrob_metrics={HOST}:{port}")
    with socket.create_connection((HOST, port), 60) as scraper:
        scraper.sendall(request_bytes)
        assert scraper.makefile("rb").read().decode().endswith("\r\n\r\n" + page(port))
    assert server.stats()["cmd_flush"] == "0"


def test_scrapers_that_hang_hold_few_descriptors_and_nobody_up(start, port):
    server = start(PRODUCT, "-c", "100", "-o", f"sdrob_metrics={HOST}:{port}")
    client = server.connect()
    assert client.command(b"mn") == b"MN"
    before = server.descriptors()
    with contextlib.ExitStack() as stack:
        for number in range(300):
            scraper = stack.enter_context(socket.create_connection((HOST, port), 60))
            if number % 2:
                scraper.send(b"GET")
            assert server.descriptors() <= before + 8
        assert "memcached_sdrob_info" in page(port)
        with server.connect() as newcomer:
            assert newcomer.command(b"mn") == b"MN"
        wait_for(lambda: server.descriptors() <= before, "the scrapers to be dropped")


def test_with_drop_privileges(start, port):
    start(PRODUCT, "-o", f"drop_privileges,sdrob_metrics={HOST}:{port}")
    assert "memcached_sdrob_info" in page(port)


def test_an_address_in_brackets(start, port):
    start(PRODUCT, "-o", f"sdrob_metrics=[::ffff:{HOST}]:{port}")
    assert "memcached_sdrob_info" in page(port)


@pytest.mark.parametrize(
    "value", ["", "9151", ":9151", f"{HOST}:", f"{HOST}:0", f"{HOST}:65536", f"{HOST}:9x", "::1:80"]
)
def test_a_bad_address_is_a_clear_error(start, value):
    assert "sdrob_metrics" in refusal(start, "-o", f"sdrob_metrics={value}")


def test_a_taken_port_is_a_clear_error(start, port):
    with socket.create_server((HOST, port)):
        assert "in use" in refusal(start, "-o", f"sdrob_metrics={HOST}:{port}")
