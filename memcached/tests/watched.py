"""A server that knows how many rollbacks its test has asked for."""

import os

import pytest

from mcsdrob.client import Opcode, set_request
from mcsdrob.lab.bugs import BUGS
from mcsdrob.server import ROOT, Server, StartError, wait_for

BACKEND = os.environ.setdefault("SDROB_BACKEND", "soft")
VERSION = (ROOT / "VERSION").read_text().strip()

PRODUCT = "memcached"
STOCK = "memcached-stock"
LAB = "memcached-lab"
LAB_STOCK = "memcached-lab-stock"

USER, PASSWORD = b"alice", b"correct-horse-battery"

# Requests that roll a lab server back.
NULL_READ = BUGS["cve-2020-22570"].request
NEGATIVE_LENGTH = BUGS["cve-2011-4971"].request
SMASHED_STACK = BUGS["cve-2020-10931"].request


def refusal(start, *flags, **options):
    with pytest.raises(StartError) as caught:
        start(PRODUCT, *flags, **options)
    assert caught.value.status > 0, "an error, not a crash"
    return caught.value.log


def text_login(client):
    client.send(set_request(b"auth", b"%s %s" % (USER, PASSWORD)))
    assert client.read_line() == b"STORED"


def sasl_login(client):
    reply = client.binary(Opcode.SASL_AUTH, b"PLAIN", value=b"\0%s\0%s" % (USER, PASSWORD))
    assert reply.status == 0, reply


class Watched(Server):
    """tls and login apply to every connection, so that statistics work on any server."""

    def __init__(self, program, *flags, tls=None, login=None, **options):
        self.tls = tls
        self.login = login
        self.is_lab = program == LAB
        self.is_stock = "-stock" in str(program)
        self.expected_backend = BACKEND
        self.expected_rollbacks = 0
        self.ended_on_purpose = False
        super().__init__(program, *flags, **options)

    def connect(self, *, anonymous=False, **options):
        client = super().connect(tls=self.tls, **options)
        if self.login and not anonymous:
            self.login(client)
        return client

    def stats(self, group=""):
        with self.connect() as client:
            return client.binary_stats(group) if self.login is sasl_login else client.stats(group)

    def fault(self, request=NULL_READ, client=None):
        """Sends a request that must close its connection, and returns what came back first."""
        with client or self.connect() as connection:
            connection.send(request)
            self.expected_rollbacks += 1
            return connection.read_until_closed()

    def provoke(self, request=NULL_READ, client=None):
        """Sends bytes that end in a crashing request: the lab rolls back, the product refuses."""
        if self.is_lab:
            self.fault(request, client)
            self.settle()
            return
        with client or self.connect() as connection:
            connection.send(request)
            if request[0] == 0x80:
                while connection.read_binary().status == 0:
                    pass
            else:
                while not connection.read_line().startswith(b"CLIENT_ERROR"):
                    pass

    def settle(self):
        """Waits for the rollbacks that were asked for, and fails on any other."""
        self.wait_for_rollbacks(self.expected_rollbacks)
        assert self.rollbacks() == self.expected_rollbacks, self.log

    def logged_rollbacks(self, count):
        wait_for(lambda: len(self.rollback_log()) >= count, f"{count} log lines")
        return self.rollback_log()

    def chunks_in_use(self):
        slabs = self.stats("slabs")
        return sum(int(value) for name, value in slabs.items() if name.endswith(":used_chunks"))

    def assert_no_item_is_held(self, keys):
        """A leaked reference keeps its slab chunk in use after the item is deleted."""
        with self.connect() as client:
            client.send(b"".join(b"delete %s noreply\r\n" % key for key in keys))
            assert client.command(b"mn") == b"MN"
        wait_for(lambda: self.chunks_in_use() == 0, "every slab chunk to be free", timeout=20)

    def end(self, how):
        self.verify()
        self.ended_on_purpose = True
        return self.stop(how)

    def verify(self):
        if not self.ended_on_purpose:
            assert self.alive, f"the server ended with status {self.wait()}:\n{self.log}"
            if not self.is_stock:
                stats = self.stats("sdrob")
                assert stats["sdrob_backend"] == self.expected_backend
                # The log, which Server checks, may have gone elsewhere.
                assert int(stats.get("sdrob_recoveries", 0)) <= self.expected_recoveries, self.log
                self.settle()
        assert len(self.rollback_log()) <= self.expected_rollbacks, self.log
