#include "root/base/executable.h"

#include <link.h>
#include <stdio.h>
#include <sys/param.h>

#include "root/base/range.h"

static uintptr_t image_start;
static size_t image_size;
static uintptr_t constants_start;
static size_t constants_size;
static char build_id[2 * 32 + 1];

static void read_notes(uintptr_t at, uintptr_t end, size_t alignment) {
    while (at < end) {
        const ElfW(Nhdr) *note = (const void *)at;
        const uint8_t *content =
            (const void *)roundup(at + sizeof(*note) + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz < sizeof(build_id) / 2) {
            for (size_t i = 0; i < note->n_descsz; i++)
                snprintf(build_id + 2 * i, 3, "%02x", content[i]);
        }
        at = roundup((uintptr_t)content + note->n_descsz, alignment);
    }
}

/* The first object is the executable. */
static int read_segments(struct dl_phdr_info *object, size_t size, void *literal) {
    (void)size;
    image_start = object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = image_start + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            read_notes(start, start + segment->p_memsz, segment->p_align);
        if (segment->p_type != PT_LOAD)
            continue;
        image_size = segment->p_vaddr + segment->p_memsz;
        if ((uintptr_t)literal - start < segment->p_memsz) {
            constants_start = start;
            constants_size = segment->p_memsz;
        }
    }
    return 1;
}

void executable_locate(void) {
    dl_iterate_phdr(read_segments, "any literal");
}

/* The first zero may be padding between constants, which AddressSanitizer would not let us read. */
static __attribute__((no_sanitize_address)) bool has_zero(const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\0')
            return true;
    }
    return false;
}

bool is_constant(const void *address, size_t size) {
    return within(address, size, (const void *)constants_start, constants_size) &&
           !has_zero(address, size);
}

uintptr_t executable_offset(const void *address) {
    uintptr_t offset = (uintptr_t)address - image_start;
    return offset < image_size ? offset : 0;
}

const char *executable_build_id(void) {
    return build_id;
}
