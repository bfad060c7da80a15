# The allocator's own test.

$(KIT)/tlsf_test: sdrob/tests/tlsf/tlsf_test.c sdrob/src/base/tlsf.c sdrob/src/base/tlsf.h \
		| $(call packages,build)
	$(kit_build) -Isdrob/src/base -pthread -fsanitize=undefined -fno-sanitize-recover=all \
		$(if $(CROSS),-fsanitize-undefined-trap-on-error)

.PHONY: test-tlsf
test-tlsf: $(KIT)/tlsf_test
	$(RUN_TARGET) $< 1 300

TESTS += test-tlsf
