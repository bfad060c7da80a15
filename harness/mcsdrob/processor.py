"""What depends on the processor that the programs under test were built for."""

import os
import platform

# make says so, since in a cross build that is not this machine's.
IS_X86_64 = os.environ.get("SDROB_ARCH", platform.machine()) == "x86_64"
HAS_STRICT_MODE = IS_X86_64

# What to put before a built program, to run it.
RUN_TARGET = os.environ.get("RUN_TARGET", "").split()

# Whether QEMU runs them, which is slow.
EMULATED = bool(RUN_TARGET) or "PKU_GUEST" in os.environ or "ARM64_GUEST" in os.environ
