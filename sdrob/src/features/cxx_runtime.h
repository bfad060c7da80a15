/* The C++ runtime fills in some tables of its own at first use, which a domain could not. */
#ifndef SDROB_FEATURES_CXX_RUNTIME_H
#define SDROB_FEATURES_CXX_RUNTIME_H

#include "features/modules.h"

/* Makes it do so now, for a held module that throws exceptions. */
void rob_prepare_cxx(const struct module *module);

#endif
