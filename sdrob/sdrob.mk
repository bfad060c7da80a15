# The library, and the tests of its runtime.

SDROB_LIB := $(BUILD)/lib/libsdrob.a
SDROB_SHARED_LIB := $(BUILD)/lib/libsdrob.so.1
SDROB_TESTING_LIB := $(BUILD)/lib/libsdrob-testing.a
# Lazy binding would write to root's memory from inside a domain.
SDROB_LDLIBS := -pthread -Wl,-z,now

ARCH ?= $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
LIB_INCLUDES := -Isdrob/src -Isdrob/src/arch/$(ARCH)
LIB_SOURCES := $(sort $(shell find $(addprefix sdrob/src/,base backend monitor features caller \
	arch/$(ARCH)) -name '*.[cS]'))
LIB_CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include $(LIB_INCLUDES) \
	-fno-omit-frame-pointer -fno-plt -fstack-protector-strong -ftls-model=initial-exec \
	-fno-semantic-interposition -DSDROB_LIBC_ERRNO_

lib_objects = $(LIB_SOURCES:sdrob/src/%=$(BUILD)/obj/$(1)/%.o)
LIB_OBJECTS := $(call lib_objects,sdrob)

# Only the files that have a switch are built a second time for the testing library.
SWITCHED_SOURCES := $(shell grep -l -e defence_on -e macros.inc $(LIB_SOURCES))
SWITCHED_OBJECTS := $(SWITCHED_SOURCES:sdrob/src/%=$(BUILD)/obj/sdrob-testing/%.o)
TESTING_OBJECTS := $(SWITCHED_OBJECTS) \
	$(filter-out $(SWITCHED_SOURCES:sdrob/src/%=$(BUILD)/obj/sdrob/%.o),$(LIB_OBJECTS))

lib_compile = @echo '  CC      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
	$(CC) $(LIB_CFLAGS) -fPIC -MMD -MP -c -o $@ $<

$(BUILD)/obj/sdrob/%.o: sdrob/src/% sdrob/sdrob.mk | $(call packages,build)
	$(lib_compile) $(LIB_FILE_FLAGS)

$(BUILD)/obj/sdrob-testing/%.o: sdrob/src/% sdrob/sdrob.mk | $(call packages,build)
	$(lib_compile) -DSDROB_TESTING

LIBC_FLAGS := -fno-builtin -U_FORTIFY_SOURCE
CHECKED_OBJECTS := $(filter $(BUILD)/obj/sdrob/caller/libc/checked/%,$(LIB_OBJECTS))
$(filter $(addprefix $(BUILD)/obj/sdrob/,caller/libc/% arch/$(ARCH)/libc/%),$(LIB_OBJECTS)): \
	private LIB_FILE_FLAGS := $(LIBC_FLAGS)
$(CHECKED_OBJECTS): private LIB_FILE_FLAGS := $(LIBC_FLAGS) $(SDROB_CFLAGS)
$(CHECKED_OBJECTS): $(SDROB_TOOLS)
$(BUILD)/obj/sdrob/base/access.c.o: private LIB_FILE_FLAGS := -mgeneral-regs-only

-include $(LIB_OBJECTS:.o=.d) $(SWITCHED_OBJECTS:.o=.d)

$(SDROB_LIB): $(LIB_OBJECTS)
$(SDROB_TESTING_LIB): $(TESTING_OBJECTS)
$(SDROB_LIB) $(SDROB_TESTING_LIB):
	@echo '  AR      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && rm -f $@ && $(AR) rcs $@ $^

# Signal handlers and thread destructors point into the library, so it is never unloaded.
$(SDROB_SHARED_LIB): $(LIB_OBJECTS) sdrob/sdrob.map
	@echo '  LD      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
		$(CC) -shared -o $@ $(LIB_OBJECTS) $(SDROB_LDLIBS) -Wl,-soname,$(@F) \
		-Wl,--version-script=sdrob/sdrob.map,-Bsymbolic-functions,-z,defs,-z,nodelete $(LDFLAGS)

.PHONY: lib
lib: $(SDROB_LIB) $(SDROB_SHARED_LIB)

# Tests. NAME runs against the product's library. NAME-control runs each test that names a defence
# against the testing library, with that defence off, and expects it to fail.

LIB_TESTS := $(BUILD)/lib-tests
LIB_TEST_CFLAGS := -std=gnu11 -g -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include \
	-Isdrob/tests/runtime
LIB_TEST_INPUTS := sdrob/tests/runtime/harness.h sdrob/include/sdrob.h $(SDROB_TOOLS)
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
	$(call lib_test_compile,$(subst -, -,$*)) $(SDROB_CFLAGS)

$(LIB_TESTS)/unchecked.o: sdrob/tests/runtime/unchecked.S | $(call packages,build)
	$(call lib_test_compile,$(CC))

$(LIB_TESTS)/harness.o $(LIB_TESTS)/harness-control.o: sdrob/tests/runtime/harness.c \
		$(LIB_TEST_INPUTS) | $(call packages,build)
	$(call lib_test_compile,$(CC)) -O2 $(if $(findstring control,$(@F)),-DSDROB_TESTING)

$(PRODUCT_TESTS): %: %.o $(LIB_TESTS)/harness.o $(LIB_TEST_SUPPORT) $(SDROB_LIB)
	@$(CC) -o $@ $^ $(SDROB_LDLIBS) -Wl,--as-needed -lm

$(CONTROL_TESTS): %-control: %.o $(LIB_TESTS)/harness-control.o $(LIB_TEST_SUPPORT) \
		$(SDROB_TESTING_LIB)
	@$(CC) -o $@ $^ $(SDROB_LDLIBS) -Wl,--as-needed -lm

.PHONY: lib-tests test-lib test-lib-kernels
lib-tests: $(PRODUCT_TESTS) $(CONTROL_TESTS)

test-lib: lib-tests | $(call packages,guest)
	@sdrob/tests/run.sh $(PRODUCT_TESTS) $(CONTROL_TESTS)

test-lib-kernels: lib-tests | $(call packages,guest)
	@sdrob/tests/run.sh --both-kernels $(PRODUCT_TESTS) $(CONTROL_TESTS)

lint: LINT_FLAGS += $(LIB_INCLUDES) -Isdrob/src/base -Isdrob/src/arch/x86_64/pku -Isdrob/tests/runtime

TESTS += test-lib
FULL_TESTS += test-lib-kernels
