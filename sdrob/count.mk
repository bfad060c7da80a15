# How much trusted source the server links.

.PHONY: count-trusted
count-trusted: $(BUILD)/bin/memcached
	@sdrob/tools/count-trusted.py $<
