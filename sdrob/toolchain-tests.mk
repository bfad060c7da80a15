# Tests of the assembler pass, the verifier and the libc wrappers.

CHECKS_TESTS := sdrob/tests/toolchain
CHECKS_BUILD := $(BUILD)/toolchain
# A fused multiply-add rounds differently, and the variants are compared bit for bit.
CHECKS_CFLAGS := -g -ffp-contract=off -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include
CHECKS_DEPS := $(wildcard $(CHECKS_TESTS)/*.h $(CHECKS_TESTS)/$(ARCH)/*.h) \
	sdrob/include/sdrob.h sdrob/toolchain-tests.mk $(SDROB_TOOLS)
CHECKS_PACKAGES := $(call packages,build) $(call packages,toolchain)
CHECKS_CASES := stores extents control_flow behaviours
CHECKS_DRIVERS :=

checks_build = @echo '  CC      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
	$(1) $(CHECKS_CFLAGS) -o $@ $(filter %.c %.o,$^) $(filter %.a %.so.1,$^)

# $(call checks_variant,NAME,COMPILER AND FLAGS,LIBRARY)
define checks_variant
CHECKS_DRIVERS += $(CHECKS_BUILD)/$(1)/driver
$(CHECKS_BUILD)/$(1)/%.o: $(CHECKS_TESTS)/%.c $(CHECKS_DEPS) | $(CHECKS_PACKAGES)
	$$(call checks_build,$(2) -c)
$(CHECKS_BUILD)/$(1)/driver: $(CHECKS_CASES:%=$(CHECKS_BUILD)/$(1)/%.o) $(CHECKS_BUILD)/driver.o \
		$(CHECKS_BUILD)/reference.o $(3)
	$$(call checks_build,$(CC)) $$(SDROB_LDLIBS) -Wl,-rpath,$(BUILD)/lib
endef
CHECKS_HARDENED = -D_FORTIFY_SOURCE=2 $(BRANCH_PROTECTION)
CHECKS_CLANG := clang $(CLANG_TARGET)
$(eval $(call checks_variant,gcc-O0,$(CC) -O0 $$(SDROB_CFLAGS),$(SDROB_SHARED_LIB)))
$(eval $(call checks_variant,gcc-O2,$(CC) -O2 $$(SDROB_CFLAGS) $$(SDROB_STATIC_CFLAGS),$(SDROB_LIB)))
$(eval $(call checks_variant,clang-O0,$(CHECKS_CLANG) -O0 $$(SDROB_CFLAGS),$(SDROB_LIB)))
$(eval $(call checks_variant,clang-O2,$(CHECKS_CLANG) -O2 -fPIC $$(SDROB_CFLAGS),$(SDROB_SHARED_LIB)))
$(eval $(call checks_variant,fortified,$(CC) -O2 $$(SDROB_CFLAGS) $$(CHECKS_HARDENED),$(SDROB_LIB)))
$(eval $(call checks_variant,no-cfi,$(CC) -O2 $$(SDROB_CFLAGS) $$(SDROB_NO_CFI_CFLAGS),$(SDROB_LIB)))
$(eval $(call checks_variant,pku-only,$(CC) -O2 $$(SDROB_PKU_CFLAGS),$(SDROB_LIB)))

$(CHECKS_BUILD)/driver.o: $(CHECKS_TESTS)/driver.c $(CHECKS_DEPS) | $(CHECKS_PACKAGES)
	$(call checks_build,$(CC) -O2 -c)
$(CHECKS_BUILD)/reference.o: $(CHECKS_TESTS)/behaviours.c $(CHECKS_DEPS) | $(CHECKS_PACKAGES)
	$(call checks_build,$(CC) -O1 -Dbehaviours=reference_behaviours -c)
$(CHECKS_BUILD)/traced.o: $(CHECKS_TESTS)/traced.c $(CHECKS_DEPS) | $(CHECKS_PACKAGES)
	$(call checks_build,$(CC) -O2 $(SDROB_TRACE_CFLAGS) -c)
$(CHECKS_BUILD)/traced: $(CHECKS_TESTS)/trace_hook.c $(CHECKS_BUILD)/traced.o $(SDROB_LIB)
	$(call checks_build,$(CC) -O2) $(SDROB_LDLIBS)

.PHONY: test-toolchain
test-toolchain: $(CHECKS_DRIVERS) $(CHECKS_BUILD)/traced $(VENV) | $(call packages,guest)
	$(PYTHON) -B -m pytest -q $(CHECKS_TESTS) $(PYTEST_ARGS)

TESTS += test-toolchain
