#include "features/cxx_runtime.h"

#include <dlfcn.h>
#include <sys/single_threaded.h>
#include <unwind.h>

static _Unwind_Reason_Code stop_unwinding(struct _Unwind_Context *frame, void *unused) {
    (void)frame;
    (void)unused;
    return _URC_END_OF_STACK;
}

/* libgcc's sizes of the registers. */
static void prepare_unwinder(void *scope) {
    __typeof__(_Unwind_Backtrace) *backtrace = dlsym(scope, "_Unwind_Backtrace");
    if (backtrace != NULL)
        backtrace(stop_unwinding, NULL);
}

/* What libstdc++'s streams need: use_facet<ctype<char>>(locale::classic())._M_widen_init() */
static void prepare_locale(void *scope) {
    void *(*classic)(void) = dlsym(scope, "_ZNSt6locale7classicEv");
    void *(*use_facet)(void *) = dlsym(scope, "_ZSt9use_facetISt5ctypeIcEERKT_RKSt6locale");
    void (*widen_init)(void *) = dlsym(scope, "_ZNKSt5ctypeIcE13_M_widen_initEv");
    if (classic == NULL || use_facet == NULL || widen_init == NULL)
        return;
    /* It passes its pthread_once only when there are threads, which may come later. */
    char is_alone = __libc_single_threaded;
    __libc_single_threaded = 0;
    widen_init(use_facet(classic()));
    __libc_single_threaded = is_alone;
}

void rob_prepare_cxx(const struct module *module) {
    prepare_unwinder(module->handle);
    prepare_locale(module->handle);
}
