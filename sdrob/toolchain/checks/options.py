"""What the --sdrob-* switches choose."""

from dataclasses import dataclass


@dataclass
class Options:
    checks: bool = True
    control_flow: bool = True
    static: bool = False
    trace: bool = False
