"""The new image serves while it still checks its items, and every answer is already exact.

The saboteur holds the background check up, so that each test runs in the middle of it.
"""

import contextlib
import signal
import time

import pytest
from bulk import assert_kept, delete, hits, own_items, stat, store
from cache import ITEMS, assert_whole, counter
from handovers import BOTH, await_check, hand_over, replace_image, stop_counting
from slab_memory import HASH_LINK, KEY, Slabs
from watched import PRODUCT

from mcsdrob.client import Opcode
from mcsdrob.server import wait_for

CHECKER = "mc-sdrob-check"
MANY = own_items(5000, 20, b"many:")


@pytest.fixture
def checking(saboteur):
    """Replaces the image, and fails unless its check is unfinished all through the block."""

    @contextlib.contextmanager
    def while_checking(server, how, damage=None):
        saboteur.order("hesitate", CHECKER, times=1 << 30)
        replace_image(server, how, damage)
        yield
        assert counter(server, "checking") == 1
        saboteur.order("hesitate", CHECKER, times=0)

    return while_checking


@pytest.fixture
def serve(start_sabotaged):
    def start_filled(*flags):
        server = start_sabotaged("-o", "sdrob_hang_limit=0", *flags)
        client = server.connect()
        store(client, ITEMS | MANY)
        return server, client

    return start_filled


@BOTH
def test_every_command_sees_the_kept_items(serve, checking, how):
    server, client = serve()
    client.set_many(dict.fromkeys([b"%d" % number for number in range(14)], b"10"))
    cas = int(client.command(b"mg 3 c").removeprefix(b"HD c"))
    answers = {
        b"add 0 0 0 1\r\nx": b"NOT_STORED",
        b"replace 1 0 0 1\r\nx": b"STORED",
        b"append 2 0 0 1\r\nx": b"STORED",
        b"cas 3 0 0 1 %d\r\nx" % cas: b"STORED",
        b"cas 4 0 0 1 %d\r\nx" % cas: b"EXISTS",
        b"incr 5 1": b"11",
        b"touch 6 1000": b"TOUCHED",
        b"delete 7": b"DELETED",
        b"ms 8 1 ME\r\nx": b"NS",
        b"mg 9 s N1000": b"HD s2",
        b"md 10": b"HD",
        b"set 11 0 0 1\r\nx": b"STORED",
        b"add absent 0 0 1\r\nx": b"STORED",
        b"delete never": b"NOT_FOUND",
    }
    expected = dict.fromkeys([b"0", b"4", b"6", b"8", b"9", b"12"], b"10")
    expected |= dict.fromkeys([b"1", b"3", b"11", b"absent"], b"x") | {b"2": b"10x", b"5": b"11"}
    keys = [*expected, b"7", b"10", b"13"]
    with checking(server, how):
        assert {request: client.command(request) for request in answers} == answers
        binary = server.connect()
        assert binary.binary(Opcode.ADD, b"12", bytes(8), b"x").status == 2
        assert binary.binary(Opcode.DELETE, b"13").status == 0
        assert client.get_many(keys) == expected
        assert_whole(client)
    assert server.await_recovery()["items_dropped"] == 0
    assert client.get_many(keys) == expected
    assert stat(client, "curr_items") == len(ITEMS) + len(MANY) + len(expected)
    server.assert_no_item_is_held([*ITEMS, *MANY, *expected])


def test_a_flush_reaches_the_items_that_are_not_checked_yet(serve, checking):
    server, client = serve()
    with checking(server, signal.SIGSEGV):
        assert client.command(b"flush_all") == b"OK"
        assert client.get_many(ITEMS) == {}
    server.await_recovery()
    assert client.get_many(MANY) == {}
    server.recover()
    assert client.get_many(ITEMS | MANY) == {}


def test_damage_is_not_believed_before_the_check_has_come_to_it(serve, checking):
    server, client = serve("-o", "hashpower=12,no_lru_maintainer,no_lru_crawler")
    slabs = Slabs(server)
    places = slabs.find_all(rb"many:\d+\0")
    links = [b"A" * 8, (8).to_bytes(8, "little"), slabs.read(places[-1] - KEY + 8, 8)]

    def damage():
        for number, place in enumerate(places[:300]):
            slabs.write(place - KEY + HASH_LINK, links[number % 3])
        for place in places[300:400]:
            slabs.flip(place + 15)

    stop_counting(server)
    with checking(server, signal.SIGSEGV, damage):
        found = hits(client, MANY)
    assert len(MANY) - 1000 < len(found) <= len(MANY) - 100
    await_check(server)
    assert hits(client, MANY) == found
    assert counter(server, "recoveries") == 1


def test_a_full_cache_takes_writes_and_keeps_its_hot_items(start_sabotaged, checking):
    server = start_sabotaged("-m", "8", "-o", "sdrob_hang_limit=0")
    client = server.connect()
    items = store(client, own_items(9000, 1000))
    assert stat(client, "evictions") > 0
    hot = {key: items[key] for key in list(items)[-5000::25]}
    for _ in range(3):
        assert_kept(client, hot)
    with checking(server, signal.SIGSEGV):
        assert_kept(client, hot)
        client.set_many(new := own_items(1000, 1000, b"new:"))
        assert_kept(client, hot | new)
    server.await_recovery()
    assert_kept(client, hot | new)


@pytest.mark.parametrize("first", [signal.SIGSEGV, signal.SIGUSR2], ids=["fault", "upgrade"])
@BOTH
def test_a_further_hand_over_in_the_middle_of_the_check(serve, checking, saboteur, first, how):
    server, client = serve()
    keys = list(MANY)
    with checking(server, first):
        delete(client, keys[:500])
        changed = store(client, dict.fromkeys(keys[500:1000], b"new") | own_items(500, 2000))
        saboteur.order("hesitate", CHECKER, times=20)  # An upgrade may wait for the check.
        assert counter(server, "checking") == 1
        replace_image(server, how)
        saboteur.order("hesitate", CHECKER, times=1 << 30)
    expected = {key: MANY[key] for key in keys[1000:]} | changed | ITEMS
    assert client.get_many([*MANY, *changed, *ITEMS]) == expected
    assert server.await_recovery(2)["items_dropped"] == 0
    assert how == signal.SIGUSR2 or server.recovery_log()[0]["check"] == "interrupted"
    assert stat(client, "curr_items") == len(expected)
    server.assert_no_item_is_held(expected)


def test_hand_overs_in_quick_succession_with_writes_between(serve):
    server, client = serve("-o", "hashpower=12")
    stop_counting(server)
    expected, keys = ITEMS | MANY, list(MANY)
    for turn in range(12):
        replace_image(server, signal.SIGSEGV if turn % 3 else signal.SIGUSR2)
        delete(client, gone := keys[turn::50])
        expected = {key: expected[key] for key in expected.keys() - gone}
        expected |= store(client, own_items(1000, 30, b"turn%d:" % turn))
        time.sleep(turn / 500)
    await_check(server)
    assert client.get_many([*expected, *MANY]) == expected
    assert (stat(client, "curr_items"), counter(server, "dropped_items")) == (len(expected), 0)


@pytest.mark.slow
@BOTH
def test_a_hand_over_while_the_hash_table_grows(start, how):
    """It doubles once a second, and with chains this long each step takes a while."""
    server = start(PRODUCT, "-t", "1", "-o", "hashpower=12")
    client = server.connect()
    items = store(client, own_items(60_000, 5))
    delete(client, gone := list(items)[::7])
    power = stat(client, "hash_power_level")
    # On a slow machine the table has caught up by now, so each growth needs more items.
    while stat(client, "hash_power_level") == power:
        items |= store(client, own_items(50, 5, b"after%d:" % len(items)))
    assert hand_over(server, how)["items_dropped"] == 0
    assert hits(client, items) == items.keys() - gone
    items |= store(client, own_items(3 << power, 5, b"last:"))
    wait_for(lambda: stat(client, "hash_power_level") > power + 1, "the table to grow again")
    hand_over(server, signal.SIGSEGV)
    assert hits(client, items) == items.keys() - gone
