# The flags and tools for code that runs in a domain. docs/soft-checks.md explains them.

SDROB_TOOLCHAIN := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))/toolchain
include $(SDROB_TOOLCHAIN)/target.mk

SDROB_TOOLS := $(addprefix $(SDROB_TOOLCHAIN)/,as sdrob-verify libc.def) \
	$(wildcard $(addprefix $(SDROB_TOOLCHAIN)/,*.specs *.py libc.d/*.def */*.py */*/*.py */*/*.s))
SDROB_VERIFY := $(SDROB_TOOLCHAIN)/sdrob-verify

# One set of flags serves both compilers: Clang ignores -specs, which makes GCC drop Clang's flag.
sdrob_pass_flags = -B$(1)/ -specs=$(1)/$(2).specs -fno-integrated-as \
	-Wno-unused-command-line-argument -fno-lto -fno-omit-frame-pointer -fstack-clash-protection

# The registers that the checks need. On AArch64 an atomic operation would otherwise be a call into
# libgcc, whose stores have no checks, and without the PLT the pass could not see whom a call names.
SDROB_SPECS_x86_64 := gcc
SDROB_SPECS_aarch64 := gcc-unchecked
SDROB_FLAGS_aarch64 := -ffixed-x10 -ffixed-x14 -ffixed-x15 -mno-outline-atomics -fplt \
	-ftls-model=initial-exec

# $(call sdrob_cflags,DIR): the flags for a copy of the toolchain folder at DIR.
sdrob_cflags = $(strip $(call sdrob_pass_flags,$(1),$(SDROB_SPECS_$(ARCH))) -fno-jump-tables \
	-fstack-protector-strong $(SDROB_FLAGS_$(ARCH)))

SDROB_CFLAGS := $(call sdrob_cflags,$(SDROB_TOOLCHAIN))
SDROB_TRACE_CFLAGS := $(SDROB_CFLAGS) -Wa,--sdrob-trace
SDROB_PKU_CFLAGS := $(call sdrob_pass_flags,$(SDROB_TOOLCHAIN),gcc-unchecked) \
	-ftls-model=initial-exec -fstack-protector-strong -Wa,--sdrob-no-checks

# Additions to SDROB_CFLAGS. The first needs libsdrob.a linked into the same executable.
SDROB_STATIC_CFLAGS := -Wa,--sdrob-static
SDROB_NO_CFI_CFLAGS := -Wa,--sdrob-no-control-flow
