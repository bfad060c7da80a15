# The benchmark of the library's own operations.

$(KIT)/bench-domains.o: sdrob/bench/domains.c sdrob/bench/operations.h sdrob/include/sdrob.h \
		$(SDROB_TOOLS) | $(call packages,build)
	$(kit_build) -c $(SDROB_CFLAGS)

$(SDROB_BENCH): $(addprefix sdrob/bench/,main.c baselines.c operations.h) $(KIT)/bench-domains.o \
		$(KIT_LIBRARY)
	$(kit_build) $(SDROB_LDLIBS)
