# From upstream's Makefile.am and Lua's Makefile. `make rebase` writes it; the build checks it.

UPSTREAM_UNITS := \
	memcached \
	hash \
	jenkins_hash \
	murmur3_hash \
	slabs \
	items \
	assoc \
	thread \
	daemon \
	stats_prefix \
	util \
	cache \
	bipbuffer \
	base64 \
	logger \
	crawler \
	itoa_ljust \
	slab_automove \
	slabs_mover \
	authfile \
	restart \
	proto_text \
	proto_bin \
	proto_parser \
	vendor/mcmc/mcmc \
	linux_priv \
	sasl_defs \
	proto_proxy \
	proxy_xxhash \
	proxy_ustats \
	proxy_ratelim \
	proxy_jump_hash \
	proxy_request \
	proxy_result \
	proxy_inspector \
	proxy_mutator \
	proxy_network \
	proxy_lua \
	proxy_luafgen \
	proxy_config \
	proxy_ring_hash \
	proxy_internal \
	proxy_tls \
	md5 \
	extstore \
	crc32c \
	storage \
	slab_automove_extstore \
	tls

TESTAPP_UNITS := \
	testapp \
	util \
	stats_prefix \
	jenkins_hash \
	murmur3_hash \
	cache \
	crc32c

LUA_UNITS := \
	lapi \
	lcode \
	lctype \
	ldebug \
	ldo \
	ldump \
	lfunc \
	lgc \
	llex \
	lmem \
	lobject \
	lopcodes \
	lparser \
	lstate \
	lstring \
	ltable \
	ltm \
	lundump \
	lvm \
	lzio \
	lauxlib \
	lbaselib \
	lcorolib \
	ldblib \
	liolib \
	lmathlib \
	loadlib \
	loslib \
	lstrlib \
	ltablib \
	lutf8lib \
	linit
