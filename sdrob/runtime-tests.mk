# Tests of the runtime. NAME runs against the product's library. NAME-control runs each test that
# names a defence against the testing library, with that defence off, and expects its escape.

LIB_TESTS := $(BUILD)/lib-tests
LIB_TEST_CFLAGS := -std=gnu11 -g -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include \
	-Isdrob/tests/runtime -Isdrob/tests/runtime/$(ARCH)
LIB_TEST_INPUTS := sdrob/tests/runtime/harness.h sdrob/tests/runtime/$(ARCH)/processor.h \
	sdrob/include/sdrob.h $(SDROB_TOOLS)
LIB_TEST_SOURCES := $(wildcard sdrob/tests/violations/*.c) \
	$(filter-out %/harness.c %/bodies.c %/locals.c,$(wildcard sdrob/tests/runtime/*.c))
LOCALS_TESTS := $(addprefix $(LIB_TESTS)/locals-,gcc-O0 gcc-O2 clang-O0 clang-O2)
PRODUCT_TESTS := $(addprefix $(LIB_TESTS)/,$(basename $(notdir $(LIB_TEST_SOURCES)))) $(LOCALS_TESTS)
CONTROL_TESTS := $(patsubst %.c,$(LIB_TESTS)/%-control,\
	$(notdir $(shell grep -l '\.defence' $(LIB_TEST_SOURCES))))
LIB_TEST_SUPPORT := $(LIB_TESTS)/bodies.o $(LIB_TESTS)/unchecked.o

lib_test_compile = @echo '  CC      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
	$(1) $(LIB_TEST_CFLAGS) -c -o $@ $<

$(LIB_TESTS)/%.o: sdrob/tests/runtime/%.c $(LIB_TEST_INPUTS) | $(call packages,build)
	$(call lib_test_compile,$(CC)) -O2 $(SDROB_CFLAGS)

$(LIB_TESTS)/%.o: sdrob/tests/violations/%.c $(LIB_TEST_INPUTS) | $(call packages,build)
	$(call lib_test_compile,$(CC)) -O2 $(SDROB_CFLAGS)

$(LOCALS_TESTS:=.o): $(LIB_TESTS)/locals-%.o: sdrob/tests/runtime/locals.c $(LIB_TEST_INPUTS) \
		| $(call packages,library-tests)
	$(call lib_test_compile,$(call compiler,$(subst -, -,$*))) $(SDROB_CFLAGS)

$(LIB_TESTS)/unchecked.o: sdrob/tests/runtime/$(ARCH)/unchecked.S | $(call packages,build)
	$(call lib_test_compile,$(CC))

$(LIB_TESTS)/harness.o $(LIB_TESTS)/harness-control.o: sdrob/tests/runtime/harness.c \
		$(LIB_TEST_INPUTS) | $(call packages,build)
	$(call lib_test_compile,$(CC)) -O2 $(if $(findstring control,$(@F)),-DSDROB_TESTING)

$(PRODUCT_TESTS): %: %.o $(LIB_TESTS)/harness.o $(LIB_TEST_SUPPORT) $(SDROB_LIB)
	@$(CC) -o $@ $^ $(SDROB_LDLIBS) $(TEST_LDFLAGS) -Wl,--as-needed -lm

# Its imitation of a kernel runs before the monitor has lifted the checks.
$(LIB_TESTS)/faulty_kernel.o: private SDROB_CFLAGS :=
$(LIB_TESTS)/faulty_kernel: private TEST_LDFLAGS := -Wl,--wrap=rob_handle_signal

$(CONTROL_TESTS): %-control: %.o $(LIB_TESTS)/harness-control.o $(LIB_TEST_SUPPORT) \
		$(SDROB_TESTING_LIB)
	@$(CC) -o $@ $^ $(SDROB_LDLIBS) -Wl,--as-needed -lm

.PHONY: lib-tests test-lib test-lib-kernels
lib-tests: $(PRODUCT_TESTS) $(CONTROL_TESTS)

test-lib: lib-tests | $(call packages,guest)
	@sdrob/tests/run.sh $(PRODUCT_TESTS) $(CONTROL_TESTS)

test-lib-kernels: lib-tests | $(call packages,guest)
	@sdrob/tests/run.sh --both-kernels $(PRODUCT_TESTS) $(CONTROL_TESTS)

lint: LINT_FLAGS += -Isdrob/tests/runtime -Isdrob/tests/runtime/$(ARCH)

TESTS += test-lib
FULL_TESTS += test-lib-kernels
