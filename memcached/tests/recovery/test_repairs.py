"""Harm that never crashes is found by the audit, and repaired by an upgrade in place."""

import shutil
import signal
import time
from pathlib import Path

import pytest
from bulk import delete, hits, own_items, stat, store
from cache import ITEMS, assert_whole, counter, filled
from disk import extstore_flags
from handovers import stop_counting
from slab_memory import HASH_LINK, KEY, Slabs, slabs_address
from watched import PRODUCT

from mcsdrob.client import Client, set_request
from mcsdrob.recovery.process import stopped
from mcsdrob.server import HOST, binary, free_port, wait_for

QUICK = ("-o", "sdrob_hang_limit=400")


def findings(server):
    return [line["finding"] for line in server.events("sdrob_repair")]


def await_repair(server, finding, bystander):
    """The bystander keeps asking, and none of its requests may fail."""
    count = len(findings(server)) + 1
    wait_for(lambda: bystander.command(b"mn") and len(findings(server)) >= count, "a repair")
    line = server.await_recovery()
    assert (findings(server)[-1], line["cause"], line.get("refused")) == (finding, "upgrade", None)
    assert (counter(server, "repairs"), counter(server, "recoveries")) == (count, 0)


def leak(server, client, count=40):
    """Each of these items has a reference that nobody holds when it is deleted."""
    items, slabs = store(client, own_items(count, 100_000, b"leaked:")), Slabs(server)
    time.sleep(0.1)  # The LRU maintainer takes a reference as it moves a new item.
    for place in slabs.find_all(rb"leaked:\d+\0"):
        slabs.set_references(place - KEY, 2)
    delete(client, items)


def damage(server, client):
    items = store(client, {b"damaged:%02d" % number: bytes(100) for number in range(30)})
    slabs = Slabs(server)
    for place in slabs.find_all(b"damaged:"):
        slabs.write(place + 50, b"#")
    assert client.get_many(items) == {}


def test_leaked_items_are_freed_by_the_same_binary(start, tmp_path):
    program, port = Path(shutil.copy(binary(PRODUCT), tmp_path)), free_port()
    (config := tmp_path / "memcached.conf").write_text("-m 64\n")
    server = start(program, "-o", f"sdrob_metrics={HOST}:{port},sdrob_config={config}")
    client = filled(server)
    program.unlink()
    config.write_text("-m 128\n")
    leak(server, client)
    await_repair(server, "leaked_items", client)
    assert_whole(client)
    assert stat(client, "limit_maxbytes") == 64 << 20
    server.assert_no_item_is_held(ITEMS)
    with Client((HOST, port)) as scraper:
        scraper.send(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b"\nmemcached_sdrob_repairs_total 1\n" in scraper.read_until_closed()


@pytest.mark.slow
def test_a_reference_count_near_overflow(start):
    server = start(PRODUCT)
    client, slabs = filled(server), Slabs(server)
    client.set(b"popular", b"value")
    time.sleep(0.1)
    slabs.set_references(slabs.item(b"popular"), 60_001)
    await_repair(server, "reference_count", client)
    assert client.get(b"popular") == b"value"


@pytest.mark.slow
def test_items_that_their_key_no_longer_finds(start):
    server = start(PRODUCT, "-t", "1", "-o", "hashpower=12")
    client, slabs = server.connect(), Slabs(server)
    items = store(client, own_items(6000, 1000))
    with stopped(server.pid):  # A repair in the middle of this would be followed by another.
        for place in slabs.find_all(rb"key:\d+\0"):
            slabs.write(place - KEY + HASH_LINK, bytes(8))
    found = hits(client, items)
    wait_for(lambda: findings(server), "a repair")
    server.await_recovery()
    assert hits(client, items) == found
    assert stat(client, "curr_items") == server.chunks_in_use() == len(found) < len(items)


@pytest.mark.parametrize("link", ["wild", "circle"])
def test_the_audit_does_not_follow_a_damaged_chain(start, link):
    server = start(PRODUCT, "-t", "1", "-o", "hashpower=12,no_lru_maintainer,no_lru_crawler")
    client, slabs = server.connect(), Slabs(server)
    store(client, own_items(6000, 20))
    with stopped(server.pid):
        items = [place - KEY for place in slabs.find_all(rb"key:\d+\0")]
        base = slabs_address(server)
        for item in items:
            target = 0x31 if link == "wild" else base + item
            slabs.write(item + HASH_LINK, target.to_bytes(8, "little"))
    await_repair(server, "lost_items", client)


def test_damage_that_goes_on(start):
    server = start(PRODUCT)
    client = filled(server)
    damage(server, client)
    wait_for(lambda: findings(server), "a repair")
    assert (findings(server), server.await_recovery()["cause"]) == (["damaged_items"], "upgrade")
    assert_whole(client)


@pytest.mark.parametrize(
    ("thread", "deed"),
    [
        ("mc-lrumaint", "spin"),
        ("mc-log", "deadlock"),
        *(
            pytest.param(thread, deed, marks=pytest.mark.slow)
            for thread in ("mc-itemcrawler", "mc-slabmaint", "mc-ext-write", "mc-ext-compact")
            for deed in ("spin", "deadlock")
        ),
        pytest.param("mc-lrumaint", "deadlock", marks=pytest.mark.slow),
    ],
)
def test_a_background_thread_that_stalls(start_sabotaged, saboteur, tmp_path, thread, deed):
    server = start_sabotaged(*QUICK, *(extstore_flags(tmp_path) if "ext" in thread else ()))
    client = filled(server)
    wakers = {
        "mc-log": b"watch evictions",
        "mc-itemcrawler": b"lru_crawler crawl all",
        "mc-slabmaint": b"slabs reassign -1 0",
    }
    store(client, own_items(30, 100_000, b"more:"))
    saboteur.order(deed, thread)
    (waker := server.connect()).send(wakers.get(thread, b"mn") + b"\r\n")
    line = server.await_recovery()
    # If a worker has come to wait for that thread, its request cannot finish: that is a freeze.
    # And the audit may be first, if the thread holds an item.
    assert findings(server) in (["stalled_thread"], ["leaked_items"]) or line["cause"] == "hang", (
        line
    )
    waker.close()
    assert_whole(server.connect())


@pytest.mark.slow
def test_harm_that_returns_at_once_is_repaired_ever_more_rarely(start):
    server = start(PRODUCT)
    client = filled(server)
    stop_counting(server)
    wait_for(lambda: damage(server, client) or findings(server), "a repair")
    for _ in range(20):
        damage(server, client)
        time.sleep(0.1)
    assert counter(server, "damaged_items") > 400
    assert len(findings(server)) <= 3
    assert_whole(client)


@pytest.mark.slow
def test_references_that_connections_really_hold_are_no_leak(start):
    server = start(PRODUCT, "-t", "2")
    client = filled(server)
    items = store(client, own_items(40, 500_000, b"held:") | {b"popular": b"x" * 200})
    slow = [server.connect(receive_buffer=4096) for _ in range(len(items) + 1)]
    for reader, key in zip(slow, items, strict=False):
        reader.send(b"get%s\r\n" % ((b" " + key) * (59_000 if key == b"popular" else 20)))
    uploaders = [server.connect() for _ in range(20)]
    for uploader in uploaders:
        uploader.send(set_request(b"upload", bytes(700_000))[:-10])
    time.sleep(1)
    delete(client, list(items)[:-1])
    time.sleep(20)
    assert (counter(server, "repairs"), counter(server, "damaged_items")) == (0, 0)
    assert slow[0].read_values() == {b"held:0": items[b"held:0"]}


@pytest.mark.slow
def test_a_server_that_is_paused_or_idle_needs_no_repair(start, tmp_path):
    server = start(PRODUCT, *QUICK, *extstore_flags(tmp_path), "-o", "idle_timeout=600")
    client = filled(server)
    (watcher := server.connect(receive_buffer=2048)).send(b"watch fetchers\r\n")
    for _ in range(3):
        assert_whole(client)
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        server.process.send_signal(signal.SIGCONT)
        time.sleep(4)
    assert counter(server, "repairs") == 0
    watcher.close()
