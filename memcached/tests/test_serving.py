"""Valid traffic is never cut short, and never freezes the server."""

import contextlib
import signal
import threading
import time
from pathlib import Path

import pytest
from tls import tls_context, tls_flags
from watched import LAB, PRODUCT, text_login

from mcsdrob.client import set_request
from mcsdrob.lab.trial import sample_items
from mcsdrob.server import wait_for

# Each of these events takes many times as long.
SHORT_LIMIT = ("-t", "1", "-o", "sdrob_time_limit=40")


def test_pipelined_appends_to_a_large_item_outlast_the_time_limit(start):
    server = start(PRODUCT, *SHORT_LIMIT, "-I", "32m", "-m", "256", "-R", "1000")
    client = server.connect()
    client.set(b"large", bytes(30_000_000))
    client.send(b"append large 0 0 1\r\ny\r\n" * 100)
    assert [client.read_line() for _ in range(100)] == [b"STORED"] * 100


def test_a_get_of_very_many_keys_outlasts_the_time_limit(start):
    client = start(PRODUCT, *SHORT_LIMIT).connect()
    client.set(b"last", b"value")
    client.send(b"get " + b"k " * 400_000 + b"last\r\n")
    assert client.read_values() == {b"last": b"value"}


def test_a_long_reply_over_tls_outlasts_the_time_limit(start):
    # The server must stay in one event, so it gets the processor only when its reader waits.
    flags = (*SHORT_LIMIT, *tls_flags(), "-o", "ssl_wbuf_size=1")
    client = start(PRODUCT, *flags, tls=tls_context(), wrapper=["nice", "-n", "5"]).connect()
    client.set(b"large", bytes(500_000))
    client.send(b"get" + b" large" * 100 + b"\r\n")
    assert client.read_values() == {b"large": bytes(500_000)}


@pytest.mark.parametrize(
    "commands",
    [b"lru_crawler crawl 30\r\n", b"lru_crawler disable\r\nlru_crawler enable\r\n"],
    ids=["crawl", "switch"],
)
def test_crawler_commands_while_the_hash_table_grows(start, commands):
    # With -R this high, the pause for growth nearly always finds the worker amid such commands.
    server = start(PRODUCT, "-t", "2", "-R", "10000", "-o", "hashpower=12,no_lru_maintainer")
    client, busy = server.connect(timeout=20), server.connect(timeout=20)
    stop = threading.Event()

    def keep_busy():
        with contextlib.suppress(OSError):
            while not stop.is_set():
                busy.send(commands * 500 + b"mn\r\n")
                while busy.read_line() != b"MN":
                    pass

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        items = sample_items(25_000, size=4)
        client.set_many(items)
        wait_for(lambda: client.stats()["hash_power_level"] == "15", "three growths")
    finally:
        stop.set()
        thread.join()
    assert busy.get_many(items) == items


def test_the_hash_table_grows_without_a_slab_mover(start):
    client = start(PRODUCT, "-t", "1", "-o", "hashpower=12,no_slab_reassign").connect()
    client.set_many(sample_items(6500, size=4))
    wait_for(lambda: client.stats()["hash_power_level"] == "13", "a larger table")


def test_drop_privileges_with_tls(start):
    server = start(LAB, "-o", "drop_privileges", *tls_flags(), tls=tls_context())
    client = server.connect()
    client.set(b"key", bytes(700_000))
    server.fault()
    assert client.command(b"refresh_certs") == b"OK"
    assert server.connect().get(b"key") == bytes(700_000)
    assert server.end(signal.SIGUSR1) == 0


def test_drop_privileges_with_a_restart_file(start, tmp_path):
    flags = ("-o", "drop_privileges", "-m", "64", "-e", str(tmp_path / "memory"))
    server = start(PRODUCT, *flags)
    items = sample_items(100)
    server.connect().set_many(items)
    assert server.end(signal.SIGUSR1) == 0
    time.sleep(1)  # Upstream discards a file that was saved in the same second.
    assert start(PRODUCT, *flags).connect().get_many(items) == items


def test_drop_privileges_with_a_reloaded_auth_file(start, authfile):
    server = start(PRODUCT, "-o", "drop_privileges", "-Y", authfile, login=text_login)
    with Path(authfile).open("a") as file:
        file.write("bob:secret\n")
    server.process.send_signal(signal.SIGHUP)
    client = server.connect(anonymous=True)

    def bob_logs_in():
        client.send(set_request(b"auth", b"bob secret"))
        return client.read_line() == b"STORED"

    wait_for(bob_logs_in, "the new user")


def test_drop_privileges_refuses_to_start_a_crawler(start):
    client = start(PRODUCT, "-o", "drop_privileges,no_lru_crawler").connect()
    assert client.command(b"lru_crawler enable").startswith(b"ERROR")
