# The tools for putting a third party's library in a domain. docs/porting.md describes them.

SDROB_CC := $(BUILD)/bin/sdrob-cc
SDROB_CXX := $(BUILD)/bin/sdrob-c++

# $(call sdrob_compiler,VARIABLE,COMPILER,TOOLCHAIN DIR,INCLUDE DIR,LIBRARY DIR) prints the script.
sdrob_compiler = sed -e 's|_VARIABLE_|$(1)|g; s|@COMPILER@|$(2)|' \
	-e 's|@CFLAGS@|$(call sdrob_cflags,$(3)) -idirafter $(4)|' \
	-e 's|@LIBS@|-L$(5) -lsdrob $(SDROB_LDLIBS)$(if $(filter /usr/lib%,$(5)),, -Wl,-rpath,$(5))|' \
	sdrob/sdrob-cc.in
built_compiler = $(call sdrob_compiler,$(1),$(2),$(SDROB_TOOLCHAIN),$(CURDIR)/sdrob/include,$(BUILD)/lib) \
	| install -D -m 755 /dev/stdin $@
installed_compiler = $(call sdrob_compiler,$(1),$(2),$(LIBDIR)/sdrob,$(INCLUDEDIR),$(LIBDIR)) \
	| install -D -m 755 /dev/stdin

$(BUILD)/lib/libsdrob.so: | $(SDROB_SHARED_LIB)
	@ln -sf $(notdir $(SDROB_SHARED_LIB)) $@

$(SDROB_CC) $(SDROB_CXX): sdrob/sdrob-cc.in $(SDROB_TOOLS) | $(BUILD)/lib/libsdrob.so
$(SDROB_CC):
	@$(call built_compiler,SDROB_CC,$(CC))
$(SDROB_CXX):
	@$(call built_compiler,SDROB_CXX,$(CXX))

$(BUILD)/bin/sdrob-imports:
	@mkdir -p $(@D) && ln -sf $(SDROB_TOOLCHAIN)/sdrob-imports $@

lib: $(SDROB_CC) $(SDROB_CXX) $(BUILD)/bin/sdrob-imports

.PHONY: install-porting
install-porting:
	install -D -m 755 -t "$(DESTDIR)$(LIBDIR)/sdrob" $(SDROB_TOOLCHAIN)/sdrob-imports
	install -d "$(DESTDIR)$(BINDIR)"
	ln -sfr "$(DESTDIR)$(LIBDIR)/sdrob/sdrob-imports" "$(DESTDIR)$(BINDIR)/sdrob-imports"
	@$(call installed_compiler,SDROB_CC,cc) "$(DESTDIR)$(BINDIR)/sdrob-cc"
	@$(call installed_compiler,SDROB_CXX,c++) "$(DESTDIR)$(BINDIR)/sdrob-c++"

install-lib: install-porting
