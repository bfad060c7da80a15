"""What is new in upstream, and would be dropped at the boundary, stops the build by name."""

import shutil
import subprocess

import pytest

from mcsdrob.server import ROOT, build_dir

IN_VERSION_COMMAND = 'out_string(c, "VERSION " VERSION);'


@pytest.fixture
def build_after(tmp_path):
    """Edits a copy of the patched tree, and gives what `make` says of an object of the server."""
    for name in ("src", "config"):
        shutil.copytree(build_dir() / name, tmp_path / name, symlinks=True)
    (tmp_path / "src.stamp").touch()
    unchanged = [f"--old-file={tmp_path / name}" for name in ("src.stamp", "config/config.h")]

    def build(file, old, new):
        source = tmp_path / "src" / file
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new, 1))
        target = tmp_path / "obj/product-root/root/start/start.o"
        command = ["make", "-C", ROOT, f"BUILD={tmp_path}", *unchanged, target]
        return subprocess.run(command, capture_output=True, text=True)

    return build


def test_a_harmless_edit_builds(build_after):
    edit = IN_VERSION_COMMAND + ' /* free(c); */ (void)"event_del(c)";'
    result = build_after("proto_text.c", IN_VERSION_COMMAND, edit)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("struct", "after", "field", "advice"),
    [
        ("settings", "bool use_cas;", "bool novel;", "EDITABLE_SETTINGS"),
        ("settings", "bool use_cas;", "unsigned novel : 1;", "EDITABLE_SETTINGS"),
        ("conn", "bool authenticated;", "void (*novel)(conn *c, int n);", "finish.c"),
        ("mc_resp", "bool set_stale;", "char novel[2 * 4];", "response.c"),
        ("thread_stats", "X(get_cmds)", "X(novel)", "counters.c"),
        ("slab_stats", "X(set_cmds)", "X(novel)", "counters.c"),
    ],
)
def test_a_new_field_is_named(build_after, struct, after, field, advice):
    result = build_after("memcached.h", after, f"{after} {field}")
    assert result.returncode != 0
    assert result.stderr.count("error: ") == 1
    assert f"new field {struct}.novel\n" in result.stderr
    assert advice in result.stderr


@pytest.mark.parametrize(
    "call",
    [
        "pthread_mutex_lock(&conn_lock)",
        "pthread_mutex_lock(&c->thread->stats.mutex)",
        "STATS_LOCK()",
        "free(c->rbuf)",
        "event_del(&c->event)",
    ],
)
def test_a_new_silenced_call_is_named(build_after, call):
    result = build_after("proto_text.c", IN_VERSION_COMMAND, f"{call}; {IN_VERSION_COMMAND}")
    assert result.returncode != 0
    assert f"new call proto_text.c:process_version_command:{call}\n" in result.stderr
    assert "gate" in result.stderr


def test_one_more_of_a_listed_call_is_named(build_after):
    call = "free(dump_buf);"
    result = build_after("proto_bin.c", call, call * 2)
    assert "new call proto_bin.c:process_bin_stat:free(dump_buf)" in result.stderr


def test_a_changed_layout_is_named(build_after):
    result = build_after("memcached.h", "unsigned short  refcount;", "unsigned refcount;")
    assert result.returncode != 0
    assert "MAX_KEPT_REFERENCES is for a 16-bit count" in result.stderr
