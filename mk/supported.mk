# Refuses a compiler, a libc or a processor that cannot work, before any other file asks about them.

PROCESSORS := $(notdir $(wildcard sdrob/src/arch/*))
CHOSEN_CC := $(if $(CROSS),$(CROSS)-gcc,$(if $(filter default,$(origin CC)),gcc,$(CC)))

ifneq ($(filter-out clean dist help setup source,$(or $(MAKECMDGOALS),all)),)
UNSUPPORTED := $(shell scripts/unsupported.sh '$(PROCESSORS)' $(CHOSEN_CC) $(CFLAGS))
$(if $(UNSUPPORTED),$(error $(UNSUPPORTED)))
endif
