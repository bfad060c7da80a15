/* Stands in for pku/ in a build that leaves it out. */
#include "features/pku/divert.h"

void *rob_wrapper_in(const struct module *module, const char *name) {
    (void)module;
    (void)name;
    return NULL;
}

void *rob_divert(const char *name, void *function, void *wrapper) {
    (void)name;
    (void)wrapper;
    return function;
}

void *rob_diversion_of(const void *function) {
    (void)function;
    return NULL;
}

bool rob_is_diversion(const void *address) {
    (void)address;
    return false;
}
