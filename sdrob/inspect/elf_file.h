/* Reads an x86-64 ELF program or shared library that may be damaged or hostile. */
#ifndef SDROB_ELF_FILE_H
#define SDROB_ELF_FILE_H

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes of the file, and their address once it is loaded. */
struct elf_range {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
};

struct elf_file {
    int descriptor;
    Elf *elf;
    const char *bytes;
    size_t size;
    struct elf_range *code; /* executable memory: whole pages, neighbouring segments joined */
    size_t code_count;
};

/* Returns NULL, or why the file cannot be read. Call elf_close in either case. */
const char *elf_open(struct elf_file *file, const char *path);
void elf_close(struct elf_file *file);

/* The section's contents, or an empty range. */
struct elf_range elf_section(const struct elf_file *file, const char *name);

/* The symbol that covers the address, with the offset into it, or NULL. */
const char *elf_symbol(const struct elf_file *file, uint64_t address, uint64_t *offset);

#endif
