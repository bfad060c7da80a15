/* Refusing to start. The server never runs with less protection than was asked for. */
#ifndef FAIL_H
#define FAIL_H

/* Both print the cause and exit with EX_OSERR. */
void fail_to_start(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void must(int sdrob_result);

/* From now on the cause goes to this descriptor, not to stderr. */
void fail_through(int fd);

/* With -d, the command waits from the first call to the second, so that it can still fail. */
void fail_through_parent(void);
void fail_release_parent(void);

#endif
