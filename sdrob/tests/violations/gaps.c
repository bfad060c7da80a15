/* What the threat model says that `soft` does not contain, so that the page stays true. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct SDROB_GLOBALS {
    volatile char byte;
} target;

TEST(a_read_of_roots_memory, .only = SDROB_BACKEND_SOFT) {
    target.byte = 's';
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, read_byte, &target), 's');
}

static long protect(void *page) {
    return raw_syscall(SYS_mprotect, (long)page, sizeof target, PROT_NONE, 0, 0, 0);
}

TEST(a_system_call_instruction, .only = SDROB_BACKEND_SOFT, .default_only = true) {
    void *page = mmap(NULL, sizeof target, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, protect, page), 0);
    CHECK(!is_readable(page));
}

static long write_through_proc(void *address) {
    return pwrite(open("/proc/self/mem", O_WRONLY), "w", 1, (off_t)address);
}

TEST(a_listed_call_on_proc_self_mem, .only = SDROB_BACKEND_SOFT, .default_only = true) {
    OK(sdrob_create(1, EXECUTION));
    EQUAL(RUN(1, write_through_proc, &target), 1);
    EQUAL(target.byte, 'w');
}
