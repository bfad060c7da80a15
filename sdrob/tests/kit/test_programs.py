"""The examples, the reference's examples and a user's program, on the back end SDROB_BACKEND."""

import csv
import os
import re
import resource
import signal
import sys
from pathlib import Path

import pytest
import reference
from kit import BUILD, KIT, output, run

from mcsdrob.processor import HAS_STRICT_MODE

BACKEND = os.environ["SDROB_BACKEND"]
EXAMPLES = KIT / "examples"
NIST = Path("/usr/lib/python3/dist-packages/cryptography_vectors/ciphers/AES/GCM")
STRICT = pytest.param(
    {"SDROB_STRICT": "1"}, marks=pytest.mark.skipif(not HAS_STRICT_MODE, reason="no strict mode")
)
MODES = pytest.mark.parametrize("env", [{}, STRICT], ids=["default", "strict"])


@pytest.fixture(autouse=True)
def no_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@MODES
@pytest.mark.parametrize("length", [9, 16, 40, 200])
def test_sum_survives_a_long_line(length, env):
    lines = f"1\n{'A' * length}\n2\n"
    assert output(EXAMPLES / "sum", input=lines, env=env) == "sum: 1\nbad input\nsum: 3\n"


def test_sum_dies_unprotected():
    done = run(EXAMPLES / "sum", "--unprotected", input=f"1\n{'A' * 40}\n2\n")
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, "sum: 1\n")


@MODES
def test_greet_keeps_names_and_refuses_a_damaged_heap(env):
    greetings = output(EXAMPLES / "greet", input=f"Ada\n{'A' * 100}\nBob\n" * 20, env=env)
    assert greetings == "hello, Ada\nbad input\nhello, Bob\n" * 20


@MODES
def test_gcm_vault_on_the_nist_vectors(env):
    names = ["Key", "IV", "PT", "AAD", "CT", "Tag"]
    vectors = re.findall(
        "".join(rf"{name} = ?(\w*)\n" for name in names),
        (NIST / "gcmEncryptExtIV256.rsp").read_text(),
    )
    assert len(vectors) == 7875
    if env:
        vectors = vectors[::15]  # one for each combination of lengths
    requests = "".join(f"{k} {iv} {aad or '-'} {pt or '-'}\n" for k, iv, pt, aad, _, _ in vectors)
    replies = output(EXAMPLES / "gcm_vault", input=requests, env=env).splitlines()
    for (*_, ciphertext, tag), reply in zip(vectors, replies, strict=True):
        assert reply.startswith(f"{ciphertext or '-'} {tag}")


def test_root_cannot_read_the_vaults_context():
    done = run(EXAMPLES / "gcm_vault", "--peek", input=f"{'00' * 32} {'00' * 12} - -\n")
    assert done.stdout.endswith("the context is in domain 1\n")
    assert done.returncode == -signal.SIGSEGV


@pytest.mark.parametrize(
    ("line", "message"),
    [("00 00 - -", "refused"), ("zz", "not hexadecimal"), ("00" * 32, "four fields")],
)
def test_gcm_vault_names_bad_input(line, message):
    done = run(EXAMPLES / "gcm_vault", input=line)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.fixture
def yaml_files(tmp_path):
    (tmp_path / "good").write_text("ports: [11211, 11212]\nname: " + "x" * 900)
    (tmp_path / "invalid").write_text("a: [b\n")
    (tmp_path / "long").write_text("key: " + "x" * 5000)
    return tmp_path


@MODES
def test_yaml_count_survives_the_injected_bug(yaml_files, env):
    files = ["good", "long", "invalid", "good"]
    assert re.fullmatch(
        r"good: 5 scalars\nlong: rolled back \(\w+\)\ninvalid: not YAML\ngood: 5 scalars\n",
        output(EXAMPLES / "yaml_count", *files, cwd=yaml_files, env=env),
    )


def test_yaml_count_dies_unprotected(yaml_files):
    done = run(EXAMPLES / "yaml_count", "--unprotected", "good", "long", "good", cwd=yaml_files)
    assert done.returncode < 0
    assert done.stdout == "good: 5 scalars\n"


@pytest.mark.parametrize("call", [calls[0] for calls in reference.examples()])
def test_reference_example(call):
    output(KIT / "reference" / call)


@MODES
@pytest.mark.parametrize("program", ["outside", "outside-optimized"])
def test_a_users_program_rolls_back_every_fault(program, env):
    assert output(KIT / program, env=env) == f"{BACKEND}: 1100 rollbacks\n"


@MODES
def test_another_librarys_handlers_leave_domains_alone(env):
    assert output(KIT / "beside_neighbour", env=env) == "correct code: 0, a null read: 1\n"


@pytest.mark.skipif(bool(os.environ.get("RUN_TARGET")), reason="Python is not for that processor")
def test_so_they_do_when_the_library_came_by_dlopen():
    script = f"import ctypes; ctypes.CDLL('{KIT}/beside_neighbour.so').main()"
    assert output(sys.executable, "-S", "-c", script) == "correct code: 0, a null read: 1\n"


def test_the_header_works_from_cxx():
    assert output(KIT / "outside-c++") == "1 store 1 49\n"


def test_the_benchmark_times_every_operation():
    rows = list(csv.DictReader(output(BUILD / "bin/sdrob-bench", "--quick").splitlines()))
    assert len({row["operation"] for row in rows}) == 12
    assert all(row["backend"] == BACKEND and float(row["ns_per_op"]) > 0 for row in rows)
