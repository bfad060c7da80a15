# ARM64 under emulation on x86-64; docs/arm64.md describes each suite.

ARM64_PARTS := $(addprefix test-arm64-,library pages server)
ARM64_GUEST_PARTS := $(addprefix test-arm64-guest-,library server recovery upstream campaign)
ARM64_LONG := test-arm64 $(ARM64_GUEST_PARTS) test-arm64-native bench-arm64
ARM64_TARGETS := test-arm64-short $(ARM64_PARTS) test-arm64-guest $(ARM64_LONG)
.PHONY: $(ARM64_TARGETS)

# There are no protection keys and no strict mode.
ifeq ($(ARCH),aarch64)
SKIPPED_TESTS += %-pku %-pku-all %-strict test-lib-kernels test-lib-builds test-release
endif

ifeq ($(CROSS),)

ifeq ($(ARCH),x86_64)
TESTS += test-arm64-short
FULL_TESTS += $(filter test-%,$(ARM64_LONG))
# Other distributions keep their arm64 packages in another archive.
SKIPPED_TESTS += $(if $(shell grep -sx ID=debian /etc/os-release),,test-arm64%)
endif

# This build's CC and the like are not for that one.
$(ARM64_TARGETS): MAKEOVERRIDES :=
$(ARM64_TARGETS): $(VENV)
	@$(MAKE) CROSS=aarch64-linux-gnu BUILD=$(BUILD)/arm64 VENV= PYTHON=$(PYTHON) $@

else

ARM64_PYTEST = $(ON_SOFT) $(SERVER_PYTEST)
ARM64_ESSENTIALS := memcached/tests/aarch64
ARM64_SERVERS := $(addprefix $(BUILD)/bin/,memcached memcached-lab)
ARM64_VIOLATIONS := $(addprefix $(LIB_TESTS)/,return_address stack_overflow write_heap endless_loop)

test-arm64-short: $(ARM64_VIOLATIONS) $(ARM64_SERVERS) $(VENV)
	@sdrob/tests/run.sh $(ARM64_VIOLATIONS)
	$(ARM64_PYTEST) $(ARM64_ESSENTIALS)

test-arm64: | $(call packages,cross)
	$(call run_suites,$(ARM64_PARTS))

test-arm64-library:
	$(call run_suites,test-lib test-libc test-toolchain test-tlsf)

test-arm64-server: $(ARM64_SERVERS) $(VENV)
	$(ARM64_PYTEST) $(ARM64_ESSENTIALS) memcached/tests/test_bugs.py::test_is_contained

# From version 9 on, QEMU always gives a program this machine's page size.
SKIPPED_TESTS += $(shell qemu-aarch64 --version 2>/dev/null | grep -qE 'version (9|[1-9][0-9])\.' \
	&& echo test-arm64-pages)
test-arm64-pages: lib-tests $(ARM64_SERVERS) $(VENV)
	QEMU_PAGESIZE=65536 LD_SHOW_AUXV=1 $(RUN_TARGET) $(BUILD)/bin/memcached -V | grep 'PAGESZ.* 65536'
	QEMU_PAGESIZE=65536 sdrob/tests/run.sh $(PRODUCT_TESTS) $(CONTROL_TESTS)
	QEMU_PAGESIZE=65536 $(ARM64_PYTEST) $(ARM64_ESSENTIALS)
	QEMU_PAGESIZE=16384 $(ARM64_PYTEST) $(ARM64_ESSENTIALS)

# A whole Debian system, for the guest and for the native build.
ARM64_ROOT := $(BUILD)/root
$(ARM64_ROOT).stamp: scripts/arm64/root-packages.txt $(addprefix scripts/packages/,build.txt server-tests.txt) \
		| $(call packages,guest-arm64)
	rm -rf $(ARM64_ROOT) $(ARM64_ROOT).image
	scripts/arm64/make-root.sh $(ARM64_ROOT) $$(sed 's/#.*//' $<) \
		$$(scripts/setup.sh --list build server-tests)
	@touch $@

# What the tests import is pure Python, so the guest's interpreter can use this machine's copy. What
# they compile there is no cross build.
IN_ARM64_GUEST = $(ON_SOFT) RUN_TARGET= CROSS= \
	PYTHON_LIBRARIES=$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])') \
	scripts/arm64/guest.sh $(ARM64_ROOT)

test-arm64-guest:
	$(call run_suites,$(ARM64_GUEST_PARTS))

$(ARM64_GUEST_PARTS): $(ARM64_ROOT).stamp $(VENV)

test-arm64-guest-library: lib-tests $(LIBC_DRIVERS) $(CHECKS_DRIVERS)
	$(IN_ARM64_GUEST) sdrob/tests/run.sh $(PRODUCT_TESTS) $(CONTROL_TESTS)
	$(IN_ARM64_GUEST) python3 -m pytest -q $(LIBC_TESTS)/test_cases.py::test_soft \
		$(CHECKS_TESTS)/test_programs.py::test_soft

test-arm64-guest-server: $(TESTED_SERVERS) $(UPSTREAM_SUITE)
	$(IN_ARM64_GUEST) python3 -m pytest -q $(PYTEST_ARGS) $(SERVER_SUITE)

test-arm64-guest-recovery: $(SABOTEUR) $(TESTED_SERVERS)
	$(IN_ARM64_GUEST) python3 -m pytest -q $(PYTEST_ARGS) $(RECOVERY_SUITE)

test-arm64-guest-upstream: $(UPSTREAM_SUITE)
	$(IN_ARM64_GUEST) python3 -m mcsdrob.lab.upstream --jobs 4 $(UPSTREAM_ARGS)

test-arm64-guest-campaign: $(addprefix $(BUILD)/bin/,memcached memcached-inject)
	$(IN_ARM64_GUEST) python3 -m mcsdrob.campaign --faults 10000 --stride 20
	$(IN_ARM64_GUEST) python3 -m mcsdrob.recovery faults --count 100

test-arm64-native: $(ARM64_ROOT).stamp $(PRISTINE).stamp $(VENV)
	scripts/arm64/native.sh $(ARM64_ROOT) sh -ec 'uname -m; make; make /src/build/bin/memcached-lab'
	BUILD=$(ARM64_ROOT)/src/build $(ARM64_PYTEST) $(ARM64_ESSENTIALS)

bench-arm64: $(addprefix $(BUILD)/bin/,memcached memcached-stock)
	python3 -B -m mcsdrob.arm64.instructions
	python3 -B -m mcsdrob.arm64.instructions --value-size 1024

endif
