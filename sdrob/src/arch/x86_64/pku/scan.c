#include "scan.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scan_rewrite.h"

/* A rewrite may produce a new sequence by chance, so passes repeat until one finds none. */
enum {
    PASSES_MAX = 4
};

struct pass {
    char *detail;
    size_t detail_size;
    size_t rewrites;
};

extern const uint8_t __start_sdrob_wrpkru[] __attribute__((visibility("hidden")));
extern const uint8_t __stop_sdrob_wrpkru[] __attribute__((visibility("hidden")));

static const struct r_debug *loader;

static void describe(const struct pass *pass, const struct rob_sequence *sequence,
                     const char *problem) {
    const char *name = rob_sequence_name(sequence->kind);
    Dl_info object;
    struct link_map *map;
    if (!dladdr1(sequence->at, &object, (void **)&map, RTLD_DL_LINKMAP)) {
        snprintf(pass->detail, pass->detail_size,
                 "strict mode: unsafe %s at %p, in executable memory that belongs to no library",
                 name, (const void *)sequence->at);
        return;
    }
    snprintf(pass->detail, pass->detail_size,
             "strict mode: unsafe %s in %s at 0x%" PRIxPTR " (%s): %s", name, object.dli_fname,
             (uintptr_t)sequence->at - map->l_addr,
             object.dli_sname != NULL ? object.dli_sname : "no exported symbol", problem);
}

static bool scan_range(struct pass *pass, const uint8_t *start, const uint8_t *end) {
    struct rob_gate_list gates = {__start_sdrob_wrpkru,
                                  (size_t)(__stop_sdrob_wrpkru - __start_sdrob_wrpkru),
                                  (uintptr_t)__start_sdrob_wrpkru};
    struct rob_sequence sequence;
    for (; rob_find_sequence(start, end, &sequence); start = sequence.at + 1) {
        if (rob_sequence_is_safe(&sequence, (uintptr_t)sequence.at, &gates))
            continue;
        const char *problem = rob_rewrite_sequence(&sequence);
        if (problem != NULL) {
            describe(pass, &sequence, problem);
            return false;
        }
        pass->rewrites++;
    }
    return true;
}

/* Neighbouring mappings are scanned as one, because a sequence may span them. */
static bool scan_mappings(struct pass *pass, FILE *maps) {
    void *run_start = NULL;
    void *run_end = NULL;
    void *start;
    void *end;
    char rights[5];
    char name[256];
    while (fscanf(maps, "%p-%p %4s %*s %*s %*s%255[^\n]%*[^\n]", &start, &end, rights, name) == 4) {
        const char *label = name + strspn(name, " ");
        /* The kernel emulates the vsyscall page; none of its bytes run. */
        if (rights[2] != 'x' || strcmp(label, "[vsyscall]") == 0)
            continue;
        if (rights[0] != 'r' || rights[1] == 'w') {
            snprintf(pass->detail, pass->detail_size,
                     "strict mode: the executable memory at %p (%s) is %s", start,
                     *label != '\0' ? label : "anonymous",
                     rights[1] == 'w' ? "writable" : "unreadable");
            return false;
        }
        if (start != run_end) {
            if (!scan_range(pass, run_start, run_end))
                return false;
            run_start = start;
        }
        run_end = end;
    }
    if (!feof(maps)) {
        snprintf(pass->detail, pass->detail_size, "strict mode: cannot parse /proc/self/maps");
        return false;
    }
    return scan_range(pass, run_start, run_end);
}

static bool scan_process(char *detail, size_t size) {
    for (int i = 0; i < PASSES_MAX; i++) {
        struct pass pass = {detail, size, 0};
        FILE *maps = fopen("/proc/self/maps", "re");
        if (maps == NULL) {
            snprintf(detail, size, "strict mode: cannot read /proc/self/maps: %s", strerror(errno));
            return false;
        }
        bool clean = scan_mappings(&pass, maps);
        fclose(maps);
        if (!clean || pass.rewrites == 0)
            return clean;
    }
    snprintf(detail, size, "strict mode: rewriting keeps producing unsafe sequences");
    return false;
}

/* The loader calls its debugger hook, with its lock held, once new objects are mapped and before
 * their constructors run. Unlike a wrapper of dlopen, the hook also sees what libc loads for itself
 * and leaves the search for a library as it was. It has no way to fail the load. */
__attribute__((force_align_arg_pointer)) static void on_loader_event(void) {
    char detail[512];
    int saved_errno = errno;
    if (loader->r_state == RT_CONSISTENT && !scan_process(detail, sizeof detail)) {
        dprintf(STDERR_FILENO, "sdrob: %s\n", detail);
        _exit(EXIT_FAILURE);
    }
    errno = saved_errno;
}

/* Through the program's dynamic section, because its `_r_debug` symbol may be a stale copy. */
static const struct r_debug *find_loader(void) {
    const struct link_map *program = _r_debug.r_map;
    if (program == NULL || program->l_ld == NULL)
        return NULL;
    for (const Elf64_Dyn *entry = program->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG)
            return (const struct r_debug *)entry->d_un.d_ptr;
    return NULL;
}

static const char *hook_loader(void) {
    loader = find_loader();
    if (loader == NULL)
        return "the program is not dynamically linked";
    const char *problem = rob_hook_function((const uint8_t *)loader->r_brk, on_loader_event);
    if (problem != NULL)
        loader = NULL;
    return problem;
}

int sdrob_scan_start(char *detail, size_t size) {
    /* The first scan comes before the hook so that a refused start leaves dlopen alone, and the
     * second covers the hook's own bytes. */
    if (!scan_process(detail, size))
        return -1;
    const char *problem = loader == NULL ? hook_loader() : NULL;
    if (problem != NULL) {
        snprintf(detail, size, "strict mode: cannot watch the loader: %s", problem);
        return -1;
    }
    return scan_process(detail, size) ? 0 : -1;
}
