# Around the library: its tools, examples, installation and release, and their tests.

SDROB_VERSION := 1.0.0
SDROB_INSPECT := $(BUILD)/bin/sdrob-inspect
SDROB_BENCH := $(BUILD)/bin/sdrob-bench

KIT := $(BUILD)/kit
KIT_TESTS := sdrob/tests/kit
KIT_CFLAGS := -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include
KIT_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
KIT_LIBRARY := $(SDROB_LIB) sdrob/include/sdrob.h $(SDROB_TOOLS)

# Builds the target from its prerequisites that are sources, objects or archives.
kit_build = @echo '  CC      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
	$(CC) $(KIT_CFLAGS) -o $@ $(filter %.c %.S %.o,$^) $(filter %.a,$^)

# Tools

INSPECT_SOURCES := $(wildcard sdrob/inspect/*.[ch]) \
	$(addprefix sdrob/src/arch/x86_64/pku/,scan.h scan_match.c scan_decode.c)

$(SDROB_INSPECT): $(INSPECT_SOURCES) | $(call packages,build)
	$(kit_build) -Isdrob/src/arch/x86_64/pku -fstack-protector-strong -Wl,-z,now

$(KIT)/bench-domains.o: sdrob/bench/domains.c sdrob/bench/operations.h sdrob/include/sdrob.h \
		$(SDROB_TOOLS) | $(call packages,build)
	$(kit_build) -c $(SDROB_CFLAGS)

$(SDROB_BENCH): $(addprefix sdrob/bench/,main.c baselines.c operations.h) $(KIT)/bench-domains.o \
		$(KIT_LIBRARY)
	$(kit_build) $(SDROB_LDLIBS)

# Examples

EXAMPLES := $(addprefix $(KIT)/examples/,sum greet gcm_vault yaml_count)
LIBYAML := $(KIT)/libyaml
LIBYAML_OBJECTS := $(addprefix $(LIBYAML)/,api.o reader.o scanner.o parser.o)

.PHONY: examples
examples: $(EXAMPLES)

$(EXAMPLES): $(KIT)/examples/%: sdrob/examples/%.c $(KIT_LIBRARY)
	$(kit_build) $(SDROB_CFLAGS) $(EXAMPLE_FLAGS) $(SDROB_LDLIBS)

$(KIT)/examples/gcm_vault: private EXAMPLE_FLAGS := -lcrypto
$(KIT)/examples/yaml_count: private EXAMPLE_FLAGS := -isystem $(LIBYAML)/include
$(KIT)/examples/yaml_count: $(LIBYAML_OBJECTS)

$(LIBYAML)/fetched: sdrob/examples/fetch-libyaml.sh | $(call packages,build)
	@$< $(@D) && touch $@

$(LIBYAML_OBJECTS): $(LIBYAML)/%.o: $(LIBYAML)/fetched $(SDROB_TOOLS)
	@echo '  CC      $(@:$(BUILD)/%=%)'
	@$(CC) -O2 -g $(SDROB_CFLAGS) -I$(LIBYAML)/include -DYAML_VERSION_STRING='"0.2.5"' \
		-DYAML_VERSION_MAJOR=0 -DYAML_VERSION_MINOR=2 -DYAML_VERSION_PATCH=5 \
		-c -o $@ $(LIBYAML)/src/$*.c

lint: $(LIBYAML)/fetched
lint: LINT_FLAGS += -isystem $(LIBYAML)/include

# Installation and release

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
LIBRARY_DOCDIR := $(PREFIX)/share/doc/sdrob
LIBRARY_DOCS := LICENSE $(wildcard docs/reference.md docs/library.md docs/soft-checks.md)

# Outside /usr the loader would not find the library without help.
PC_RPATH := -Wl,-rpath,$${libdir}
PC_LIBS := $(SDROB_LDLIBS) $(if $(filter /usr /usr/,$(PREFIX)),,$(PC_RPATH))

.PHONY: inspect-lib
inspect-lib: $(SDROB_INSPECT) $(SDROB_SHARED_LIB)
	@$(SDROB_INSPECT) --quiet $(SDROB_SHARED_LIB)

.PHONY: install-lib
install-lib: $(SDROB_LIB) inspect-lib
	$(if $(filter-out /%,$(PREFIX) $(LIBDIR) $(INCLUDEDIR)),\
		$(error PREFIX must be an absolute path without spaces: compiler flags will name it))
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" sdrob/include/sdrob.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(SDROB_LIB) $(SDROB_SHARED_LIB)
	ln -sf $(notdir $(SDROB_SHARED_LIB)) "$(DESTDIR)$(LIBDIR)/libsdrob.so"
	@for file in $(SDROB_TOOLS:$(SDROB_TOOLCHAIN)/%=%); do \
		if [ -x sdrob/toolchain/$$file ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode sdrob/toolchain/$$file "$(DESTDIR)$(LIBDIR)/sdrob/$$file" || exit; \
	done
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(SDROB_INSPECT)
	ln -sfr "$(DESTDIR)$(LIBDIR)/sdrob/sdrob-verify" "$(DESTDIR)$(BINDIR)/sdrob-verify"
	@sed -e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(SDROB_VERSION)|' \
		-e 's|@LIBDIR@|$(LIBDIR:$(PREFIX)/%=$${prefix}/%)|' \
		-e 's|@INCLUDEDIR@|$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)|' \
		-e 's|@CFLAGS@|$(call sdrob_cflags,$${libdir}/sdrob)|; s|@LIBS@|$(PC_LIBS)|' \
		sdrob/sdrob.pc.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/sdrob.pc"
	install -D -m 644 -t "$(DESTDIR)$(LIBRARY_DOCDIR)" $(LIBRARY_DOCS)
	install -D -m 644 -t "$(DESTDIR)$(LIBRARY_DOCDIR)/examples" $(wildcard sdrob/examples/*.c)

INSTALLS += install-lib

DIST_NAME := memcached-sdrob-$(SDROB_VERSION)

.PHONY: dist
dist:
	@test -e .git || { echo 'make dist packs the last commit, and needs a git checkout' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'make dist: changes that are not committed are left out' >&2
	@mkdir -p $(BUILD)/dist
	git archive --prefix=$(DIST_NAME)/ --output=$(BUILD)/dist/$(DIST_NAME).tar.gz HEAD

# Tests

$(KIT)/tlsf_test: sdrob/tests/tlsf/tlsf_test.c sdrob/src/base/tlsf.c sdrob/src/base/tlsf.h \
		| $(call packages,build)
	$(kit_build) -Isdrob/src/base -pthread -fsanitize=undefined -fno-sanitize-recover=all

.PHONY: test-tlsf
test-tlsf: $(KIT)/tlsf_test
	$< 1 300

$(KIT)/sdrob-inspect-sanitized: $(INSPECT_SOURCES) | $(call packages,build)
	$(kit_build) -Isdrob/src/arch/x86_64/pku $(KIT_SANITIZERS)

$(KIT)/scan_probe: $(KIT_TESTS)/scan_probe.c $(wildcard sdrob/src/arch/x86_64/pku/scan*.[ch]) \
		| $(call packages,build)
	$(kit_build) -Isdrob/src/arch/x86_64/pku -Wl,-z,lazy

STRAYS := $(addprefix $(KIT)/strays,.so -IMMEDIATE.so -GENUINE.so -DATA.so)
$(STRAYS): $(KIT_TESTS)/strays.S | $(call packages,build)
	$(kit_build) -shared $(patsubst strays-%.so,-D%,$(filter strays-%,$(@F)))

$(KIT)/hijack: $(KIT_TESTS)/hijack.c $(KIT_LIBRARY)
	$(kit_build) $(SDROB_LDLIBS)

# Programs that see only an installed copy of the library.
STAGE := $(KIT)/prefix
STAGED := $(STAGE)/lib/pkgconfig/sdrob.pc
STAGED_FLAGS := $$(PKG_CONFIG_PATH=$(dir $(STAGED)) pkg-config --cflags --libs sdrob)

$(STAGED): $(KIT_LIBRARY) $(SDROB_SHARED_LIB) $(SDROB_INSPECT) sdrob/sdrob.pc.in sdrob/kit.mk
	@rm -rf $(STAGE)
	@$(MAKE) -s install-lib DESTDIR= PREFIX=$(STAGE) BINDIR=$(STAGE)/bin LIBDIR=$(STAGE)/lib \
		INCLUDEDIR=$(STAGE)/include

$(KIT)/outside: $(KIT_TESTS)/outside.c $(STAGED)
	$(CC) -o $@ $< $(STAGED_FLAGS)

$(KIT)/outside-optimized: $(KIT_TESTS)/outside.c $(STAGED)
	$(CC) -O2 -D_FORTIFY_SOURCE=2 -Wall -Wextra -Werror -o $@ $< $(STAGED_FLAGS)

$(KIT)/outside-c++: $(KIT_TESTS)/outside.cpp $(STAGED) | $(call packages,examples)
	$(CXX) -std=c++11 -O2 -Wall -Wextra -Wpedantic -Werror -o $@ $< $(STAGED_FLAGS)

$(KIT)/reference/built: docs/reference.md $(KIT_TESTS)/reference.py $(STAGED)
	@echo '  CC      the examples of $<'
	@rm -rf $(@D) && python3 -B $(KIT_TESTS)/reference.py $(@D)
	@cd $(@D) && basename -s .c *.c | xargs -P "$$(nproc)" -I {} \
		$(CC) -O2 -Wall -Wextra -Werror -Wno-unused-parameter -o {} {}.c $(STAGED_FLAGS)
	@touch $@

KIT_PROGRAMS := $(EXAMPLES) $(STRAYS) $(SDROB_BENCH) $(addprefix $(KIT)/,sdrob-inspect-sanitized \
	scan_probe hijack outside outside-optimized outside-c++ reference/built)

.PHONY: test-kit
test-kit: $(KIT_PROGRAMS) $(VENV) | $(call packages,examples) $(call packages,guest)
	SDROB_BACKEND=soft $(PYTHON) -m pytest -q \
		$(addprefix $(KIT_TESTS)/test_,inspect.py scan.py install.py programs.py)
	SDROB_BACKEND=pku scripts/pku-guest.sh $(PYTHON) -m pytest -q \
		$(addprefix $(KIT_TESTS)/test_,hijack.py programs.py)

.PHONY: test-release
test-release: $(VENV) | $(call packages,build) $(call packages,examples) $(call packages,guest)
	$(PYTHON) -m pytest -q $(KIT_TESTS)/test_release.py $(KIT_TESTS)/test_guest.py

TESTS += test-tlsf test-kit
FULL_TESTS += test-release
