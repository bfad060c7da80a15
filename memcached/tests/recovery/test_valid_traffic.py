"""Slow but valid work is no freeze. The `start` fixture fails a test on any recovery."""

import contextlib
import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from bulk import own_items, quiet_set, send_quietly, store
from cache import assert_whole, filled
from crowd import use_up_descriptors
from handovers import slow, thread_id
from hosts import denying
from routes import route_flags
from watched import PRODUCT

from mcsdrob.server import free_port, wait_for

QUICK = ("-o", "sdrob_hang_limit=400,sdrob_time_limit=0")


def spin(seconds):
    return f"local start = os.clock() while os.clock() - start < {seconds} do end "


@pytest.mark.parametrize("route", ["return mcp.internal(r)", *slow('return "END\\r\\n"')])
def test_a_long_request_to_the_proxy(start, tmp_path, route):
    server = start(PRODUCT, *QUICK, *route_flags(tmp_path, spin(0.002) + route))
    assert server.connect().command(b"get " + b" ".join(own_items(400, 0))) == b"END"


@pytest.mark.parametrize(
    "command",
    [b"lru_crawler metadump all", *slow(b"lru_crawler crawl all", b"lru_crawler disable")],
)
def test_a_worker_that_waits_behind_a_paused_dump(start, command):
    server = start(PRODUCT, *QUICK, "-o", "no_lru_maintainer")
    store(server.connect(), own_items(12_000, 1, b"%" * 230))
    reader, waiter = server.connect(receive_buffer=2048), server.connect()
    wait_for(lambda: reader.command(b"lru_crawler metadump all").startswith(b"key="), "the dump")
    time.sleep(0.4)
    waiter.send(command + b"\r\n")
    time.sleep(1.2)
    while reader.read_line() != b"END":
        pass
    assert waiter.read_line().startswith((b"OK", b"BUSY", b"key="))


@pytest.mark.slow
def test_a_proxy_that_keeps_trying_a_back_end_that_is_down(start, tmp_path):
    """Upstream rounds this wait down to none, so the thread for back ends never sleeps."""
    backend = f"label = 'down', host = '127.0.0.1', port = {free_port()}, retrytimeout = 0.2"
    pool = f"kept = mcp.pool({{ mcp.backend({{ {backend} }}) }}, {{ iothread = true }}) return kept"
    server = start(PRODUCT, "-t", "1", *QUICK, *route_flags(tmp_path, pools=pool))
    stat = Path(f"/proc/{server.pid}/task/{thread_id(server, 'mc-prx-io')}/stat")

    def is_far_past_its_limit():
        return sum(map(int, stat.read_text().split()[13:15])) > 8 * os.sysconf("SC_CLK_TCK")

    wait_for(lambda: "sdrob_repair" in server.log or is_far_past_its_limit(), "the tries", 120)
    assert "sdrob_repair" not in server.log


def test_a_throttled_server_at_its_connection_limit(start, tmp_path):
    routes = route_flags(tmp_path, spin(0.25) + 'return "EN\\r\\n"')
    server = start(PRODUCT, *QUICK, "-t", "1", "-c", "80", "-o", "no_maxconns_fast", *routes)
    clients = use_up_descriptors(server, observer := server.connect())
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(observer.command, b"mg key")
        while not reply.done():  # as a quota of 20% of a processor would
            server.process.send_signal(signal.SIGSTOP)
            time.sleep(0.04)
            server.process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
    assert reply.result() == b"EN"
    for client in clients:
        client.close()


@pytest.mark.slow
def test_a_real_freeze_at_the_connection_limit_is_still_found(start_sabotaged, saboteur):
    server = start_sabotaged(*QUICK, "-c", "80", "-o", "no_maxconns_fast")
    client = filled(server)
    others = use_up_descriptors(server, client)
    saboteur.order("spin", "mc-worker")
    others[0].send(b"get key1\r\n")
    assert server.await_recovery()["cause"] == "hang"
    assert_whole(client)
    for other in others:
        other.close()


def test_a_watchdog_that_cannot_see_a_wait_says_so_at_the_start(start, saboteur):
    """Or it finds the deadlock all the same."""
    env = denying("waits")
    env |= saboteur.env | {"LD_PRELOAD": f"{env['LD_PRELOAD']} {saboteur.env['LD_PRELOAD']}"}
    server = start(PRODUCT, "-t", "1", *QUICK, env=env)
    client = filled(server)
    if "/proc" not in wait_for(lambda: server.log, "the start line"):
        saboteur.order("deadlock", "mc-worker", "epoll_wait")
        with contextlib.suppress(TimeoutError):
            wait_for(server.recovery_log, "a recovery", timeout=20)
        assert [line["cause"] for line in server.accept_recoveries()] == ["hang"]
    assert_whole(client)


@pytest.mark.long
def test_a_flush_with_a_past_time_walks_twenty_million_items(start):
    count = 20_000_000
    server = start(PRODUCT, "-m", "2500", "-o", "sdrob_hang_limit=1000")
    client = server.connect(timeout=300)
    time.sleep(4)
    past = int(time.time()) - 2
    # Overwriting out of order scatters the lists, which makes the walk slow.
    scattered = (number * 7368787 % count for number in range(6_000_000))
    numbers = itertools.chain(range(count), scattered)
    send_quietly(client, (quiet_set(b"k%d" % number, b"0123456789") for number in numbers))
    assert client.command(b"flush_all %d" % past) == b"OK"
    assert client.get(b"k1") is None
