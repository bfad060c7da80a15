# The release tarball, and its test.

DIST_NAME := memcached-sdrob-$(SDROB_VERSION)

.PHONY: dist
dist:
	@test -e .git || { echo 'make dist packs the last commit, and needs a git checkout' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'make dist: changes that are not committed are left out' >&2
	@mkdir -p $(BUILD)/dist
	git archive --prefix=$(DIST_NAME)/ --output=$(BUILD)/dist/$(DIST_NAME).tar.gz HEAD

.PHONY: test-release
test-release: $(VENV) | $(call packages,build) $(call packages,examples) $(call packages,guest)
	$(PYTHON) -m pytest -q $(KIT_TESTS)/test_release.py $(KIT_TESTS)/test_guest.py

FULL_TESTS += test-release
