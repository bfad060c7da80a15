# The tests of recovery's features. mk/tests.mk has the variables, and docs/testing.md the list.

SABOTEUR := $(BUILD)/lib-tests/saboteur.so
RECOVERY_SUITE := memcached/tests/recovery

$(SABOTEUR): $(RECOVERY_SUITE)/saboteur.c | $(call packages,build)
	@mkdir -p $(@D)
	@echo '  CC      lib-tests/saboteur'
	@$(CC) -g -D_GNU_SOURCE $(STRICT_WARNINGS) -Wno-stringop-overflow -fno-stack-protector \
		-shared -fPIC -o $@ $<

RECOVERY_FULL_TESTS := test-recovery-strict test-recovery-pku-all
TESTS += test-recovery test-recovery-pku
FULL_TESTS += $(RECOVERY_FULL_TESTS)
.PHONY: test-recovery test-recovery-pku $(RECOVERY_FULL_TESTS)

test-recovery test-recovery-pku $(RECOVERY_FULL_TESTS): $(SABOTEUR) $(VENV) \
	$(addprefix $(BUILD)/bin/,memcached memcached-stock memcached-lab) | $(call packages,server-tests)
test-recovery-pku test-recovery-pku-all: | $(call packages,guest)

test-recovery:
	$(ON_SOFT) $(SERVER_PYTEST) --numprocesses 4 $(RECOVERY_SUITE)

test-recovery-strict:
	SDROB_STRICT=1 $(ON_SOFT) $(SERVER_PYTEST) --numprocesses 4 $(RECOVERY_SUITE)

test-recovery-pku:
	$(ON_PKU) $(SERVER_PYTEST) $(RECOVERY_SUITE) \
		-k 'in_a_gate or in_flight or (mc-worker and (overflow or runs_on or deadlock))'

test-recovery-pku-all:
	$(ON_PKU) $(SERVER_PYTEST) $(RECOVERY_SUITE)
