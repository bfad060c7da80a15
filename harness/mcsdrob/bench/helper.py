"""The harness's own programs, which stay running and answer line by line."""

import contextlib
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.cores import pinned_to
from mcsdrob.server import build_dir


def built(name: str) -> Path:
    path = build_dir() / "bench" / name
    if not path.exists():
        raise BenchError(f"{path} is not built: `make bench` builds it")
    return path


class Helper:
    """A pinned child process. Its first line, `greeting`, says that it is ready."""

    def __init__(self, command: Sequence[object], cpus: tuple[int, ...]) -> None:
        self._name = Path(str(command[0])).name
        self._errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (see stop)
        self._process = subprocess.Popen(
            [*pinned_to(cpus), *map(str, command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
        )
        try:
            self.greeting = self.read()
        except BaseException:
            self.stop()
            raise

    def __enter__(self) -> "Helper":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, *words: object) -> list[int]:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # read() reports why it ended
            self._process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        return [int(number) for number in self.read().split()]

    def read(self) -> str:
        assert self._process.stdout is not None
        line: bytes = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            self._errors.seek(0)
            raise BenchError(f"{self._name} ended with status {status}: {self._errors.read()}")
        return line.decode().strip()

    def stop(self) -> None:
        with self._process, self._errors:
            self._process.kill()
