/* Drives the in-process scan, which needs no protection keys. Each argument is one step. */
#include "scan.h"
#include "scan_decode.h"
#include "scan_match.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

static void *library;

static void scan(void) {
    char detail[512];
    if (sdrob_scan_start(detail, sizeof detail) != 0) {
        printf("refused: %s\n", detail);
        exit(3);
    }
}

static void load(const char *path) {
    library = dlopen(path, RTLD_LAZY);
    printf("%s\n", library != NULL ? "loaded" : dlerror());
}

static void call(const char *name) {
    int (*function)(void) = (int (*)(void))dlsym(library, name);
    printf("%d\n", function != NULL ? function() : -1);
}

/* Two neighbouring mappings, with WRPKRU across their border. */
static void map_split_sequence(void) {
    volatile uint8_t *pages =
        mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[PAGE - 1] = 0x0f;
    pages[PAGE] = 0x01;
    pages[PAGE + 1] = 0xef;
    madvise((void *)pages, PAGE, MADV_DONTFORK);
    mprotect((void *)pages, 2 * PAGE, PROT_READ | PROT_EXEC);
}

/* Lets the test search the process's memory with code of its own. */
static void wait_for_test(void) {
    puts("waiting");
    fflush(stdout);
    getchar();
}

/* Reads instructions in hexadecimal, one a line, and prints what the decoder makes of each. */
static void decode_lines(void) {
    char line[256];
    while (fgets(line, sizeof line, stdin) != NULL) {
        uint8_t bytes[sizeof line] = {0};
        struct rob_instruction instruction;
        char *at = line;
        for (size_t i = 0; *at != '\n' && *at != '\0' && i < sizeof bytes; i++)
            bytes[i] = (uint8_t)strtoul(at, &at, 16);
        if (rob_decode(bytes, bytes + sizeof bytes, &instruction))
            printf("%zu %zu\n", instruction.size, instruction.relative);
        else
            puts("0 0");
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, argc == 2 ? _IOFBF : _IOLBF, 0);
    for (char **step = argv + 1; *step != NULL; step++) {
        if (strcmp(*step, "scan") == 0)
            scan();
        else if (strncmp(*step, "load=", 5) == 0)
            load(*step + 5);
        else if (strncmp(*step, "call=", 5) == 0)
            call(*step + 5);
        else if (strcmp(*step, "unload") == 0)
            dlclose(library);
        else if (strcmp(*step, "pkey_set") == 0)
            printf("%s\n", pkey_set(1, 0) == -1 ? strerror(errno) : "allowed");
        else if (strcmp(*step, "lazy") == 0)
            printf("%s\n", ecvt(1.25, 3, &(int){0}, &(int){0}));
        else if (strcmp(*step, "split") == 0)
            map_split_sequence();
        else if (strcmp(*step, "writable") == 0)
            (void)mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                       -1, 0);
        else if (strcmp(*step, "wait") == 0)
            wait_for_test();
        else if (strcmp(*step, "decode") == 0)
            decode_lines();
        else
            return 2;
    }
    return 0;
}

/* The probe has no monitor, and so no WRPKRU of its own to list. */
__asm__(".pushsection " ROB_GATE_SECTION ", \"a\"\n.long 0\n.popsection");
