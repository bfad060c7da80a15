"""Each kind of fault outside a domain, on each kind of thread, and what is no fault."""

import contextlib
import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cache import ITEMS, UNLIMITED, assert_whole, counter, filled
from process_memory import overwrite
from watched import LAB, PRODUCT

from mcsdrob.client import set_request
from mcsdrob.recovery.process import status_of, stopped
from mcsdrob.server import binary, wait_for

QUICK = ("-o", "sdrob_hang_limit=400,sdrob_time_limit=0")
SIGNALS = {"SEGV": "segv", "BUS": "bus", "FPE": "fpe", "ILL": "ill", "ABRT": "abort"}
SIGNALS |= {"TRAP": "trap", "SYS": "sys"}


def functions(line):
    command = ["addr2line", "-f", "-i", "-e", binary(PRODUCT), line["pc"], *line["backtrace"]]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def is_answered(client, within=0):
    return bool(select.select([client.socket], [], [], within)[0])


def provoke(server):
    """Makes the worker take a lock in a gate, and the main thread one in its accept."""
    victim = server.connect()
    victim.send(b"get key1\r\n")
    return victim


def test_every_fatal_signal_can_be_rehearsed(start):
    server = start(PRODUCT, *UNLIMITED)
    client = filled(server)
    descriptors = None
    for name, cause in SIGNALS.items():
        line = server.recover(signal.Signals[f"SIG{name}"])
        assert (line["cause"], line["origin"], line["items_kept"]) == (cause, "signal", len(ITEMS))
        assert_whole(client)
        descriptors = descriptors or server.descriptors()
        assert server.descriptors() == descriptors
    assert client.stats()["pid"] == str(server.pid)
    assert Path(f"/proc/{server.pid}/comm").read_text() == "memcached\n"
    stats = client.stats("sdrob")
    assert stats["sdrob_recoveries"] == str(len(SIGNALS))
    assert stats["sdrob_recovered_items"] == str(len(SIGNALS) * len(ITEMS))
    assert all(stats[f"sdrob_recoveries_{cause}"] == "1" for cause in SIGNALS.values())


@pytest.mark.parametrize("thread", ["main", "mc-worker", "mc-lrumaint"])
@pytest.mark.parametrize(
    ("deed", "causes"),
    [
        ("segv", "segv"),
        ("overflow", "segv"),
        ("heap", "abort"),
        ("smash", "segv bus ill"),
    ],
)
def test_a_fault_on_any_thread(start_sabotaged, saboteur, thread, deed, causes):
    server = start_sabotaged()
    client = filled(server)
    saboteur.order(deed, thread)
    provoke(server)
    line = server.await_recovery()
    assert line["thread"] == thread
    assert line["cause"] in causes.split()
    assert "4141414141" not in str([line["pc"], line["backtrace"], line["library"]])
    assert_whole(client)


@pytest.mark.parametrize("thread", ["main", "mc-worker", "mc-lrumaint"])
@pytest.mark.parametrize("memory", ["stack", "heap", "globals"])
def test_a_copy_that_runs_on_until_it_faults(start_sabotaged, saboteur, thread, memory):
    server = start_sabotaged()
    client = filled(server)
    # A flood can keep the handler from waiting for the worker, so the last event must be over.
    assert server.connect().command(b"mn") == b"MN"
    saboteur.order(f"flood_{memory}", thread)
    provoke(server)
    assert server.await_recovery()["items_kept"] == len(ITEMS)
    assert_whole(client)


def test_a_stray_write_that_ends_the_main_loop_is_a_fault(start):
    server = start(PRODUCT)
    client = filled(server)
    overwrite(server, "stop_main_loop", b"AAAA")
    line = server.await_recovery()
    assert (line["cause"], line["thread"]) == ("abort", "main")
    assert_whole(client)


def test_a_fault_in_a_gate_costs_that_connection_and_names_the_place(start_sabotaged, saboteur):
    server = start_sabotaged()
    client, victim = filled(server), server.connect()
    assert victim.command(b"mn") == b"MN"
    saboteur.order("segv", "mc-worker")
    victim.send(b"get key1\r\n")
    line = server.await_recovery()
    assert victim.read_until_closed() == b""
    assert (line["origin"], line["peer"]) == (
        "client",
        "{}:{}".format(*victim.socket.getsockname()),
    )
    assert "saboteur.so+0x" in line["library"]
    assert {"item_lock", "gate_item_get", "cache_alloc", "resp_start"} & set(functions(line))
    assert_whole(client)


def test_only_connections_that_rest_are_kept(start):
    server = start(PRODUCT)
    client = filled(server)
    silent, watcher, uploader, typist = (server.connect() for _ in range(4))
    assert watcher.command(b"watch evictions") == b"OK"
    uploader.send(set_request(b"upload", bytes(5000))[:-100])
    typist.send(b"get ke")
    wait_for(lambda: "conn_nread" in client.stats("conns").values(), "the upload")
    wait_for(lambda: int(client.stats()["curr_connections"]) == 5, "all connections")
    assert server.recover()["connections_kept"] in (2, 3)  # 3 if the last bytes were still unread
    assert silent.command(b"mn") == b"MN"
    assert watcher.read_until_closed() == uploader.read_until_closed() == b""
    assert client.get(b"upload") is None
    server.assert_no_item_is_held(ITEMS)


def test_no_connection_is_refused_during_a_recovery(start_sabotaged, saboteur):
    server = start_sabotaged()
    filled(server)
    saboteur.order("dawdle", "main", "opendir")
    server.process.send_signal(signal.SIGSEGV)
    wait_for(lambda: saboteur.orders[0] == 0, "the new image")
    early = [server.connect() for _ in range(20)]
    server.await_recovery()
    assert all(client.get(b"key1") == ITEMS[b"key1"] for client in early)


def test_a_full_table_of_connections_is_kept(start):
    server = start(PRODUCT, "-t", "1", "-c", "60")
    clients = [filled(server)]
    with contextlib.suppress(ConnectionError):
        while (client := server.connect()).command(b"mn") == b"MN":
            clients.append(client)
    server.recover()
    assert all(client.get(b"key1") == ITEMS[b"key1"] for client in clients)
    for client in clients:
        client.close()
    wait_for(lambda: server.descriptors() < 30, "the connections to close")


def test_a_core_is_dumped_where_the_limit_allows(start, tmp_path, monkeypatch):
    if "/" in (pattern := Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip(f"this system sends cores to {pattern.strip()}")
    monkeypatch.chdir(tmp_path)
    server = start(PRODUCT, "-t", "1")
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children")
    resource.prlimit(server.pid, resource.RLIMIT_CORE, (0, resource.RLIM_INFINITY))
    server.recover()
    assert not list(tmp_path.iterdir())
    resource.prlimit(server.pid, resource.RLIMIT_CORE, (1 << 20, resource.RLIM_INFINITY))
    server.recover()
    core = wait_for(lambda: next(tmp_path.iterdir(), None), "a core")
    wait_for(lambda: core.read_bytes()[:4] == b"\x7fELF", "the core's header")
    wait_for(lambda: not children.exists() or children.read_text() == "", "the child to be reaped")


def test_the_rollback_counters_outlast_a_recovery(start):
    server = start(LAB)
    server.fault()
    server.settle()
    server.recover()
    assert server.rollbacks() == 1
    server.fault()


@pytest.mark.parametrize(
    ("thread", "call"),
    [("mc-worker", "pthread_mutex_lock"), ("mc-worker", "epoll_wait"), ("main", "epoll_wait")],
)
@pytest.mark.parametrize("deed", ["spin", "deadlock"])
def test_a_freeze(start_sabotaged, saboteur, deed, thread, call):
    server = start_sabotaged(*QUICK)
    client = filled(server)
    saboteur.order(deed, thread, call)
    if call != "epoll_wait":
        provoke(server)
    line = server.await_recovery()
    assert (line["cause"], line["thread"]) == ("hang", thread)
    assert line["pause_ms"] >= 400
    assert line["backtrace"]
    assert_whole(client)


@pytest.mark.skipif(os.geteuid() != 0, reason="-u needs root")
def test_a_wait_for_a_lock_is_noticed_after_root_is_given_up(start_sabotaged, saboteur):
    server = start_sabotaged(*QUICK, "-u", "nobody")
    client = filled(server)
    saboteur.order("deadlock", "mc-worker", "epoll_wait")
    assert server.await_recovery()["cause"] == "hang"
    assert_whole(client)


def test_a_paused_server_is_not_frozen(start):
    server = start(PRODUCT, *QUICK)
    client = filled(server)
    for _ in range(2):
        with stopped(server.pid):
            client.send(b"mn\r\n")
            assert not is_answered(client, within=0.8)
        assert client.read_line() == b"MN"
    time.sleep(0.5)
    assert counter(server, "recoveries") == 0


def test_a_pause_within_an_event_does_not_reach_the_time_limit(start_sabotaged, saboteur):
    server = start_sabotaged("-t", "1")
    client = server.connect()
    limit = int(client.stats("sdrob")["sdrob_time_limit_ms"]) / 1000
    assert limit > 0, "it is on by default"
    assert client.command(b"mn") == b"MN"
    # The worker's next lock is in a gate of this request, and it stops the process there.
    saboteur.order("pause", "mc-worker")
    client.send(b"get %s\r\n" % b" ".join([b"key"] * 3000))
    status = Path(f"/proc/{server.pid}")
    try:
        wait_for(lambda: status_of(status)["State"].startswith("T"), "the worker to stop it")
        assert not is_answered(client, within=limit + 0.3)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert client.read_values() == {}


def test_waiting_for_a_thread_that_is_starved_of_cpu_is_no_freeze(start_sabotaged, saboteur):
    server = start_sabotaged(*QUICK, "-t", "2")
    client = filled(server)
    processor = min(os.sched_getaffinity(0))
    hog = ["taskset", "-c", str(processor), "timeout", "2", "sh", "-c", "while :; do :; done"]
    with subprocess.Popen(hog):
        for task in Path(f"/proc/{server.pid}/task").iterdir():
            if (task / "comm").read_text() == "mc-worker\n":
                os.sched_setaffinity(int(task.name), {processor})
                os.sched_setscheduler(int(task.name), os.SCHED_IDLE, os.sched_param(0))
        saboteur.order("toil", "mc-worker", "epoll_wait", times=2)
    assert_whole(client)
    assert (saboteur.orders[0], counter(server, "recoveries")) == (0, 0)


def test_asking_a_thread_whose_wait_has_just_ended_is_no_fault(start_sabotaged, saboteur):
    server = start_sabotaged()
    client = filled(server)
    saboteur.order("fidget", "mc-worker", "epoll_wait")
    assert client.command(b"mn") == b"MN"
    wait_for(lambda: saboteur.orders[0] == 0, "the questions")
    assert_whole(client)
    assert counter(server, "recoveries") == 0


def test_a_blocked_stderr_is_no_freeze(start):
    reader, writer = os.pipe()
    server = start(PRODUCT, "-t", "2", "-vv", *QUICK, stderr=writer)
    # One worker blocks in its write, and the other on stdio's lock.
    for client in (server.connect(), server.connect()):
        client.send(b"get %s\r\n" % (b"k" * 200) * 300)
    wait_for(lambda: not select.select([], [writer], [], 0)[1], "the pipe to be full")
    os.close(writer)
    time.sleep(1.5)
    with subprocess.Popen(["cat"], stdin=reader, stdout=subprocess.DEVNULL):
        os.close(reader)
        assert counter(server, "recoveries") == 0
        server.end(signal.SIGKILL)


def test_a_slow_file_is_no_freeze(start, authfile):
    server = start(PRODUCT, "-Y", authfile, *QUICK)
    text = Path(authfile).read_bytes()
    os.unlink(authfile)
    os.mkfifo(authfile)
    server.process.send_signal(signal.SIGHUP)

    def accepts_nobody():
        with server.connect() as client:
            client.send(b"mn\r\n")
            return not is_answered(client, within=1.5)

    # The main thread's next tick blocks in open, and this open fails unless it is still there.
    wait_for(accepts_nobody, "the main thread to block")
    fifo = os.open(authfile, os.O_WRONLY | os.O_NONBLOCK)
    with contextlib.suppress(BrokenPipeError):
        os.write(fifo, text)
    os.close(fifo)
    server.ended_on_purpose = True
    assert server.connect().command(b"get key") == b"CLIENT_ERROR unauthenticated"
    assert server.recovery_log() == []


def test_with_recovery_off_a_fault_ends_the_server(start):
    server = start(PRODUCT, "-o", "sdrob_recover=off")
    assert "recover=off" in server.log
    assert server.end(signal.SIGSEGV) == -signal.SIGSEGV


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGUSR1])
def test_a_request_to_stop_outlasts_a_recovery(start, stop):
    server = start(PRODUCT)
    filled(server)
    server.ended_on_purpose = True
    server.expected_recoveries = 1
    server.process.send_signal(signal.SIGSTOP)
    server.process.send_signal(signal.SIGSEGV)
    server.process.send_signal(stop)
    server.process.send_signal(signal.SIGCONT)
    assert server.wait() == 0
