"""Every reason that a gate can give has a case in refusals.py, which must end in exactly that.

As in any replay, a case also fails on a memory error, an assertion or a leak.
"""

import functools
import re

import pytest
from refusals import CASES

from mcsdrob.campaign.fuzz import replay_each
from mcsdrob.server import ROOT

# The last argument of a call that makes a whole statement.
REFUSAL = re.compile(r'\b(?:require|sdrob_refuse)\([^;]*?("[^"]*"(?: #name)?|\w+)\);')
PASSED_ON = ["reason"]  # by require() itself


def reasons_in(source):
    for argument in REFUSAL.findall(source):
        if argument.endswith("#name"):
            checked = re.findall(r"(?m)^ +X\((\w+), (?!true\))", source)
            yield from (argument.split('"')[1] + name for name in checked)
        elif argument not in PASSED_ON:
            yield argument.strip('"')


@functools.cache
def traces(configuration):
    cases = [case for case in CASES if case.configuration == configuration]
    found = replay_each("gates", configuration, [case.script() for case in cases])
    return dict(zip(cases, found, strict=True))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.reason)
def test_is_refused(case, monkeypatch):
    monkeypatch.setenv("SDROB_FUZZ_PRETEND", "1")
    trace = traces(case.configuration)[case]
    assert [line for line in trace if line.startswith("refused: ")] == [
        f"refused: {case.reason}"
    ], trace[-8:]


def test_no_reason_lacks_a_case():
    sources = (path.read_text() for path in (ROOT / "memcached/root").rglob("*.[ch]"))
    reasons = {reason for source in sources for reason in reasons_in(source)}
    assert reasons == {case.reason for case in CASES}
