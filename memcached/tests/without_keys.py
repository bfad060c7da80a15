"""Usage: without_keys.py ERRNO COMMAND... Runs it with a pkey_alloc that fails so.

A CPU without protection keys gives ENOSPC, and Docker before version 23 EPERM.
"""

import ctypes
import errno
import os
import sys

ALLOW = ctypes.c_uint32(0x7FFF0000)
FAIL = ctypes.c_uint32(0x00050000 | getattr(errno, sys.argv[1]))

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
pkey_alloc = seccomp.seccomp_syscall_resolve_name(b"pkey_alloc")
if seccomp.seccomp_rule_add(rules, FAIL, pkey_alloc, 0) or seccomp.seccomp_load(rules):
    sys.exit("cannot install the filter")
os.execv(sys.argv[2], sys.argv[2:])
