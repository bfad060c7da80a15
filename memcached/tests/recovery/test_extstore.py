"""Items on extstore outlast a recovery and an upgrade, and a bad disk copy is a miss."""

import random
import signal
import time

import pytest
from bulk import assert_kept, delete, hits, own_items, own_value, stat, store
from cache import counter, memfd
from disk import await_written, extstore_flags
from handovers import BOTH, await_check, hand_over, replace_image, slow, stop_counting
from routes import route_flags
from slab_memory import KEY, Slabs
from watched import PRODUCT

from mcsdrob.client import Opcode
from mcsdrob.server import wait_for

SIZE = 100_000


@pytest.fixture
def serve(start, tmp_path):
    return lambda *flags, **options: start(PRODUCT, *extstore_flags(tmp_path), *flags, **options)


def write_out(client, items):
    before = stat(client, "extstore_objects_written")
    store(client, items)
    await_written(client, before + len(items))
    return items


def use_of_disk(client):
    stats = client.stats()
    return {name: int(stats[f"extstore_{name}"]) for name in ("objects_used", "bytes_used")}


@BOTH
@pytest.mark.parametrize("setting", ["", *slow("-C", "-o slab_chunk_max=16", "proxy", "two files")])
def test_items_on_disk_and_in_write_buffers_are_kept(serve, tmp_path, how, setting):
    flags = {"proxy": route_flags(tmp_path), "two files": ("-o", f"ext_path={tmp_path}/more:16m")}
    server = serve(*flags.get(setting, setting.split()))
    client, items = server.connect(), {}
    for turn in range(2):
        new = own_items(55, SIZE, b"turn%d:" % turn) | own_items(3, 900_000, b"large%d:" % turn)
        items |= write_out(client, new)
        used = use_of_disk(client)
        line = hand_over(server, how)
        assert (line["items_kept"], line["items_dropped"]) == (len(items), 0)
        assert use_of_disk(client) == used
        assert_kept(client, items)
        assert stat(client, "get_extstore") >= len(items) or setting == "proxy"
    assert counter(server, "dropped_extstore_items") == 0


@BOTH
def test_an_item_that_is_only_in_a_write_buffer(serve, tmp_path, how):
    server = serve()
    client = server.connect()
    items = write_out(client, {b"buffered": own_value(b"buffered", 5000)})
    assert not Slabs(path=tmp_path / "disk").find_all(b"buffered")
    facts = client.command(b"mg buffered c s f")
    for _ in range(2):
        hand_over(server, how)
        assert client.command(b"mg buffered c s f") == facts
        assert_kept(client, items)
    items |= write_out(client, own_items(50, SIZE))
    hand_over(server, how)
    assert_kept(client, items)


@BOTH
def test_edits_and_deletes_of_items_on_disk_are_kept(serve, how):
    server = serve()
    client = server.connect()
    items = write_out(client, own_items(40, SIZE))
    assert client.command(b"touch key:0 5000") == b"TOUCHED"
    delete(client, [b"key:1"])
    items |= write_out(client, {b"key:2": bytes(SIZE)})
    hand_over(server, how)
    assert 4900 < int(client.command(b"mg key:0 t").removeprefix(b"HD t")) <= 5000
    assert hits(client, items) == items.keys() - {b"key:1"}
    delete(client, items)
    wait_for(lambda: not any(use_of_disk(client).values()), "the disk to be empty")


@pytest.mark.slow
@BOTH
def test_pages_that_were_full_before_are_used_again(serve, how):
    """Three times the disk's size passes through it, so no page can have leaked."""
    server = serve()
    client = server.connect()
    for turn in range(6):
        items = write_out(client, own_items(64, 500_000, b"turn%d:" % turn))
        hand_over(server, how)
        assert_kept(client, items)
        assert stat(client, "extstore_page_evictions") == 0
        delete(client, items)


def fragment(client):
    """Fills most pages and deletes most of each, so that compaction has survivors to rescue."""
    assert client.command(b"extstore compact_under 0") == b"OK"
    items = write_out(client, own_items(400, SIZE))
    survivors = dict(list(items.items())[::3])
    delete(client, items.keys() - survivors.keys())
    return items, survivors


def read_amid_compaction(client, keys):
    """Upstream's read misses if its page is compacted while it waits, but the item stays."""
    found = client.get_many(keys)
    return found | client.get_many([key for key in keys if key not in found])


@pytest.mark.slow
@BOTH
def test_in_the_middle_of_a_compaction(serve, saboteur, how):
    server = serve("-o", "ext_compact_under=1,ext_drop_under=1", env=saboteur.env)
    client = server.connect()
    items, survivors = fragment(client)
    saboteur.order("hesitate", "mc-ext-compact", times=1 << 30)
    assert client.command(b"extstore compact_under 8") == b"OK"
    time.sleep(1.5)
    server.process.send_signal(how)
    assert server.await_recovery()["items_dropped"] == 0
    saboteur.order("hesitate", "mc-ext-compact", times=0)
    assert read_amid_compaction(client, items) == survivors

    assert client.command(b"extstore compact_under 8") == b"OK"
    wait_for(lambda: stat(client, "extstore_compact_rescues") > 20, "compaction to go on")
    hand_over(server, how)
    assert read_amid_compaction(client, items) == survivors


@pytest.mark.slow
def test_hand_overs_at_any_moment_of_writing_compacting_and_recaching(serve):
    server = serve("-o", "ext_compact_under=7,ext_drop_under=1,ext_recache_rate=5")
    client, choices, expected = server.connect(), random.Random(3), {}
    keys = [b"key:%d" % number for number in range(200)]
    stop_counting(server)
    for turn in range(16):
        new = {key: own_value(b"%s/%d" % (key, turn), 60_000) for key in choices.sample(keys, 80)}
        expected |= store(client, new)
        delete(client, gone := choices.sample(keys, 20))
        expected = {key: expected[key] for key in expected.keys() - gone}
        time.sleep(choices.random() / 20)
        replace_image(server, signal.SIGUSR2 if turn % 2 else signal.SIGSEGV)
        found = read_amid_compaction(client, keys)
        assert found.items() <= expected.items()
        # A fault may cut the move of one item on each of extstore's two threads.
        assert len(expected) - len(found) <= (0 if turn % 2 else 2)
        expected = found
    await_check(server)
    assert (counter(server, "damaged_items"), counter(server, "repairs")) == (0, 0)


def flushed(client, items):
    """Later items push these out of their write buffer and their page."""
    write_out(client, items)
    write_out(client, own_items(100, SIZE, b"later:"))
    return items


READS = {
    "text": lambda client, key: client.get(key) is not None,
    "meta": lambda client, key: client.command(b"mg %s v" % key) != b"EN",
    "binary": lambda client, key: client.binary(Opcode.GET, key).status == 0,
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("harm", [*slow("flipped", "zeroed"), "swapped"])
def test_a_bad_disk_copy_is_a_miss(serve, tmp_path, harm, read):
    server = serve("-t", "1")
    client, disk = server.connect(), Slabs(path=tmp_path / "disk")
    stop_counting(server)
    items = flushed(client, own_items(10, SIZE))
    wait_for(lambda: len(disk.find_all(b"key:[12]\0")) == 2, "the write")
    first, second = disk.item(b"key:1"), disk.item(b"key:2")
    length = KEY + len(b"key:1\0") + SIZE + 2
    copies = disk.read(first, length), disk.read(second, length)
    for place, other in ((first, copies[1]), (second, copies[0])):
        if harm == "flipped":
            disk.flip(place + SIZE // 2)
        else:
            disk.write(place, other if harm == "swapped" else bytes(length))
    assert not READS[read](server.connect(), b"key:1")
    replace_image(server, signal.SIGSEGV)
    assert not READS[read](server.connect(), b"key:2")
    assert hits(client, items) == items.keys() - {b"key:1", b"key:2"}


def test_an_earlier_copy_of_the_same_key_is_a_miss(serve, tmp_path):
    """The disk has lost a write, and holds a copy that is whole and has the right key."""
    server = serve("-t", "1")
    client, disk = server.connect(), Slabs(path=tmp_path / "disk")
    stop_counting(server)
    write_out(client, {b"twice": b"1" * SIZE})
    flushed(client, {b"twice": b"2" * SIZE})
    wait_for(lambda: len(disk.find_all(b"twice\0")) == 2, "the write")
    old, new = (disk.find(b"twice\0" + digit) - KEY for digit in (b"1", b"2"))
    disk.write(new, disk.read(old, KEY + len(b"twice\0") + SIZE + 2))
    assert client.get(b"twice") is None


@pytest.mark.parametrize(("place", "size"), [(8, 4), (15, 1)], ids=["its fill", "its buffer"])
def test_a_damaged_entry_of_a_page_costs_only_its_items(serve, place, size):
    server = serve("-t", "1")
    client = server.connect()
    items = write_out(client, own_items(10, SIZE))
    table = Slabs(path=memfd(server.pid, "sdrob-extstore"))

    def damage():
        for page in range(16):
            table.write(40 + 16 * page + place, bytes(size))

    replace_image(server, signal.SIGSEGV, damage)
    assert server.await_recovery()["items_on_extstore"] == len(items)
    assert hits(client, items) == set()
    assert_kept(client, write_out(client, items))


def test_a_header_that_points_to_another_items_copy_is_a_miss(serve):
    server = serve("-t", "1")
    client, slabs = server.connect(), Slabs(server)
    stop_counting(server)
    items = flushed(client, own_items(10, SIZE))
    # The slot that held the value still has the key, but a header has no "key:" behind it.
    first, second = (slabs.find_all(rb"key:%d\0(?!key:)" % number)[-1] + 6 for number in (1, 2))
    slabs.write(first, slabs.read(second, 12))
    assert hits(client, items) == items.keys() - {b"key:1"}


def test_compaction_does_not_vouch_for_a_damaged_copy(serve, tmp_path):
    server = serve("-o", "ext_compact_under=1,ext_drop_under=1")
    client, disk = server.connect(), Slabs(path=tmp_path / "disk")
    stop_counting(server)
    items, survivors = fragment(client)
    disk.flip(disk.item(b"key:3") + SIZE // 2)
    assert client.command(b"extstore compact_under 8") == b"OK"
    wait_for(lambda: stat(client, "extstore_compact_rescues") > 90, "compaction")
    del survivors[b"key:3"]
    assert read_amid_compaction(client, items) == survivors
