# Line coverage of the trusted C that the server links, from a second build with counters.

COVERAGE := $(BUILD)/coverage
COVERED_SUITES ?= test-server-alone test-faults test-upstream

.PHONY: coverage
FULL_TESTS += coverage
coverage: $(VENV) | $(call packages,fuzz)
	rm -rf $(COVERAGE)/counters
	mkdir -p $(COVERAGE)/counters
	ln -sfn $(BUILD)/venv $(COVERAGE)/venv
	for suite in $(COVERED_SUITES); do \
		LLVM_PROFILE_FILE=$(COVERAGE)/counters/%m%c.profraw $(MAKE) BUILD=$(COVERAGE) \
			CC=$(CURDIR)/scripts/coverage-cc.sh $$suite || exit; \
	done
	$(PYTHON) -m mcsdrob.lab.coverage $(COVERAGE)
