# Tests of libc in a domain: each case against glibc's own answer.

LIBC_TESTS := sdrob/tests/libc
LIBC_BUILD := $(BUILD)/libc-tests
LIBC_CASES := $(basename $(notdir $(wildcard $(LIBC_TESTS)/cases/*.c)))
LIBC_TEST_INPUTS := $(LIBC_TESTS)/cases.h sdrob/libc-tests.mk
LIBC_TEST_PACKAGES := $(call packages,build) $(call packages,library-tests)
LIBC_DRIVERS :=

libc_test_build = @echo '  CC      $(@:$(BUILD)/%=%)' && mkdir -p $(@D) && \
	$(call compiler,$(1)) -g -Wall -Wextra -Werror -D_GNU_SOURCE -Isdrob/include -o $@ \
	$(filter %.c %.o %.a %.so.1,$^)

# $(call libc_variant,NAME,COMPILER AND FLAGS,LIBRARY)
define libc_variant
LIBC_DRIVERS += $(LIBC_BUILD)/$(1)/driver
$(LIBC_BUILD)/$(1)/%.checked.o: $(LIBC_TESTS)/cases/%.c $(LIBC_TEST_INPUTS) $(SDROB_TOOLS) \
		| $(LIBC_TEST_PACKAGES)
	$$(call libc_test_build,$(2) -c $$(SDROB_CFLAGS))
$(LIBC_BUILD)/$(1)/%.reference.o: $(LIBC_TESTS)/cases/%.c $(LIBC_TEST_INPUTS) | $(LIBC_TEST_PACKAGES)
	$$(call libc_test_build,$(2) -c -DREFERENCE)
$(LIBC_BUILD)/$(1)/driver: $(LIBC_BUILD)/driver.o \
		$(foreach kind,checked reference,$(LIBC_CASES:%=$(LIBC_BUILD)/$(1)/%.$(kind).o)) $(3)
	$$(call libc_test_build,gcc) $$(SDROB_LDLIBS) -lm -Wl,-rpath,$(BUILD)/lib
endef
LIBC_FORTIFIED := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -D_FILE_OFFSET_BITS=64 -std=gnu2x
$(eval $(call libc_variant,plain,gcc -O0 -fno-builtin,$(SDROB_LIB)))
$(eval $(call libc_variant,fortified,gcc -O2 $(LIBC_FORTIFIED),$(SDROB_SHARED_LIB)))
$(eval $(call libc_variant,clang,clang -O1,$(SDROB_SHARED_LIB)))

$(LIBC_BUILD)/driver.o: $(LIBC_TESTS)/driver.c $(LIBC_TEST_INPUTS) | $(LIBC_TEST_PACKAGES)
	$(call libc_test_build,gcc -O1 -c)

$(LIBC_BUILD)/de_DE.UTF-8/LC_CTYPE: | $(call packages,libraries)
	@mkdir -p $(@D) && localedef --inputfile de_DE --charmap UTF-8 $(@D)

.PHONY: libc-tests test-libc
libc-tests: $(LIBC_DRIVERS) $(LIBC_BUILD)/de_DE.UTF-8/LC_CTYPE

test-libc: libc-tests lib $(VENV) | $(call packages,guest) $(call packages,libraries)
	TARGET_GCC='$(call compiler,gcc)' TARGET_CLANG='$(call compiler,clang)' \
		$(PYTHON) -B -m pytest -q $(LIBC_TESTS)

TESTS += test-libc
