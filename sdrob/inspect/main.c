/* sdrob-inspect: lists the byte sequences in ELF files with which code could change its rights. */
#include "elf_file.h"
#include "scan_match.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

enum status {
    CLEAN,
    FINDINGS,
    FAILED
};

static const char usage[] =
    "usage: sdrob-inspect [--quiet] FILE...\n"
    "Finds WRPKRU, XRSTOR and WRFSBASE at any offset of the executable pages of x86-64\n"
    "programs and shared libraries, and says whether a check makes each safe to jump to.\n"
    "\n"
    "  -q, --quiet  print only what is unsafe\n"
    "\n"
    "Exit status: 0 if nothing is unsafe, 1 if something is, 2 after an error.\n";

static void print_symbol(const struct elf_file *file, uint64_t address) {
    uint64_t offset = 0;
    const char *name = elf_symbol(file, address, &offset);
    if (name == NULL) {
        puts("no symbol");
        return;
    }
    for (; *name != '\0'; name++)
        putchar(isprint((unsigned char)*name) ? *name : '?');
    printf("+0x%" PRIx64 "\n", offset);
}

static enum status report(const struct elf_file *file, const char *path, bool quiet) {
    struct elf_range section = elf_section(file, ROB_GATE_SECTION);
    struct rob_gate_list gates = {section.bytes, section.size, section.address};
    size_t safe_count = 0;
    size_t unsafe_count = 0;
    for (const struct elf_range *code = file->code; code < file->code + file->code_count; code++) {
        struct rob_sequence sequence;
        for (const uint8_t *from = code->bytes;
             rob_find_sequence(from, code->bytes + code->size, &sequence); from = sequence.at + 1) {
            uint64_t address = code->address + (uint64_t)(sequence.at - code->bytes);
            bool safe = rob_sequence_is_safe(&sequence, address, &gates);
            safe_count += safe;
            unsafe_count += !safe;
            if (safe && quiet)
                continue;
            printf("%s: 0x%" PRIx64 ": %s %s in ", path, address, safe ? "safe" : "unsafe",
                   rob_sequence_name(sequence.kind));
            print_symbol(file, address);
        }
    }
    if (!quiet)
        printf("%s: %zu unsafe, %zu safe\n", path, unsafe_count, safe_count);
    return unsafe_count > 0 ? FINDINGS : CLEAN;
}

static enum status inspect(const char *path, bool quiet) {
    struct elf_file file;
    enum status status = FAILED;
    const char *problem = elf_open(&file, path);
    if (problem != NULL)
        fprintf(stderr, "sdrob-inspect: %s: %s\n", path, problem);
    else
        status = report(&file, path, quiet);
    elf_close(&file);
    return status;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"quiet", no_argument, NULL, 'q'}, {"help", no_argument, NULL, 'h'}, {0}};
    bool quiet = false;
    int option;
    while ((option = getopt_long(argc, argv, "qh", options, NULL)) == 'q')
        quiet = true;
    if (option != -1 || optind == argc) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? CLEAN : FAILED;
    }

    enum status worst = CLEAN;
    for (int i = optind; i < argc; i++) {
        enum status status = inspect(argv[i], quiet);
        worst = status > worst ? status : worst;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("sdrob-inspect: cannot write the report");
        return FAILED;
    }
    return worst;
}
