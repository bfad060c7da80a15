"""Network namespaces that hold nothing but loopback."""

import functools
import os
import subprocess


@functools.cache
def loopback_only() -> tuple[str, ...]:
    """A prefix that runs a command in a new namespace. Empty where the system allows none."""
    user = () if os.geteuid() == 0 else ("--map-current-user", "--keep-caps")
    bring_up = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"'
    prefix = ("unshare", "--net", *user, "sh", "-c", bring_up, "sh")
    works = subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0
    return prefix if works else ()
