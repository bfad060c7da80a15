/* The code and the records behind features/pku/divert.h. Usable from C and from assembly. */
#ifndef SDROB_DIVERSIONS_H
#define SDROB_DIVERSIONS_H

#define DIVERSIONS 1024
#define DIVERSION_CODE_SIZE 16

/* struct diversion */
#define DIVERSION_FUNCTION 0
#define DIVERSION_WRAPPER 8
#define DIVERSION_TAKES_BLOCK 16
#define DIVERSION_SIZE 24

#ifndef __ASSEMBLER__
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>

struct diversion {
    void *function;
    void *wrapper;
    /* Its first argument is from malloc. If that is in a domain's heap, or in one that was merged
     * into root, only the wrapper knows what to do with it. */
    bool takes_block;
};
static_assert(offsetof(struct diversion, wrapper) == DIVERSION_WRAPPER, "above");
static_assert(offsetof(struct diversion, takes_block) == DIVERSION_TAKES_BLOCK, "above");
static_assert(sizeof(struct diversion) == DIVERSION_SIZE, "above");

/* Piece i of the code acts on record i. */
extern const char rob_diversion_code[];
extern struct diversion rob_diversions[DIVERSIONS];
#endif

#endif
