/* Where code finds a thread-local. Root's lie beside the monitor's own, so a domain gets copies. */
#include "features/extras.h"
#include "features/requests.h"

/* The argument of __tls_get_addr. */
struct tls_index {
    size_t number;
    size_t offset;
};

static const struct tls_copy *copy_for(size_t number, const void *address) {
    const struct context_extras *extras = context_extras(rob_self.current);
    for (;;) {
        for (const struct tls_copy *copy = extras->tls; copy < extras->tls + extras->tls_count;
             copy++)
            if (number != 0 ? copy->number == number
                            : range_holds(copy->roots, copy->size, address, 1))
                return copy;
        rob_ask_monitor((long)number, (long)address, 0, 0, 0, REQUEST_THREAD_LOCALS);
    }
}

/* Unchecked code's __tls_get_addr, in a domain on `pku`. */
void *rob_tls_get_addr(const struct tls_index *index);
void *rob_tls_get_addr(const struct tls_index *index) {
    return copy_for(index->number, NULL)->own + index->offset;
}

void *sdrob_check_thread_local(char *roots, bool is_cxx) {
    if (!rob_self.in_domain || sdrob_checks.errno_slot == &errno)
        return roots;
    const struct tls_copy *copy = copy_for(0, roots);
    return is_cxx || copy->is_placed ? copy->own + (roots - copy->roots) : roots;
}
