"""-o sdrob_capture: the input of the faulting event, bounded, private and without logins."""

import json
import stat

import pytest
from watched import LAB, NEGATIVE_LENGTH, NULL_READ, PASSWORD, USER, refusal, text_login

from mcsdrob.client import Opcode, binary_request, set_request
from mcsdrob.lab.bugs import BUGS
from mcsdrob.server import wait_for

MAX_FILES, MAX_SIZE = 64, 256 * 1024


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "captures"


def captures(server, folder):
    """The header and the input of each, once all faults so far are saved."""
    count = str(server.expected_rollbacks)
    wait_for(lambda: server.stats("sdrob")["sdrob_captures"] == count, f"{count} captures")
    parts = [path.read_bytes().split(b"\n", 1) for path in sorted(folder.iterdir())]
    return [(json.loads(header), data) for header, data in parts]


def test_holds_the_faulting_event_alone(start, folder):
    server = start(LAB, "-t", "1", "-o", f"sdrob_capture={folder},drop_privileges")
    server.connect().set(b"neighbours", b"secret")
    client = server.connect()
    client.set(b"earlier", b"event")
    request = set_request(b"key", b"value") + NULL_READ
    server.fault(request, client)
    [(header, data)] = captures(server, folder)
    assert (data, header["size"], header["lacks"]) == (request, len(request), "")
    [line] = server.logged_rollbacks(1)
    assert all(header[name] == line[name] for name in line.keys() - {"time"})


def test_begins_with_what_was_read_and_not_yet_parsed(start, folder):
    server = start(LAB, "-o", f"sdrob_capture={folder}")
    client = server.connect()
    client.send(b"mn\r\n" + NULL_READ[:4])
    assert client.read_line() == b"MN"
    server.fault(NULL_READ[4:], client)
    assert captures(server, folder)[0][1] == NULL_READ


def test_only_the_servers_user_can_read_it(start, folder):
    server = start(
        LAB, "-o", f"sdrob_capture={folder}", wrapper=["sh", "-c", 'umask 0; exec "$@"', ""]
    )
    server.fault()
    captures(server, folder)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())]
    assert modes == [0o700, 0o600]


def test_says_when_the_event_began_within_a_value(start, folder):
    server = start(LAB, "-o", f"sdrob_capture={folder},slab_chunk_max=16")
    client = server.connect()
    request = set_request(b"chunked", b"v" * 30_000) + NULL_READ
    client.send(request[:100])
    wait_for(lambda: "conn_nread" in server.stats("conns").values(), "the wait for the value")
    server.fault(request[100:], client)
    [(header, data)] = captures(server, folder)
    # The command after a value that was read in place has an event of its own.
    assert (header["lacks"], data) in [("start", request[100:]), ("", NULL_READ)]


def test_the_size_is_bounded(start, folder):
    server = start(LAB, "-o", f"sdrob_capture={folder}")
    client = server.connect()
    request = b"get" + b" k" * 300_000
    client.send(request)
    server.fault(b"\r\n" + NULL_READ, client)
    [(header, data)] = captures(server, folder)
    assert (header["lacks"], data) == ("end", request[:MAX_SIZE])


def test_the_number_is_bounded_across_starts_and_nothing_is_written_over(start, folder, tmp_path):
    folder.mkdir()
    (folder / "capture-00.sdrob").symlink_to(tmp_path / "elsewhere")
    for number in range(1, MAX_FILES - 1):
        (folder / f"capture-{number:02}.sdrob").write_text("old")
    server = start(LAB, "-o", f"sdrob_capture={folder}")
    for _ in range(5):
        server.fault()
    wait_for(lambda: "the folder is full" in server.log, "the line that says so")
    assert server.stats("sdrob")["sdrob_captures"] == "1"
    assert len(list(folder.iterdir())) == MAX_FILES
    assert (folder / "capture-01.sdrob").read_text() == "old"
    assert not (tmp_path / "elsewhere").exists()
    assert '"file":"capture-63.sdrob"' in server.log


def test_a_login_from_the_auth_file_is_never_saved(start, folder, authfile):
    server = start(LAB, "-Y", authfile, "-o", f"sdrob_capture={folder}", login=text_login)
    login = set_request(b"auth", b"%s %s" % (USER, PASSWORD))
    server.fault(BUGS["auth-huge-token"].request + login, server.connect(anonymous=True))
    server.fault(login + NULL_READ, server.connect(anonymous=True))
    server.fault(NULL_READ)
    found = {(header["lacks"], data) for header, data in captures(server, folder)}
    assert found == {("login", b""), ("", NULL_READ)}


def test_a_sasl_login_is_never_saved(start, folder):
    server = start(LAB, "-o", f"sdrob_capture={folder}")
    login = binary_request(Opcode.SASL_AUTH, b"PLAIN", value=b"\0%s\0%s" % (USER, PASSWORD))
    server.fault(NEGATIVE_LENGTH + login)
    [(header, data)] = captures(server, folder)
    assert (header["lacks"], data) == ("login", NEGATIVE_LENGTH)


def test_a_folder_that_cannot_be_had_is_a_clear_error(start, tmp_path):
    (tmp_path / "file").touch()
    assert "Not a directory" in refusal(start, "-o", f"sdrob_capture={tmp_path}/file")
    assert "No such file" in refusal(start, "-o", f"sdrob_capture={tmp_path}/no/where")
