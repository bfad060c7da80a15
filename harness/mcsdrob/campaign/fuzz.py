"""Runs the fuzzers, from a corpus made of the campaign's scenarios."""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcsdrob.campaign import Violation, require
from mcsdrob.campaign.gate_scripts import GATES, assign, call, script
from mcsdrob.campaign.rig import PASSWORD, configure
from mcsdrob.campaign.scenarios import FAMILIES
from mcsdrob.server import binary, build_dir

TARGETS = ("gates", "protocol")
PROFILES = ("plain", "extstore", "authfile", "sasl")
_MAX_INPUT = 4096
_ARGUMENTS = ("zero", "key", "rbuf", "first_item", "draft", "draft_position", "hash", "scratch")


def _requests(profile: str) -> list[bytes]:
    scenarios = (s for own, family in FAMILIES.values() if own == profile for s in family)
    requests = (b"".join(scenario.parts) for scenario in scenarios)
    return [request[: _MAX_INPUT // 2] for request in requests]


def _protocol_corpus(profile: str, choices: random.Random) -> Iterator[bytes]:
    for request in _requests(profile):
        yield b"\0" + request
        yield bytes([choices.randrange(1, 32)]) + request


def _gate_corpus(profile: str, choices: random.Random) -> Iterator[bytes]:
    """Each gate is called in the middle of a few requests, and then the event ends as usual."""
    requests = _requests(profile)
    for gate in GATES * 4:
        arguments = (choices.choice(_ARGUMENTS), choices.randrange(8), choices.randrange(3), 0, 4)
        yield script(
            choices.choice(requests),
            call(gate, *arguments),
            assign(state=1),
            call("transmit"),
            call("finish"),
            honest_gates=choices.randrange(1, 7),
            datagram=choices.random() < 0.2,
        )


def _run(target: str, arguments: Sequence[str], env: dict[str, str], name: str) -> str:
    run = subprocess.run(
        [binary(f"fuzz-{target}"), "-timeout=60", *arguments],
        env={**os.environ, **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    output = run.stdout.decode(errors="replace")
    require(run.returncode == 0, f"fuzz-{name}:\n{output[-6000:]}")
    return output


def _findings() -> Path:
    folder = build_dir() / "findings"
    folder.mkdir(exist_ok=True)
    return folder


def _totals(output: str) -> dict[str, int]:
    inputs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", output)[-1]
    return {"inputs": int(inputs), "edges": int(edges)}


def launch(target: str, profile: str, arguments: Sequence[str], *, trace: bool = False) -> str:
    """Runs a fuzzer with libFuzzer's arguments, and returns its output unless it finds a fault.

    Flags for the server may follow the profile's name.
    """
    profile, *more_flags = profile.split()
    with tempfile.TemporaryDirectory() as folder:
        flags, env = configure(profile, Path(folder))
        # That thread would hold references for up to a second after each input.
        flags += ["-m", "128", "-t", "1", "-c", "64", "-o", "no_lru_maintainer,hashpower=12"]
        flags += ["-o", "sdrob_recover=off"]  # Every fatal signal is a finding.
        flags += ["-s", f"{folder}/socket", "-u", "root", *more_flags]
        env |= {"SDROB_FUZZ_FLAGS": " ".join(flags), "SDROB_FUZZ_PASSWORD": PASSWORD.decode()}
        if trace:
            env["SDROB_FUZZ_TRACE"] = "1"
        return _run(target, arguments, env, f"{target}, {profile}")


def replay_each(target: str, profile: str, inputs: Sequence[bytes]) -> list[list[str]]:
    """Runs the inputs in one process, and returns the lines of each one's trace."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(index)) for index in range(len(inputs))]
        for path, data in zip(paths, inputs, strict=True):
            path.write_bytes(data)
        # Leaks are still reported at exit. The flag only stops inputs from running twice.
        output = launch(target, profile, ["-detect_leaks=0", *map(str, paths)], trace=True)
    output = re.sub(r'\{"event":"sdrob_.*\n', "", output)
    return [
        output.split(f"Running: {path}\n")[1].split("Executed ")[0].splitlines() for path in paths
    ]


def replay(target: str, profile: str, *inputs: bytes) -> list[str]:
    """The trace of the last input."""
    return replay_each(target, profile, inputs)[-1]


def fuzz(target: str, profile: str, limit: str, seed: int) -> dict[str, int]:
    """`limit` is -runs=N or -max_total_time=S. A failing input is kept in $BUILD/findings."""
    make_corpus = _gate_corpus if target == "gates" else _protocol_corpus
    with tempfile.TemporaryDirectory() as corpus:
        for index, data in enumerate(make_corpus(profile, random.Random(seed))):
            Path(corpus, str(index)).write_bytes(data)
        arguments = [limit, f"-seed={seed}", f"-max_len={_MAX_INPUT}", "-close_fd_mask=2"]
        arguments += [f"-artifact_prefix={_findings()}/{target}-{profile}-", corpus]
        return _totals(launch(target, profile, arguments))


def fuzz_memory(limit: str, seed: int) -> dict[str, int]:
    """Fuzzes the readers of what an image inherits. That needs no server, profile or corpus."""
    # Seeing the operands of comparisons would let the fuzzer forge a seal.
    arguments = [limit, f"-seed={seed}", "-max_len=129", "-len_control=0", "-use_cmp=0"]
    arguments += ["-close_fd_mask=2", f"-artifact_prefix={_findings()}/memory-"]
    return _totals(_run("memory", arguments, {}, "memory"))


def replay_memory(*arguments: str) -> str:
    return _run("memory", arguments, {}, "memory")


def main() -> int:
    parser = argparse.ArgumentParser(prog="mcsdrob.campaign.fuzz", description=__doc__)
    parser.add_argument("--target", choices=(*TARGETS, "memory"), action="append")
    parser.add_argument("--profile", choices=PROFILES, action="append")
    parser.add_argument("--seconds", type=int, default=30, help="for each target and profile")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", metavar="FILE", help="run this input, and print its trace")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    limit = f"-max_total_time={options.seconds}"
    targets = options.target or [*TARGETS, "memory"]
    try:
        if "memory" in targets:
            targets.remove("memory")
            if options.replay:
                print(replay_memory(options.replay))
            else:
                done = fuzz_memory(limit, options.seed)
                print(f"memory: {done['inputs']} inputs, {done['edges']} edges")
        for target in targets:
            for profile in options.profile or PROFILES:
                if options.replay:
                    print(launch(target, profile, [options.replay], trace=True))
                    continue
                done = fuzz(target, profile, limit, options.seed)
                print(f"{target}, {profile}: {done['inputs']} inputs, {done['edges']} edges")
    except Violation as violation:
        print(f"FAILED: {violation}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
