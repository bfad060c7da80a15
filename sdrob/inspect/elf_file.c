#include "elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE ((uint64_t)4096)
#define ADDRESS_LIMIT ((uint64_t)1 << 56)

static bool in_file(const struct elf_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

/* The loader maps whole pages, so the bytes around a segment are executable too. A later segment
 * replaces a page that it shares with an earlier one. */
static const char *add_code(struct elf_file *file, const GElf_Phdr *segment) {
    uint64_t slack = segment->p_vaddr % PAGE;
    uint64_t address = segment->p_vaddr - slack;
    uint64_t offset = segment->p_offset - slack;
    uint64_t size = (slack + segment->p_filesz + PAGE - 1) / PAGE * PAGE;

    struct elf_range *run = &file->code[file->code_count];
    if (file->code_count > 0 && address <= run[-1].address + run[-1].size)
        run--;
    else
        file->code[file->code_count++] = (struct elf_range){NULL, 0, address};

    size_t kept = address - run->address;
    uint8_t *bytes = realloc((void *)run->bytes, kept + size);
    if (bytes == NULL)
        return strerror(ENOMEM);
    memset(bytes + kept, 0, size);
    memcpy(bytes + kept, file->bytes + offset,
           size < file->size - offset ? size : file->size - offset);
    run->bytes = bytes;
    run->size = kept + size;
    return NULL;
}

static const char *load_code(struct elf_file *file, size_t count) {
    uint64_t loaded = 0;
    uint64_t total = 0;
    file->code = calloc(count, sizeof *file->code);
    if (file->code == NULL)
        return strerror(ENOMEM);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(file->elf, (int)i, &segment) == NULL)
            return elf_errmsg(-1);
        if (segment.p_type != PT_LOAD || segment.p_filesz == 0)
            continue;
        if (!in_file(file, segment.p_offset, segment.p_filesz))
            return "truncated: a segment ends past the end of the file";
        total += segment.p_filesz;
        if (segment.p_vaddr < loaded || segment.p_vaddr >= ADDRESS_LIMIT || total > file->size ||
            segment.p_vaddr % PAGE != segment.p_offset % PAGE)
            return "damaged: segments overlap, or are out of order or misaligned";
        loaded = segment.p_vaddr + segment.p_filesz;
        const char *problem = segment.p_flags & PF_X ? add_code(file, &segment) : NULL;
        if (problem != NULL)
            return problem;
    }
    return NULL;
}

/* libelf reads a file whose tables are cut off as if it had none, which would pass for clean. */
static const char *load(struct elf_file *file) {
    GElf_Ehdr header;
    if (file->size < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
        return "not an ELF file";
    if (gelf_getehdr(file->elf, &header) == NULL)
        return "truncated or damaged: the ELF header cannot be read";
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
        return "not an x86-64 ELF file";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return "not a program or a shared library (linking changes an object file's bytes)";
    if (header.e_phnum == 0 ||
        !in_file(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)) ||
        !in_file(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)))
        return "truncated: a table of headers ends past the end of the file";
    return load_code(file, header.e_phnum);
}

const char *elf_open(struct elf_file *file, const char *path) {
    *file = (struct elf_file){0};
    struct stat status;
    file->descriptor = open(path, O_RDONLY | O_NONBLOCK); /* a FIFO must not make us wait */
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "not a regular file";
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    if (file->elf == NULL)
        return "truncated or damaged: the ELF header cannot be read";
    file->bytes = elf_rawfile(file->elf, &file->size);
    return load(file);
}

void elf_close(struct elf_file *file) {
    for (size_t i = 0; i < file->code_count; i++)
        free((void *)file->code[i].bytes);
    free(file->code);
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

struct elf_range elf_section(const struct elf_file *file, const char *name) {
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        Elf_Data *data = found && strcmp(found, name) == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data != NULL && data->d_buf != NULL)
            return (struct elf_range){data->d_buf, data->d_size, header.sh_addr};
    }
    return (struct elf_range){0};
}

/* A label of hand-written assembly has no size, and is taken to reach to its section's end. */
static bool covers(const struct elf_file *file, const GElf_Sym *symbol, uint64_t address) {
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_value > address ||
        GELF_ST_TYPE(symbol->st_info) == STT_TLS)
        return false;
    if (symbol->st_size > 0)
        return address - symbol->st_value < symbol->st_size;
    GElf_Shdr section;
    return gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section) != NULL &&
           section.sh_type != SHT_NOBITS && address - section.sh_addr < section.sh_size;
}

const char *elf_symbol(const struct elf_file *file, uint64_t address, uint64_t *offset) {
    const char *best = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
        GElf_Shdr table;
        GElf_Sym symbol;
        if (gelf_getshdr(section, &table) == NULL ||
            (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(symbols, i, &symbol) != NULL; i++) {
            if (!covers(file, &symbol, address))
                continue;
            const char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name);
            if (name && *name != '\0' && (best == NULL || address - symbol.st_value < *offset)) {
                best = name;
                *offset = address - symbol.st_value;
            }
        }
    }
    return best;
}
