# sdrob-inspect, which finds the instructions that could change a domain's rights.

INSPECT_SOURCES := $(wildcard sdrob/inspect/*.[ch]) \
	$(addprefix sdrob/src/arch/x86_64/pku/,scan_match.h scan_match.c scan_decode.h scan_decode.c)

$(SDROB_INSPECT): $(INSPECT_SOURCES) | $(call packages,build)
	$(kit_build) -Isdrob/src/arch/x86_64/pku -fstack-protector-strong -Wl,-z,now -lelf

.PHONY: inspect-lib
inspect-lib: $(SDROB_INSPECT) $(SDROB_SHARED_LIB)
	@$(SDROB_INSPECT) --quiet $(SDROB_SHARED_LIB)
