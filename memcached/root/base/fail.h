#ifndef FAIL_H
#define FAIL_H

/* The server never runs with less protection than was asked for: both print the cause and exit. */
void fail_to_start(const char *cause) __attribute__((noreturn));
void must(int sdrob_result);

#endif
