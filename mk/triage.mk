# sdrob-triage, and the map from our line numbers to upstream's that each server carries for it.

TRIAGE := $(BUILD)/bin/sdrob-triage

$(TRIAGE): $(wildcard memcached/triage/sdrob_triage/*.py) | $(BUILD_PACKAGES)
	@mkdir -p $(@D)
	@echo '  ZIPAPP  $(@F)'
	@python3 -B -m zipapp memcached/triage -o $@ -p /usr/bin/python3 -m sdrob_triage.cli:main

# $(call line_map,TREE,BINARIES,OBJECTS). An edit in the tree changes one of the objects.
define line_map
$(BUILD)/obj/lines/$(1).o: scripts/line-map.sh $(3)
	@mkdir -p $$(@D)
	@scripts/line-map.sh $(PRISTINE) $(BUILD)/$(1) >$$(@:.o=.S)
	@$$(CC) $$(SERVER_CFLAGS) -c -o $$@ $$(@:.o=.S)
$(addprefix $(BUILD)/bin/,$(2)): $(BUILD)/obj/lines/$(1).o
endef
$(eval $(call line_map,src,memcached,$(call objects,product)))
$(eval $(call line_map,lab-src,memcached-lab,$(call lab_objects,lab,product)))

all lab test-server test-server-alone test-server-strict test-server-pku-all \
	test-arm64-guest-server: $(TRIAGE)

.PHONY: install-triage
INSTALLS += install-triage
install-triage: $(TRIAGE)
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $<
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" packaging/sdrob-triage.1
