"""Tools that test, demonstrate and measure Memcached with SDRoB."""
