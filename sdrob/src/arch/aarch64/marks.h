/* Marks are two no-ops: a landing pad or `nop`, then a `movk` of a tag into xzr. A checked function
 * whose address can be taken starts with the first; the second follows each call of sdrob_enter;
 * the third stands where a computed goto or a longjmp may land. Checked objects embed them, and
 * toolchain/checks/aarch64/abi.py repeats them. Usable from C and from assembly. */
#ifndef SDROB_MARKS_H
#define SDROB_MARKS_H

#define SDROB_FUNCTION_MARK 0xf2f6be3fd503245f
#define SDROB_FUNCTION_MARK_OFFSET 0
#define SDROB_ENTER_MARK 0xf2f6bc5fd503201f
#define SDROB_LABEL_MARK 0xf2f6ba7fd503249f

#endif
