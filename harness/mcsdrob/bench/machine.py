"""What the figures were measured on. Nothing here names the host, its users or its paths."""

import platform
import re
import subprocess
from pathlib import Path

from mcsdrob.bench import BenchError
from mcsdrob.bench.contenders import valkey
from mcsdrob.bench.cores import ALLOWED, physical_cores
from mcsdrob.bench.profiles import Profile

EMULATED_CPUS = ("QEMU TCG", "VirtualApple")


def _proc_field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*)$", Path("/proc", file).read_text(), re.MULTILINE)
    return found[1] if found else ""


def cpu_model() -> str:
    return _proc_field("cpuinfo", "model name") or platform.machine()


def memory_gib() -> float:
    """What this process may use: a container's limit counts."""
    size = int(_proc_field("meminfo", "MemTotal").split()[0]) * 1024
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdecimal():
        size = min(size, int(text))
    return size / 2**30


def _version(*command: str) -> str:
    return subprocess.check_output(command, text=True).splitlines()[0]


def _huge_pages() -> str:
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    return setting.read_text().split("[")[1].split("]")[0] if setting.exists() else "not offered"


def _valkey_version() -> str:
    for contender in valkey():
        return _version(str(contender.program), "--version").split("v=")[1].split()[0]
    return "not installed"


def describe() -> dict[str, str]:
    flags = _proc_field("cpuinfo", "flags").split()
    return {
        "CPU": cpu_model(),
        "Cores": f"{len(physical_cores())} ({len(ALLOWED)} hardware threads)",
        "Memory": f"{memory_gib():.0f} GiB",
        "Virtual machine": "yes" if "hypervisor" in flags else "no",
        "Protection keys": "yes" if "ospke" in flags else "no",
        "System": platform.freedesktop_os_release()["PRETTY_NAME"],
        "Kernel": f"Linux {platform.release().split('-')[0]}, {platform.machine()}",
        "C library": " ".join(platform.libc_ver()),
        "Java": _version("java", "--version"),
        "Huge pages": _huge_pages(),
        "Valkey": _valkey_version(),
    }


def require_fit(profile: Profile) -> None:
    if any(name in cpu_model() for name in EMULATED_CPUS):
        raise BenchError(f"this CPU is emulated ({cpu_model()}), so its times are not speeds")
    cores, gib = len(physical_cores()), memory_gib()
    if cores < profile.needs_cores or gib < profile.needs_gib:
        raise BenchError(
            f"the {profile.name} profile needs {profile.needs_cores} cores and "
            f"{profile.needs_gib} GiB of memory; this machine has {cores} and {gib:.1f} GiB. "
            "Choose a smaller one with BENCH=default or BENCH=smoke"
        )
