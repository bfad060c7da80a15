"""How long Docker takes to restart a crashed stock container.

The engine may live in a network namespace of its own, so this module runs again beside it.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.attack import time_outage
from mcsdrob.bench.cores import ALLOWED
from mcsdrob.bench.profiles import Profile
from mcsdrob.bench.stages import NotMeasurable, Unit, rounds
from mcsdrob.bench.turns import Row
from mcsdrob.server import HOST, ROOT, free_port

IMAGE_SECONDS = 100
NO_ENGINE = 69  # with-docker.sh's exit status


def _time_one_restart() -> int:
    """In a new container, because Docker doubles its delay with each restart of the same one."""
    port = free_port()
    run = ["docker", "run", "--detach", "--restart=on-failure:1", "--ulimit=core=0"]
    run += [f"--publish={HOST}:{port}:11211", "memcached-sdrob-lab", "memcached-lab-stock"]
    container = subprocess.check_output(run, text=True).strip()
    try:
        return time_outage(port)
    finally:
        subprocess.check_output(["docker", "rm", "--force", container])


def _measure(restarts: int) -> list[Row]:
    if restarts == 0:
        raise NotMeasurable("this profile builds no container image")
    print("Building the lab image, which can take some minutes more.", flush=True)
    with tempfile.NamedTemporaryFile("r") as output:
        # The engine would inherit this process's few cores.
        command = ["env", "DOCKER_TARGETS=lab", "taskset", "-c", ",".join(map(str, ALLOWED))]
        command += [str(ROOT / "scripts/with-docker.sh"), sys.executable, "-m", __name__]
        result = subprocess.run(
            [*command, str(restarts), output.name], capture_output=True, text=True, check=False
        )
        if result.returncode == NO_ENGINE:
            print(result.stderr.strip(), file=sys.stderr)
            raise NotMeasurable("no Docker engine could be used or started")
        if result.returncode != 0:
            raise BenchError(f"the container restart failed:\n{result.stderr[-2000:]}")
        return [{"latency_ns": latency} for latency in json.load(output)]


def plan(profile: Profile, _backends: Sequence[str]) -> list[Unit]:
    restarts = profile.container_restarts
    return rounds(
        1, 0.1 + IMAGE_SECONDS * (restarts > 0) + 2 * restarts, partial(_measure, restarts)
    )


if __name__ == "__main__":
    latencies = [_time_one_restart() for _ in range(int(sys.argv[1]))]
    Path(sys.argv[2]).write_text(json.dumps(latencies))
