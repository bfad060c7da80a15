#include "features/thread_locals.h"

#include <stdlib.h>
#include <string.h>

#include "features/heap.h"
#include "features/placing.h"
#include "monitor/rollback.h"

/* The module is held for good, or its number might pass to another. */
void rob_thread_locals_add(struct context *caller, size_t number, const void *address) {
    struct context_extras *extras = context_extras(caller);
    struct module module;
    if (!(number != 0 ? rob_module_with_tls(number, &module)
                      : rob_module_with_tls_at(address, &module)))
        rob_roll_back_caller(SDROB_CAUSE_SEGV, "no such thread-local");
    for (size_t i = 0; i < extras->tls_count; i++)
        if (extras->tls[i].number == module.info.dlpi_tls_modid) {
            extras->tls[i].roots = module.info.dlpi_tls_data;
            return;
        }
    ElfW(Phdr) image = rob_module_segment(&module, PT_TLS);
    size_t offset = image.p_align > 1 ? image.p_vaddr % image.p_align : 0;
    char *block = rob_heap_alloc(caller, SDROB_SELF, offset + image.p_memsz, image.p_align, true);
    struct tls_copy *list = reallocarray(extras->tls, extras->tls_count + 1, sizeof *list);
    if (list != NULL)
        extras->tls = list;
    if (block == NULL || list == NULL)
        rob_roll_back_caller(SDROB_CAUSE_ASSERT, "no room for thread-locals");
    rob_module_hold(&module);
    list[extras->tls_count++] = (struct tls_copy){
        .number = module.info.dlpi_tls_modid,
        .roots = module.info.dlpi_tls_data,
        .own = memcpy(block + offset, rob_module_address(&module, image.p_vaddr), image.p_filesz),
        .block = block,
        .size = image.p_memsz,
        .is_placed = rob_has_library(caller->domain, &module),
    };
}

void rob_thread_locals_free(struct context *context) {
    struct context_extras *extras = context_extras(context);
    while (extras->tls_count > 0)
        rob_heap_free(context->domain->parent, context->domain->udi,
                      extras->tls[--extras->tls_count].block);
}
