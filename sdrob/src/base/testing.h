/* Switches that turn one defence off, so that a test can show that it is needed. They exist only in
 * libsdrob-testing.a, where SDROB_TEST_WITHOUT names one. */
#ifndef SDROB_TESTING_H
#define SDROB_TESTING_H

#include <stdbool.h>

#ifdef SDROB_TESTING
#include <stdlib.h>
#include <string.h>

static inline bool defence_on(const char *name) {
    const char *without = getenv("SDROB_TEST_WITHOUT");
    return without == NULL || strcmp(without, name) != 0;
}

#define ALL_DEFENCES_ON (getenv("SDROB_TEST_WITHOUT") == NULL)
#else
#define defence_on(name) true
#define ALL_DEFENCES_ON true
#endif

#endif
