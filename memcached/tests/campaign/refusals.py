"""For each reason that a gate can give, a hostile domain's steps that must end in that refusal."""

import signal
from typing import NamedTuple

from mcsdrob.campaign.gate_scripts import (
    assign,
    call,
    finish_and_go_on,
    pretend_buffer_size,
    script,
)

# Configurations. Flags for the server follow the name of the campaign's profile.
PLAIN, EXTSTORE, AUTHFILE, SASL = "plain", "extstore", "authfile", "sasl"
RESTRICTED = "plain -F -X -W -o no_slab_reassign"
MAY_SHUT_DOWN = "plain -A"

# Upstream's numbers.
NEW_CMD, PARSE_CMD, NREAD = 1, 4, 6
TEXT, BINARY = 3, 4
SET = 2
METADUMP = 2
ITEM_LINKED = 1
LOG_FETCHERS = 4
CHUNK_EDGE = 16_337  # a line end that ends here is split between two chunks
# Ours.
KEEP_LOCK = 4
STATS_PREFIX_DUMP = 12

# The fuzzer's items, named in its scratch memory. With extstore, the last two are on disk.
KEY, MEDIUM, CHUNKED = ("key", 3), (("key", 10), 6), (("key", 17), 7)

READ = call("buffer_acquire") + call("read", "rbuf", "rsize")
RESPOND = call("response_start")
HOLD = call("item_get", *KEY)
HOLD_LOCKED = call("item_get", *KEY, KEEP_LOCK)
RESPOND_AND_HOLD = call("response_start_get", *KEY)
HEAD = assign(parts=1, base0="wbuf", size0=1)
FROM_DISK = RESPOND + call("item_get", *MEDIUM) + HEAD + call("response_from_storage", "first_item")
STATISTIC = call("stats_line", *KEY, *KEY)
TERMINATE = call("draft_terminate", "draft")


def draft(size):
    return call("draft_alloc", *KEY, 0, 0, size)


def finish(state=NEW_CMD, **fields):
    return assign(state=state, **fields) + call("finish")


class Case(NamedTuple):
    reason: str
    steps: bytes
    configuration: str = PLAIN
    request: bytes = b"mn\r\n"
    datagram: bool = False

    def script(self):
        return script(self.request, self.steps, datagram=self.datagram)


def setting(name, value):
    steps = call("settings_begin") + assign(**{name: value}) + call("settings_commit", "scratch")
    return Case(f"setting out of range: {name}", steps)


CONDITIONS = [
    Case("event already finished", assign(state=NEW_CMD) + finish_and_go_on() + call("next_cas")),
    Case("connection handed to another thread", RESPOND + call("watch", LOG_FETCHERS) + HOLD),
    Case("item lock still held", HOLD_LOCKED + call("transmit")),
    Case("not authenticated", HOLD, AUTHFILE),
    Case("not authenticated", HOLD, SASL),
    Case("not authenticated", draft(2), AUTHFILE),
    Case("not authenticated", RESPOND_AND_HOLD, AUTHFILE),
    Case("item lock still held", HOLD_LOCKED + RESPOND_AND_HOLD),
]

CONNECTION = [
    Case("bytes outside the request and the domain", call("key_hash", "root", 3)),
    Case("key too long", call("key_hash", "key", 251)),
    Case("change of protocol", finish(protocol=TEXT), SASL),
    Case("unknown protocol", finish(protocol=99)),
    Case("read position outside the buffer", READ + finish(rbytes=5)),
    Case("connection left in a wrong state", finish(PARSE_CMD)),
    Case("unknown reason to close", finish(close_reason=99)),
]

NETWORK = [
    Case("no read buffer", call("buffer_grow")),
    Case("read buffer is not full", READ + call("buffer_grow") * 2),
    Case("write past the end of a new item", draft(4) + call("copy", "draft_position", "key", 5)),
    Case("write outside the read buffer and the new item", READ + call("read", "root", 1)),
    Case("write outside the read buffer and the new item", READ + call("copy", "root", "key", 1)),
    Case("not a datagram socket", call("read_datagram")),
    Case("read before the datagram", READ, datagram=True),
    Case("read before the datagram", draft(20_000) + call("read_chunks"), datagram=True),
    Case("no chunked item to fill", draft(4) + call("read_chunks")),
    Case(
        "wrong length for a chunked item", draft(20_000) + assign(rlbytes=1) + call("read_chunks")
    ),
    Case("not a TLS connection", call("tls_pending")),
    Case("unknown socket event", call("wait_for", 0)),
    Case("response still waiting for extstore", FROM_DISK + call("transmit"), EXTSTORE),
]

RESPONSES = [
    Case("more responses than requests", RESPOND * 5),
    Case("more responses than requests", RESPOND_AND_HOLD * 5),
    Case("bytes outside the request and the domain", call("response_start_get", "root", 3)),
    Case("key too long", call("response_start_get", "key", 251)),
    Case("too many parts in a response", RESPOND + assign(parts=5) + RESPOND),
    Case("too many parts in a response", FROM_DISK + assign(parts=5) + RESPOND, EXTSTORE),
    Case(
        "response points outside its own memory",
        RESPOND + assign(parts=1, base0="root", size0=1) + RESPOND,
    ),
    Case(
        "chunked part is not the response's item",
        RESPOND + HEAD + assign(parts=2, chunked_part=1, base1="root", size1=1) + RESPOND,
    ),
    Case(
        "response too long",
        RESPOND
        + call("stats_dump_prefixes")
        + pretend_buffer_size(2**31)
        + assign(parts=1, base0="buffer", size0=2**31)
        + RESPOND,
    ),
    Case(
        "change to a response that waits for extstore",
        FROM_DISK + assign(parts=3, base2="wbuf", size2=1) + RESPOND,
        EXTSTORE,
    ),
    Case("no response to keep for the value", finish(NREAD)),
    Case("item is not in extstore", HOLD + call("response_from_storage", "first_item"), EXTSTORE),
    Case(
        "no response for the value",
        call("item_get", *MEDIUM) + call("response_from_storage", "first_item"),
        EXTSTORE,
    ),
    Case(
        "response does not fit a read from extstore",
        RESPOND + call("item_get", *MEDIUM) + call("response_from_storage", "first_item"),
        EXTSTORE,
    ),
    Case(
        "responses discarded while extstore writes to them",
        FROM_DISK + finish() + call("responses_discard"),
        EXTSTORE,
    ),
]

ITEMS = [
    Case("too many item references", HOLD * 5),
    Case("item not held", call("item_release", "root")),
    Case(
        "item already given to extstore", FROM_DISK + call("item_release", "first_item"), EXTSTORE
    ),
    Case(
        "too many references to one item",
        READ
        + call("read", "rbuf", "rsize") * 3
        + (RESPOND + HOLD + assign(item="result")) * 64_000,
        request=bytes(65_000),
    ),
    Case("item lock not held", HOLD + call("item_bump", "first_item")),
    Case("item lock not held", HOLD_LOCKED + call("item_unlock", ("locked_hash", 1))),
    Case("flag not allowed on an item", HOLD + call("item_set_flag", "first_item", ITEM_LINKED, 0)),
]

DRAFTS = [
    Case("key empty or too long", call("draft_fits", 0, 0, 2)),
    Case("key empty or too long", call("draft_fits", 251, 0, 2)),
    Case("negative value length", draft(1)),
    Case("second new item", draft(2) * 2),
    Case("not the new item", draft(2) + call("draft_terminate", "root")),
    Case("new item is not complete", draft(3) + call("draft_store", "draft", SET)),
    Case(
        "value lacks its line end",
        draft(2) + call("copy", "draft_position", "key", 2) + call("draft_store", "draft", SET),
    ),
    Case("unknown storage command", draft(2) + TERMINATE + call("draft_store", "draft", 0)),
    Case("key already linked", draft(2) + TERMINATE + HOLD_LOCKED + call("draft_link", "draft")),
    Case(
        "flag not allowed on a new item", draft(2) + call("item_set_flag", "draft", ITEM_LINKED, 1)
    ),
    Case(
        "no room in the last chunk",
        draft(CHUNK_EDGE) + assign(rlbytes=CHUNK_EDGE) + call("read_chunks") + TERMINATE,
        request=bytes(CHUNK_EDGE - 2),
    ),
]

LOGINS = [
    Case("no login expected", READ + call("login", "rbuf", 1, "rbuf", 1)),
    Case("credentials outside the request", READ + call("login", *KEY, *KEY), AUTHFILE),
    Case("SASL is off", assign(protocol=BINARY) + call("sasl_open")),
    Case("no complete SASL challenge", draft(3) + call("sasl_exchange", 1), SASL),
    Case("SASL step before its start", draft(2) + call("sasl_exchange", 0), SASL),
]

STATISTICS = [
    Case("statistics too long", STATISTIC + pretend_buffer_size(2**29) + STATISTIC),
    Case("statistic too long", call("stats_line", "key", 128, *KEY)),
    Case("statistic too long", call("stats_line", *KEY, "key", 128)),
    Case("no dump to send", call("stats_append", STATS_PREFIX_DUMP)),
    Case("unknown statistics", call("stats_append", 99)),
    Case("dumps are off", call("stats_dump_items", 1, 1), RESTRICTED),
    Case("dumps are off", call("stats_dump_prefixes"), RESTRICTED),
    Case("unknown slab class", call("stats_dump_items", 64, 1)),
]

ADMINISTRATION = [
    Case("flushing is off", call("flush", 1), RESTRICTED),
    Case("memory limit out of range", call("memory_limit", 1)),
    Case("slab reassignment is off", call("slabs_reassign", 1, 2), RESTRICTED),
    Case("hand-off with other work pending", RESPOND + draft(2) + call("watch", LOG_FETCHERS)),
    Case("crawl not allowed", RESPOND + call("crawl", 0, 0, METADUMP), RESTRICTED),
    Case("crawl list outside the domain", RESPOND + call("crawl", "root", 0, METADUMP)),
    Case("watching is off", RESPOND + call("watch", LOG_FETCHERS), RESTRICTED),
    Case("unknown subject to watch", RESPOND + call("watch", 1 << 30)),
    Case("shutdown is off", call("shutdown", signal.SIGINT)),
    Case("unknown way to shut down", call("shutdown", signal.SIGCONT), MAY_SHUT_DOWN),
]

SETTINGS = [
    Case("settings not being edited", call("settings_commit", "scratch")),
    Case("settings outside the domain", call("settings_begin") + call("settings_commit", "root")),
    setting("verbose", 9),
    setting("detail_enabled", 2),
    setting("hot_lru_pct", 81),
    setting("warm_lru_pct", 81),
    setting("hot_max_factor", 0),
    setting("warm_max_factor", 0),
    setting("lru_segmented", 2),
    setting("temporary_ttl", -1),
    setting("temp_lru", 2),
    setting("lru_crawler_sleep", -1),
    setting("ext_drop_unread", 2),
    setting("slab_automove", 3),
    setting("slab_automove_window", 0),
]

LOGS = [
    Case("unknown error number", call("error_text", -1)),
    Case("unknown result to log", call("log_failed_store", *KEY, 99, SET)),
    Case("unknown deletion", HOLD + call("log_deletion", "first_item", 99)),
]

CASES = [
    *CONDITIONS,
    *CONNECTION,
    *NETWORK,
    *RESPONSES,
    *ITEMS,
    *DRAFTS,
    *LOGINS,
    *STATISTICS,
    *ADMINISTRATION,
    *SETTINGS,
    *LOGS,
]
