# The server, tested from outside. docs/testing.md describes each target.

SERVER_TEST_TOOLS := $(VENV) | $(call packages,server-tests)
LAB_SERVERS := $(addprefix $(BUILD)/bin/,memcached-lab memcached-lab-stock)
TESTED_SERVERS := $(addprefix $(BUILD)/bin/,memcached memcached-stock) $(LAB_SERVERS)
UPSTREAM_SUITE := $(BUILD)/src.stamp \
	$(addprefix $(BUILD)/bin/,memcached-debug memcached-stock-debug testapp timedrun-noting)

ON_SOFT := SDROB_BACKEND=soft
ON_PKU := SDROB_BACKEND=pku scripts/pku-guest.sh --timeout 7200
SERVER_PYTEST = $(PYTHON) -m pytest -q $(PYTEST_ARGS)
# The tests mostly wait, so several files run at once.
SIDE_BY_SIDE := --numprocesses 4 --dist loadfile
SERVER_SUITE := $(wildcard memcached/tests/test_*.py memcached/tests/$(ARCH)/test_*.py)
RUN_UPSTREAM_SUITE = $(PYTHON) -m mcsdrob.lab.upstream $(UPSTREAM_ARGS)

# The last release that Debian 12's Go compiles.
EXPORTER := github.com/prometheus/memcached_exporter/cmd/memcached_exporter@v0.13.0

SERVER_TESTS := test-server test-server-pku test-upstream
SERVER_FULL_TESTS := test-server-strict test-server-pku-all test-upstream-strict \
	test-upstream-tls test-upstream-pku test-upstream-pku-strict test-differential test-ecosystem
TESTS += $(SERVER_TESTS)
FULL_TESTS += $(SERVER_FULL_TESTS)
.PHONY: demo $(SERVER_TESTS) $(SERVER_FULL_TESTS)

demo: $(LAB_SERVERS)
	@python3 -B -m mcsdrob.lab.demo

test-server test-server-strict test-server-pku test-server-pku-all test-differential \
	test-ecosystem: $(TESTED_SERVERS) $(SERVER_TEST_TOOLS)
$(filter test-upstream%,$(SERVER_TESTS) $(SERVER_FULL_TESTS)): $(UPSTREAM_SUITE) \
	$(SERVER_TEST_TOOLS)
test-server-pku test-server-pku-all test-upstream-pku test-upstream-pku-strict: \
	| $(call packages,guest)

test-server: $(UPSTREAM_SUITE)
	$(ON_SOFT) $(SERVER_PYTEST) $(SIDE_BY_SIDE) $(SERVER_SUITE) memcached/tests/project

# Without the checks of the project's own files.
.PHONY: test-server-alone
test-server-alone: $(TESTED_SERVERS) $(UPSTREAM_SUITE) $(SERVER_TEST_TOOLS)
	$(ON_SOFT) $(SERVER_PYTEST) $(SIDE_BY_SIDE) $(SERVER_SUITE)

test-server-strict:
	SDROB_STRICT=1 $(ON_SOFT) $(SERVER_PYTEST) $(SIDE_BY_SIDE) $(SERVER_SUITE) \
		-k 'not test_off_serves'

# Emulation is slow, so `make test` runs there only what most depends on the back end.
PKU_ESSENTIALS := \
	test_rollback.py::test_a_thousand_cve_2011_4971_packets_cost_a_thousand_connections \
	test_bugs.py::test_is_contained \
	test_transports.py::test_tls[rollback] \
	test_features.py::test_drop_privileges[rollback] \
	test_options.py::test_strict_mode_serves_and_rolls_back \
	test_options.py::test_auto_with_more_workers_than_keys_is_soft_and_says_why \
	test_reporting.py::test_a_smashed_stack_has_a_backtrace \
	test_reporting.py::test_stats_count_by_cause_and_give_latencies

test-server-pku:
	$(ON_PKU) $(SERVER_PYTEST) $(PKU_ESSENTIALS:%='memcached/tests/%')

test-server-pku-all:
	$(ON_PKU) $(SERVER_PYTEST) $(SERVER_SUITE)

test-upstream:
	$(ON_SOFT) $(RUN_UPSTREAM_SUITE)

test-upstream-strict:
	SDROB_STRICT=1 $(ON_SOFT) $(RUN_UPSTREAM_SUITE)

test-upstream-tls:
	$(ON_SOFT) $(RUN_UPSTREAM_SUITE) --all-over-tls

test-upstream-pku:
	$(ON_PKU) $(RUN_UPSTREAM_SUITE) --jobs 4

test-upstream-pku-strict:
	SDROB_STRICT=1 $(ON_PKU) $(RUN_UPSTREAM_SUITE) --jobs 4

test-differential:
	$(ON_SOFT) $(PYTHON) -m mcsdrob.lab.differential --commands 1000000

test-ecosystem: $(BUILD)/bin/memcached_exporter | $(call packages,ecosystem)
	$(ON_SOFT) $(SERVER_PYTEST) memcached/tests/clients

$(BUILD)/bin/memcached_exporter: | $(call packages,ecosystem)
	GOBIN=$(@D) GOPATH=$(BUILD)/go go install -modcacherw $(EXPORTER)
