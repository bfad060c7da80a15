# The build and its tests on other systems, each from a bare root. These need root and the network.

SYSTEMS := debian12 debian13 unstable ubuntu-flags
SYSTEM_SUITES := test-lib test-libc test-toolchain test-kit test-server test-recovery test-upstream
SYSTEM_TESTS := $(SYSTEMS:%=test-on-%)

# Debian 13 runs all of `make test`, whose test-server tries `make run`.
test-on-debian13: SYSTEM_SUITES = $(TESTS)

.PHONY: $(SYSTEM_TESTS)
$(SYSTEM_TESTS): test-on-%:
	scripts/roots/run.sh $* test TESTS='$(SYSTEM_SUITES)'

FULL_TESTS += $(SYSTEM_TESTS)
