/* The marks in checked code: part of the contract in base/abi.h. */
#ifndef SDROB_MARKS_H
#define SDROB_MARKS_H

/* Marks are eight-byte no-ops. A checked function whose address can be taken starts with endbr64
 * and the first; the second follows each call of sdrob_enter; the third stands where a computed
 * goto or a longjmp may land. */
#define SDROB_FUNCTION_MARK 0x5d20b5f100841f0f
#define SDROB_FUNCTION_MARK_OFFSET 4
#define SDROB_ENTER_MARK 0x5d20b5e200841f0f
#define SDROB_LABEL_MARK 0x5d20b5d300841f0f

#endif
