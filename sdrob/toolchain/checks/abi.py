"""What checked code shares with the library's src/base/abi.h."""

from libc_table import WRAPPER_PREFIX

LOW, SIZE, STACK_SIZE, SHADOW = 0, 8, 16, 24
GUARD_SIZE = 65536

SETJMP = frozenset(WRAPPER_PREFIX + name for name in ("setjmp", "_setjmp", "__sigsetjmp"))
