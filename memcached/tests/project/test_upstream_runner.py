"""The runner of upstream's suite notices what it is there to notice."""

import shutil

import pytest

from mcsdrob.lab import upstream
from mcsdrob.lab.upstream import Case, Result, Verdict
from mcsdrob.server import build_dir

PRELUDE = 'use Test::More; use lib "t/lib"; use MemcachedTest;\n'
SERVED = 'my $server = new_memcached(); mem_get_is($server->sock, "key", undef);'
# Skipping the spaces is one long step without progress. A fast processor needs more of them.
LONG_GET = r"""$SIG{PIPE} = "IGNORE"; my $s = $server->sock;
    for my $millions (100, 200, 400, 800) {
        print $s "get k", " " x ($millions * 1_000_000), "k\r\n";
        last if <$s> ne "END\r\n";
    }
    sleep(1);"""


@pytest.fixture
def run_script(tmp_path, monkeypatch):
    shutil.copytree(build_dir() / "src/t", tmp_path / "src/t")
    (tmp_path / "bin").symlink_to(build_dir() / "bin")
    monkeypatch.setenv("BUILD", str(tmp_path))
    monkeypatch.setattr(upstream, "_LAST_WORDS", 0)

    def run(script):
        (tmp_path / "src/t/sample.t").write_text(PRELUDE + script)
        case = Case("t/sample.t")
        return upstream.run_suite([case], upstream.OURS, tmp_path / "logs", jobs=1)[case]

    return run


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        (SERVED + "done_testing();", Verdict.PASSED),
        ('plan skip_all => "not here";', Verdict.SKIPPED),
        ("ok(1); ok(0); done_testing();", Verdict.FAILED),
        ("plan tests => 2; ok(1);", Verdict.FAILED),
        ("exit 0;", Verdict.FAILED),
    ],
    ids=["passed", "skipped", "failed", "cut-short", "silent"],
)
def test_verdicts(run_script, script, verdict):
    assert run_script(script).verdict is verdict


def test_a_rollback_fails_a_file_whose_checks_all_pass(run_script, monkeypatch):
    monkeypatch.setenv("SDROB_TIME_LIMIT_MS", "5")
    result = run_script(SERVED + LONG_GET + "done_testing();")
    assert (result.verdict, result.checks, result.faults) == (Verdict.FAILED, 1, 1)


def first_time_only(tmp_path, code):
    return f'if (mkdir "{tmp_path}/tried") {{ {code} }} done_testing();'


def test_a_failed_check_gets_a_second_try(run_script, tmp_path):
    result = run_script(SERVED + first_time_only(tmp_path, "ok(0);"))
    assert (result.verdict, result.retried) == (Verdict.PASSED, True)


@pytest.mark.parametrize(("name", "text"), [("SEGV", "Segmentation fault"), ("ABRT", "Aborted")])
def test_a_crash_gets_no_second_try(run_script, tmp_path, monkeypatch, name, text):
    monkeypatch.setattr(upstream, "OURS", upstream.STOCK)
    crash = (
        f'kill "{name}", mem_stats($server->sock)->{{pid}}; waitpid($server->{{pid}}, 0); ok(0);'
    )
    result = run_script(SERVED + first_time_only(tmp_path, crash))
    assert (result.verdict, result.retried) == (Verdict.FAILED, False)
    assert f"died: {text}" in result.note


@pytest.mark.parametrize(
    ("ours", "rollbacks", "stock", "regression"),
    [
        (Verdict.FAILED, 0, Verdict.PASSED, True),
        (Verdict.SKIPPED, 0, Verdict.PASSED, True),
        (Verdict.FAILED, 0, Verdict.SKIPPED, True),
        (Verdict.FAILED, 1, Verdict.FAILED, True),
        (Verdict.FAILED, 0, Verdict.FAILED, False),
        (Verdict.SKIPPED, 0, Verdict.SKIPPED, False),
    ],
)
def test_what_counts_as_worse_than_stock(ours, rollbacks, stock, regression):
    results = Result(ours, 0, 0, rollbacks, ""), Result(stock, 0, 0, 0, "")
    assert upstream.is_regression(*results) == regression
