"""The server starts wherever stock does, or names the real cause."""

import contextlib
import os
import platform
import signal
import subprocess
from pathlib import Path

import pytest
from watched import BACKEND, LAB, NULL_READ, PRODUCT, STOCK, refusal, text_login

from mcsdrob.client import Client, set_request
from mcsdrob.processor import HAS_STRICT_MODE
from mcsdrob.server import HOST, binary, free_port, wait_for

NO_TIMERS = ["prlimit", "--sigpending=0"]


def assert_serves(server):
    with server.connect() as client:
        client.set(b"key", b"value")
        assert client.get(b"key") == b"value"


@contextlib.contextmanager
def pipe():
    read_end, write_end = os.pipe()
    with open(read_end, "rb", buffering=0) as reader, open(write_end, "wb", buffering=0) as writer:
        yield reader, writer


def test_with_a_stderr_that_has_no_reader(start):
    with pipe() as (reader, writer):
        reader.close()
        assert_serves(start(PRODUCT, stderr=writer.fileno()))


def test_with_a_full_stderr_and_the_start_line_comes_later(start):
    with pipe() as (reader, writer):
        os.set_blocking(writer.fileno(), False)
        while writer.write(b"\n" * 4096):
            pass
        os.set_blocking(writer.fileno(), True)
        assert_serves(start(PRODUCT, stderr=writer.fileno()))
        wait_for(lambda: b"sdrob: backend=" in reader.read(65536), "the start line")


def test_with_a_closed_stderr_the_log_goes_to_no_other_file(start):
    server = start(LAB, wrapper=["sh", "-c", 'exec "$@" 2>&-', "sh"])
    server.fault()
    assert Path(f"/proc/{server.pid}/fd/2").readlink() == Path("/dev/null")


@pytest.mark.parametrize("limit", ["--as=167772160", "--data=134217728"])
@pytest.mark.parametrize("program", [STOCK, PRODUCT])
def test_within_a_limit_on_memory(start, program, limit):
    # Each arena takes 64 MiB of address space, and threads race for them, also in stock.
    assert_serves(start(program, wrapper=["prlimit", limit], env={"MALLOC_ARENA_MAX": "1"}))


def test_a_limit_on_address_space_leaves_room_for_the_items(start):
    client = start(PRODUCT, "-m", "64", wrapper=["prlimit", "--as=314572800"]).connect()
    items = {b"%d" % number: bytes(400_000) for number in range(100)}
    client.set_many(items)
    assert client.get_many(items) == items


def test_under_the_emulator_that_docker_uses_for_foreign_images(start):
    defaults = {"SDROB_BACKEND": "", "SDROB_STRICT": ""}
    server = start(LAB, wrapper=[f"qemu-{platform.machine()}"], env=defaults)
    server.expected_backend = "soft"
    server.fault()
    assert_serves(server)


def test_without_timers_the_default_time_limit_gives_way_and_says_so(start):
    server = start(LAB, wrapper=NO_TIMERS)
    assert_serves(server)
    server.fault()
    [line] = [line for line in server.log.splitlines() if "backend=" in line]
    assert "time_limit_ms=0" in line
    assert "ulimit -i" in line


@pytest.mark.parametrize(
    ("flags", "env"), [(("-o", "sdrob_time_limit=500"), {}), ((), {"SDROB_TIME_LIMIT_MS": "500"})]
)
def test_without_timers_a_time_limit_that_was_asked_for_is_an_error(start, flags, env):
    assert "ulimit -i" in refusal(start, *flags, env=env, wrapper=NO_TIMERS)


@pytest.fixture
def detach(tmp_path):
    """Runs the server with -d, and gives the command's result and the server's address."""
    pid_file = tmp_path / "pid"

    def run(*flags, wrapper=()):
        port = free_port()
        command = [*wrapper, binary(LAB), "-d", "-P", pid_file, "-l", HOST, "-p", str(port)]
        result = subprocess.run([*command, "-u", "root", *flags], capture_output=True, text=True)
        if result.returncode == 0:
            wait_for(pid_file.exists, "the daemon's pid file")
        return result, (HOST, port)

    yield run
    if pid_file.exists():
        os.kill(int(pid_file.read_text()), signal.SIGKILL)


def test_a_daemon_serves_after_its_command_has_returned(detach):
    result, address = detach()
    assert result.returncode == 0
    assert result.stderr.count("sdrob: backend=") == 1
    assert "keep them with -o sdrob_log=FILE" in result.stderr
    with Client(address) as client:
        assert client.command(b"mn") == b"MN"


def test_a_daemon_logs_to_a_file(detach, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    result, address = detach("-o", f"sdrob_log={log}")
    assert "sdrob_log" not in result.stderr
    with Client(address) as client:
        client.send(NULL_READ)
        wait_for(lambda: '"sdrob_rollback"' in log.read_text(), "the line")
    assert log.read_text().startswith("earlier\nsdrob: backend=")


@pytest.mark.parametrize("how", [signal.SIGSEGV, signal.SIGUSR2], ids=["recovery", "upgrade"])
def test_a_daemons_log_and_captures_outlast(detach, tmp_path, monkeypatch, how):
    monkeypatch.chdir(tmp_path)  # which the daemon leaves
    no_streams = ["sh", "-c", 'exec "$@" <&- >&-', "sh"]
    _, address = detach("-o", "sdrob_log=log,sdrob_capture=captures", wrapper=no_streams)

    def logged(event):
        return (tmp_path / "log").read_text().count(f'"sdrob_{event}"')

    def fault(number):
        with Client(address) as client:
            client.send(NULL_READ)
            wait_for(lambda: logged("capture") == logged("rollback") == number, "both lines")

    fault(1)
    os.kill(int((tmp_path / "pid").read_text()), how)
    wait_for(lambda: logged("recovery"), "the line")
    fault(2)
    assert len(list((tmp_path / "captures").iterdir())) == 2
    with Client(address) as client:
        assert client.stats("sdrob")["sdrob_captures"] == "2"


def test_a_log_file_that_cannot_be_opened_is_a_clear_error(start, tmp_path):
    assert "No such file" in refusal(start, "-o", f"sdrob_log={tmp_path}/no/log")


def test_a_worker_that_cannot_start_fails_the_daemons_command(detach):
    few_timers = ["prlimit", "--sigpending=60"]
    result, _ = detach("-t", "64", "-o", "sdrob_time_limit=500", wrapper=few_timers)
    assert result.returncode == os.EX_OSERR
    assert "ulimit -i" in result.stderr


def test_an_empty_variable_is_unset(start):
    server = start(PRODUCT, env={"SDROB_TIME_LIMIT_MS": "", "SDROB_STRICT": ""})
    assert server.stats("sdrob")["sdrob_time_limit_ms"] == "2000"


@pytest.mark.parametrize("state", ["on", "off"])
def test_options_can_be_spelled_as_the_start_line_spells_them(start, state):
    strict = state if HAS_STRICT_MODE else "off"
    words = [f"backend={BACKEND}", f"strict={strict}", "time_limit_ms=1500", f"scrub={state}"]
    server = start(PRODUCT, "-o", ",".join(f"sdrob_{word}" for word in words))
    assert " ".join(words) in server.log


def logs_in(server, user):
    with server.connect(anonymous=True) as client:
        client.send(set_request(b"auth", user + b" secret"))
        return client.read_line() == b"STORED"


@pytest.mark.parametrize(
    "text",
    [
        b"\nalice:%s\n\n\nbob:secret\n\n",
        b"alice:%s\r\n\r\nbob:secret\r\n\r\n",
        b"alice:%s\n \t\nbob:secret\n  ",
        b"\xef\xbb\xbfalice:%s\r\nbob:secret",
    ],
    ids=["blank", "crlf", "spaces", "byte-order-mark"],
)
def test_an_auth_file_as_editors_save_it(start, tmp_path, text):
    (tmp_path / "users").write_bytes(text % b"correct-horse-battery")
    server = start(PRODUCT, "-Y", str(tmp_path / "users"), login=text_login)
    assert_serves(server)
    assert logs_in(server, b"bob")
    assert not logs_in(server, b"")


@pytest.mark.parametrize("text", [b"", b"\n\n", b"alice:secret\n\nbob\n"])
def test_an_auth_file_without_users_or_with_a_bad_line_is_refused(start, tmp_path, text):
    (tmp_path / "users").write_bytes(text)
    assert "malformed" in refusal(start, "-Y", str(tmp_path / "users"))


@pytest.mark.parametrize("users", [8, 9])
def test_users_past_the_eighth_get_a_warning(start, authfile, users):
    with Path(authfile).open("ab") as file:
        file.writelines(b"user%d:secret\n\n" % number for number in range(2, users + 1))
    server = start(PRODUCT, "-Y", authfile, login=text_login)
    assert logs_in(server, b"user8")
    assert ("only the first 8 users" in server.log) == (users == 9)


@pytest.mark.parametrize("flag", ["-S", "-oproxy_config=routelib"])
def test_what_drop_privileges_would_kill_later_is_refused(start, flag):
    assert "drop_privileges" in refusal(start, "-o", "drop_privileges", flag)


def test_a_restart_file_that_cannot_fit_is_refused(start, tmp_path):
    system = os.statvfs(tmp_path)
    too_much = system.f_blocks * system.f_frsize // 2**20 + 1
    log = refusal(
        start, "-e", str(tmp_path / "memory"), "-m", str(too_much), "-o", "slab_automove=0"
    )
    assert f"-m needs {too_much}" in log
    assert not (tmp_path / "memory").exists()
