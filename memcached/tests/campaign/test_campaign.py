"""The short campaign. `python -m mcsdrob.campaign` runs the long one."""

import os
from collections import Counter

import pytest

from mcsdrob.campaign import Violation
from mcsdrob.campaign.plans import Strike
from mcsdrob.campaign.scenarios import FAMILIES
from mcsdrob.campaign.storm import PROFILES, require_real_damage, storm
from mcsdrob.campaign.sweep import sweep
from mcsdrob.processor import EMULATED
from mcsdrob.server import claim_port, free_port

os.environ.setdefault("SDROB_BACKEND", "soft")
STRIDE = 7 if EMULATED else 3
CORRUPTIONS = 200 if EMULATED else 3000


@pytest.mark.parametrize("family", FAMILIES)
def test_sweep(family):
    tally = sweep(family, seed=1, stride=STRIDE)
    assert tally["faults at gates"] >= len(FAMILIES[family][1])
    if os.environ["SDROB_BACKEND"] == "soft":
        assert tally["faults at stores"] > tally["faults at gates"]


@pytest.mark.parametrize("profile", PROFILES)
def test_storm(profile):
    faults = CORRUPTIONS * PROFILES[profile] // 100
    tally = storm(profile, faults, seed=1)
    assert tally["corruptions"] == faults
    assert tally["requests checked"] > 2


def test_a_storm_that_damages_nothing_fails(monkeypatch):
    harmless = Strike("store", target="own_exchange")
    monkeypatch.setattr("mcsdrob.campaign.storm._choose_strike", lambda *_: harmless)
    monkeypatch.setattr("mcsdrob.campaign.storm._SLACK", 0)
    with pytest.raises(Violation, match="only 0 of 10 rolled back"):
        storm("udp", 10)


def test_a_storm_that_is_mostly_vetoed_fails():
    tally = Counter({"corruptions": 1000, "corruptions rolled back": 200, "vetoed": 100})
    with pytest.raises(Violation, match="100 of 1000 were vetoed"):
        require_real_damage(tally)


def test_a_port_is_not_handed_to_two_rigs():
    assert not claim_port(free_port())
