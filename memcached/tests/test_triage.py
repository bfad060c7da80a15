"""sdrob-triage: from a log line or a capture to functions, upstream's lines and a verdict."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from watched import LAB, LAB_STOCK, NULL_READ, PRODUCT, STOCK, VERSION, Watched

from mcsdrob.lab.bugs import BUGS, DORMANT
from mcsdrob.server import ROOT, binary, build_dir, wait_for

sys.path.insert(0, str(ROOT / "memcached/triage"))
from sdrob_triage.evidence import Capture, read
from sdrob_triage.symbols import Symbols, build_id

# Each lab bug that rolls back, and the function that it is in.
FUNCTIONS = {
    "auth-huge-token": "try_read_command_asciiauth",
    "automove-window-zero": "process_slabs_automove_command",
    "cve-2011-4971": "process_bin_update",
    "cve-2016-8704": "process_bin_append_prepend",
    "cve-2019-11596": "process_lru_command",
    "cve-2020-10931": "try_read_command_binary",
    "cve-2020-22570": "process_mget_cmd",
    "udp-multi-packet": "try_read_udp",
}

# As version 1.1.0 wrote it. Every later sdrob-triage must read this.
FORMAT_1 = (ROOT / "memcached/tests/samples/capture-format-1.sdrob").read_bytes()


def triage(*arguments, text=None):
    command = [binary("sdrob-triage"), *arguments]
    return subprocess.run(command, input=text or "", capture_output=True, text=True, timeout=200)


def capture_of(bug, folder):
    (folder / "users").write_text("user:password\n")
    flags = [flag.replace("{authfile}", str(folder / "users")) for flag in bug.flags]
    with Watched(LAB, *flags, "-o", f"sdrob_capture={folder}") as server:
        kind = socket.SOCK_DGRAM if bug.udp else socket.SOCK_STREAM
        with socket.socket(type=kind) as client:
            client.connect(server.address)
            client.send(bug.request)
            wait_for(lambda: '"sdrob_capture"' in server.log, "the capture")
    return folder / "capture-00.sdrob"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """A replay mostly waits, so they overlap."""

    def report(name, folder):
        return triage(capture_of(BUGS[name], folder))

    with ThreadPoolExecutor(3) as pool:
        yield {name: pool.submit(report, name, tmp_path_factory.mktemp(name)) for name in FUNCTIONS}


@pytest.fixture(scope="module")
def line():
    with Watched(LAB) as server:
        server.fault()
        return server.logged_rollbacks(1)[0]


@pytest.fixture
def stored(tmp_path):
    """The sample, as if from this build."""
    path = tmp_path / "capture"
    path.write_bytes(re.sub(rb"\w{40}", build_id(binary(LAB)).encode(), FORMAT_1))
    return path


def test_format_1_stays_readable():
    [fault], capture = read(FORMAT_1)
    assert capture == Capture(b"mg k Fx\r\n", datagram=False, item_size_max=1 << 20, lacks="")
    assert (fault.cause, fault.subject, fault.version) == ("segv", "mg", "1.1.0")
    assert fault.build_id == "f86127bfbb90bc63cd1d88befc54ec10ded05c91"
    assert fault.offsets == (0xA2FCD, 0xAC1CF, 0xAFAD0, 0xB01C9, 0xB3448, 0xC4C56)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_names_the_function_and_shows_stock_dying(reports, name):
    result = reports[name].result()
    assert result.returncode == 0, result.stderr
    assert re.search(rf"(?m)^  {FUNCTIONS[name]} +\w+\.c:\d+", result.stdout), result.stdout
    if name == "auth-huge-token":
        assert "Not replayed: the capture lacks the login" in result.stdout
    elif name in DORMANT:
        assert f"{LAB_STOCK}) survived" in result.stdout
    else:
        assert re.search(rf"{LAB_STOCK}\) died of SIG\w+\. The bug is upstream's", result.stdout)


@pytest.mark.parametrize(("program", "tree"), [(PRODUCT, "src"), (LAB, "lab-src")])
@pytest.mark.parametrize("file", ["memcached.c", "proto_parser.c", "proto_bin.c", "util.c"])
def test_every_line_maps_to_the_same_text_in_upstream(program, tree, file):
    symbols = Symbols(binary(program))
    ours, upstreams = ((build_dir() / t / file).read_text().split("\n") for t in (tree, "upstream"))
    places = [symbols.upstream_line(file, number + 1) for number in range(len(ours))]
    kept = [(text, place) for text, place in zip(ours, places, strict=True) if "patch" not in place]
    assert len(kept) > 0.95 * len(ours)
    assert all(text == upstreams[int(place.split(":")[1]) - 1] for text, place in kept)


def test_prints_upstreams_line_of_a_call(line):
    [number] = re.findall(r"  drive_machine +memcached\.c:(\d+)", triage(json.dumps(line)).stdout)
    source = (build_dir() / "upstream/memcached.c").read_text().split("\n")
    assert "c->try_read_command(c)" in source[int(number) - 1]


def test_takes_a_log_as_a_journal_shows_it(line):
    entry = f"Dec 25 20:00:00 host memcached[7]: {json.dumps(line)}\r\n"
    result = triage(text="sdrob: backend=soft\r\n" + entry * 3 + entry[:90])
    assert result.returncode == 0, result.stderr
    assert "rollback: segv, command mg, 3 times" in result.stdout
    assert "process_mget_cmd" in result.stdout


@pytest.mark.parametrize(
    "wrap",
    [
        lambda line: json.dumps({"log": json.dumps(line) + "\n", "stream": "stderr"}),
        lambda line: json.dumps({"pod": "cache-0", "fields": line}, indent=2, sort_keys=True),
    ],
    ids=["quoted", "sorted"],
)
def test_takes_a_line_as_log_collectors_keep_it(line, wrap):
    output = triage(text=wrap(line)).stdout
    assert output.startswith("rollback: segv, command mg\n")


def test_explains_the_recovery_from_a_real_bug(start):
    server = start(LAB)
    server.process.send_signal(signal.SIGUSR2)
    server.await_recovery()
    line = server.recover(signal.SIGHUP)  # the lab's sighup-without-proxy
    assert (line["version"], line["build_id"]) == (VERSION, build_id(server.program))
    result = triage(text=server.log)
    assert result.returncode == 0, result.stderr
    assert "no fault: an upgrade" in result.stdout
    assert "recovery: segv, thread main\n" in result.stdout
    assert re.search(r"proxy_start_reload +proxy_config\.c:\d+\n +clock_handler", result.stdout)
    assert "was not handling a client's event" in result.stdout


def test_says_that_a_rehearsal_is_no_bug(start):
    output = triage(json.dumps(start(PRODUCT).recover(signal.SIGABRT))).stdout
    assert "recovery: abort, thread " in output
    assert "Another process sent the signal" in output


def test_a_line_cannot_steer_the_terminal(line):
    assert "command mg\\x1b[2J\n" in triage(json.dumps({**line, "command": "mg\x1b[2J"})).stdout


@pytest.mark.parametrize("wrong", [PRODUCT, "sdrob-triage"])
def test_refuses_the_wrong_binary(line, wrong):
    result = triage("--binary", binary(wrong), json.dumps(line))
    assert (result.returncode, result.stdout) == (2, "")
    assert "wrong binary" in result.stderr
    assert line["build_id"] in result.stderr


def test_says_what_a_capture_may_lack_when_stock_survives(stored):
    output = triage("--stock", binary(STOCK), stored).stdout
    assert "survived. The bug is ours, or needs what the capture lacks: the items" in output


def test_without_a_stock_server_it_turns_isolation_off(stored, tmp_path):
    output = triage("--binary", shutil.copy(binary(LAB), tmp_path), stored).stdout
    assert "this binary with isolation off died of SIGSEGV" in output


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (NULL_READ, NULL_READ[:-1], "should hold"),
        (b'"capture_format":1', b'"capture_format":2', "newer"),
        (b'"pc":"0x', b'"pc":"-e ', "damaged"),
        (b'"build_id"', b'"other"', "no build id"),
        (b'{"event"', b"", "no whole"),
        (b'"library":', b'"library":' + b"[" * 5000, "no whole"),
    ],
    ids=["cut", "format", "field", "old", "junk", "deep"],
)
def test_bad_input_is_a_clear_error(stored, old, new, complaint):
    stored.write_bytes(stored.read_bytes().replace(old, new))
    result = triage(stored)
    assert result.returncode == 2
    assert complaint in result.stderr
