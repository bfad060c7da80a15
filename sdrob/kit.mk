# Names and a recipe that the programs around the library share.

SDROB_VERSION := $(strip $(file <VERSION))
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
