"""Fixtures of the server's tests. SDROB_BACKEND chooses the back end; BUILD holds the binaries."""

import contextlib
import functools

import pytest

pytest.register_assert_rewrite("watched")

from watched import LAB, PASSWORD, PRODUCT, USER, Watched  # noqa: E402


@pytest.fixture
def start(tmp_path):
    """start(program, *flags, **options) gives a Watched server.

    The test fails if that server dies, runs on another back end, or rolls back or recovers unasked.
    It asks for tmp_path so that the files there outlast the servers.
    """
    servers = []
    with contextlib.ExitStack() as stack:

        def start_server(program, *flags, **options):
            servers.append(stack.enter_context(Watched(program, *flags, **options)))
            return servers[-1]

        yield start_server
        try:
            for server in servers:
                server.verify()
        finally:  # pytest shows this if the test fails.
            print(*(server.log[-4000:] for server in servers), sep="\n")


@pytest.fixture(params=[PRODUCT, LAB], ids=["product", "rollback"])
def start_each(request, start):
    """Runs a test on the product, then on the lab build, where provoke() rolls back.

    There is one worker, so every connection shares the domain that is discarded.
    """
    return functools.partial(start, request.param, "-t", "1")


@pytest.fixture
def authfile(tmp_path):
    path = tmp_path / "authfile"
    path.write_bytes(b"%s:%s\n" % (USER, PASSWORD))
    return str(path)
