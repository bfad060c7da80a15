"""Every reopened bug stops stock, is survived by the lab build, and is not in the product."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from watched import BACKEND, LAB, LAB_STOCK, PRODUCT

from mcsdrob.lab import trial
from mcsdrob.lab.bugs import BUGS, DORMANT
from mcsdrob.processor import EMULATED

ITEMS = trial.sample_items(500)
INSIDE = [name for name, bug in BUGS.items() if bug.in_domain]
OUTSIDE = [name for name in BUGS if name not in INSIDE]

FREEZE = "hash-dump-holds-item-lock"
# The others die of SIGSEGV. An overflow on the heap may be met by either.
FATAL_SIGNALS = {
    "cve-2020-10931": {"SIGABRT"},
    "automove-window-zero": {"SIGFPE"},
    "proxy-multiget-spaces": {"SIGABRT"},
    "proxy-backend-huge-length": {"SIGSEGV", "SIGABRT"},
    "proxy-io-thread-huge-length": {"SIGSEGV", "SIGABRT"},
    "proxy-rate-limit-zero": {"SIGFPE"},
}
CAUSES = {"SIGSEGV": "segv", "SIGABRT": "abort", "SIGFPE": "fpe"}


def fatal_signals(name):
    return FATAL_SIGNALS.get(name, {"SIGSEGV"})


def skip_if_dormant(name):
    if name in DORMANT:
        pytest.skip("a division by zero is no fault on this processor")


@pytest.fixture(scope="module")
def outcome(request):
    """A trial mostly waits for a crash that must not come, so a program's trials overlap."""
    specs = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    selected = {params.get("name") for params in specs}
    started = {}
    with ThreadPoolExecutor(2 if EMULATED else 5) as pool:

        def result(program, name):
            if program not in started:
                started[program] = {
                    bug.name: pool.submit(trial.run, program, bug, ITEMS)
                    for bug in reversed(BUGS.values())
                    if bug.name in selected
                }
            return started[program][name].result()

        yield result


def test_there_are_nine_in_the_domain_and_eleven_outside():
    assert (len(INSIDE), len(OUTSIDE)) == (9, 11)


@pytest.mark.parametrize("name", [name for name in BUGS if name != FREEZE])
def test_kills_stock(outcome, name):
    skip_if_dormant(name)
    assert outcome(LAB_STOCK, name).killed_by in fatal_signals(name)


@pytest.mark.parametrize("name", [FREEZE])
def test_freezes_stock(outcome, name):
    assert outcome(LAB_STOCK, name).frozen


@pytest.mark.parametrize("name", OUTSIDE)
def test_is_recovered_from(outcome, name):
    result = outcome(LAB, name)
    assert (result.killed_by, result.frozen) == ("", False)
    assert (result.backend, result.rollbacks, result.intact) == (BACKEND, 0, len(ITEMS))
    causes = {"hang"} if name == FREEZE else {CAUSES[signal] for signal in fatal_signals(name)}
    assert bool(result.recoveries) == (name not in DORMANT)
    assert all(line["cause"] in causes for line in result.recoveries), result.recoveries


@pytest.mark.parametrize("name", INSIDE)
def test_is_contained(outcome, name):
    result = outcome(LAB, name)
    # The gate for extstore's statistics checks that extstore is on, and answers as upstream does.
    rollbacks = 0 if name == "stats-extstore-disabled" else 1
    assert result.killed_by == ""
    assert (result.backend, result.rollbacks, result.intact) == (BACKEND, rollbacks, len(ITEMS))
    assert result.recoveries == []


@pytest.mark.parametrize("name", ["cve-2011-4971", "cve-2020-10931", "automove-window-zero"])
def test_kills_the_same_binary_with_isolation_off(monkeypatch, name):
    """The controls for a wild copy, a smashed canary and a division by zero."""
    skip_if_dormant(name)
    monkeypatch.delenv("SDROB_STRICT", raising=False)
    result = trial.run(LAB, BUGS[name], ITEMS, "-o", "sdrob_backend=off")
    assert {result.killed_by} == fatal_signals(name)


@pytest.mark.parametrize("name", BUGS)
def test_is_not_in_the_product(outcome, name):
    result = outcome(PRODUCT, name)
    assert result.killed_by == ""
    assert (result.backend, result.rollbacks, result.intact) == (BACKEND, 0, len(ITEMS))
    assert result.recoveries == []


def test_statistics_of_a_disabled_extstore_are_empty_as_upstreams(start):
    assert start(LAB).stats("extstore") == {}
