import time
from dataclasses import replace

import pytest

from mcsdrob.bench import BenchError, machine, results, runner
from mcsdrob.bench.checkpoints import Checkpoints
from mcsdrob.bench.profiles import PAPER, SMOKE
from mcsdrob.bench.results import Run
from mcsdrob.bench.stages import NotMeasurable, rounds


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("BUILD", str(tmp_path))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/memcached").write_text("first build")
    return tmp_path


def scripted(*outcomes):
    """A measurement that gives, or raises, each outcome in turn."""
    remaining = iter(outcomes)

    def measure():
        if isinstance(outcome := next(remaining), BaseException):
            raise outcome
        return [{"value": outcome}]

    return measure


def test_an_interrupted_run_repeats_only_its_unfinished_unit(build):
    plan = {"stage": rounds(3, 1, scripted(10, KeyboardInterrupt(), 11, 12))}
    with pytest.raises(KeyboardInterrupt):
        runner.measure(plan, Checkpoints(build, "settings"))
    checkpoints = Checkpoints(build, "settings")
    assert runner.measure(plan, checkpoints) == {}
    runner.publish(build, Run("smoke", [], {}), plan, checkpoints, {})
    assert results.raw_file(build, "stage").read_text() == "round,value\n0,10\n1,11\n2,12\n"


def test_checkpoints_of_another_build_or_profile_are_not_used(build):
    Checkpoints(build, "settings").save("stage", "unit", [], 1)
    assert Checkpoints(build, "settings").has("stage", "unit")
    assert not Checkpoints(build, "other settings").has("stage", "unit")
    (build / "bin/memcached").write_text("second build")
    assert not Checkpoints(build, "settings").has("stage", "unit")


def test_a_failed_stage_publishes_no_figures_and_spares_the_others(build):
    results.write_rows(build, "broken", [{"value": "from an older run"}])
    plan = {
        "broken": rounds(3, 1, scripted(1, BenchError("a miss"))),
        "absent": rounds(1, 1, scripted(NotMeasurable("no engine"))),
        "fine": rounds(1, 1, scripted(2)),
    }
    checkpoints = Checkpoints(build, "settings")
    missing = runner.measure(plan, checkpoints)
    runner.publish(build, Run("smoke", [], {}), plan, checkpoints, missing)
    assert missing == {"broken": runner.FAILED, "absent": "no engine"}
    assert [path.name for path in (build / "raw").iterdir()] == ["fine.csv"]
    assert results.read_run(build).stages["broken"].not_measured == runner.FAILED


def test_a_stage_that_hangs_spares_the_others(build, monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0)
    plan = {"hung": rounds(1, 0.01, lambda: time.sleep(60)), "fine": rounds(1, 9, scripted(2))}
    assert runner.measure(plan, Checkpoints(build, "settings")) == {"hung": runner.FAILED}


@pytest.mark.parametrize(("budget", "done"), [(0, runner.LEAST_ROUNDS), (1000, 9)])
def test_a_budget_cuts_the_later_rounds(build, budget, done):
    plan = {"stage": rounds(9, 1, scripted(*range(9)))}
    checkpoints = Checkpoints(build, "settings")
    assert runner.measure(plan, checkpoints, {"stage": budget}) == {}
    runner.publish(build, Run("smoke", [], {}), plan, checkpoints, {})
    assert len(results.raw_file(build, "stage").read_text().splitlines()) == 1 + done


@pytest.mark.parametrize(("cores", "gib"), [(2, 500), (64, 24)])
def test_the_paper_profile_refuses_a_small_machine(monkeypatch, cores, gib):
    monkeypatch.setattr(machine, "physical_cores", lambda: list(range(cores)))
    monkeypatch.setattr(machine, "memory_gib", lambda: gib)
    with pytest.raises(BenchError, match=f"needs 16 cores and 112 GiB.* has {cores} and {gib}"):
        machine.require_fit(PAPER)
    machine.require_fit(replace(PAPER, needs_cores=cores, needs_gib=gib))


def test_an_emulated_cpu_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "cpu_model", lambda: "QEMU TCG CPU version 2.5+")
    with pytest.raises(BenchError, match="emulated"):
        machine.require_fit(SMOKE)
