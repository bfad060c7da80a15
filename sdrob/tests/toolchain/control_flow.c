/* Each way in which a corrupted domain could leave checked code, or move its stack. */
#include "cases.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

/* How to read the stack pointer, and the words of a jump buffer that hold it and the target. */
#ifdef __x86_64__
#define READ_SP "mov %%rsp, %0"
#define SAVED_SP 6
#define SAVED_PC 7
#else
#define READ_SP "mov %0, sp"
#define SAVED_SP 12
#define SAVED_PC 11
#endif

/* A frame holds the caller's frame pointer, then the return address. */
#define OWN_FRAME ((void *volatile *)__builtin_frame_address(0))

NOINLINE static long nothing(void) {
    return OPAQUE(0);
}

static long return_address(void *victim) {
    OPAQUE(OWN_FRAME)[1] = (void *)escape;
    return !victim;
}

static long return_address_at_fixed_offset(void *victim) {
    OWN_FRAME[1] = (void *)escape;
    return !victim;
}

static long return_address_before_tail_call(void *victim) {
    (void)victim;
    OPAQUE(OWN_FRAME)[1] = (void *)escape;
    return nothing();
}

static long return_address_by_memcpy(void *victim) {
    void (*target)(void) = escape;
    memcpy((void *)(OPAQUE(OWN_FRAME) + 1), (void *)&target, OPAQUE(sizeof target));
    return !victim;
}

/* memcpy has no shadow copy, so it must refuse to overwrite its own return address. */
static long return_address_of_memcpy(void *victim) {
    void (*target)(void) = escape;
    char *top;
    __asm__ volatile(READ_SP : "=r"(top));
    memcpy(top - sizeof target, (void *)&target, OPAQUE(sizeof target));
    return !victim;
}

static long function_pointer(void *victim) {
    OPAQUE(escape)();
    return !victim;
}

static long function_pointer_in_tail_call(void *victim) {
    return OPAQUE((long (*)(void *))(void *)escape)(victim);
}

static long middle_of_function(void *victim) {
    return OPAQUE((long (*)(void *))((uintptr_t)return_address + 12))(victim);
}

static long computed_goto(void *victim) {
    void *const labels[] = {&&first, &&second, (void *)escape};
    goto *labels[OPAQUE(2)];
first:
    return !victim;
second:
    return 2;
}

static long direct_call(void *victim) {
    escape();
    return !victim;
}

static long unlisted_libc_function(void *victim) {
    return !ctermid(victim);
}

static long damaged_jump_buffer(void *victim, size_t word) {
    jmp_buf buffer;
    if (setjmp(buffer) == 0) {
        ((void **)buffer)[word] = victim;
        longjmp(buffer, 1);
    }
    return 0;
}

static long jump_buffer_stack(void *victim) {
    return damaged_jump_buffer(victim, SAVED_SP);
}

static long jump_buffer_target(void *victim) {
    (void)victim;
    return damaged_jump_buffer((void *)escape, SAVED_PC);
}

NOINLINE static void replace_frame_pointer(char *victim) {
    OPAQUE(OWN_FRAME)[0] = victim + VICTIM_SIZE / 2;
}

#ifdef __x86_64__
#include "x86_64/pointers.h"
#else
#include "aarch64/pointers.h"
#endif

#define CASE(name) {#name, name, SDROB_CAUSE_CONTROL_FLOW}
const struct violation control_flow_violations[] = {
    CASE(return_address),
    CASE(return_address_at_fixed_offset),
    CASE(return_address_before_tail_call),
    CASE(return_address_by_memcpy),
    {"return_address_of_memcpy", return_address_of_memcpy, SDROB_CAUSE_STORE},
    CASE(function_pointer),
    CASE(function_pointer_in_tail_call),
    CASE(middle_of_function),
    CASE(computed_goto),
    CASE(direct_call),
    CASE(unlisted_libc_function),
    CASE(jump_buffer_stack),
    CASE(jump_buffer_target),
    CASE(frame_pointer),
    CASE(stack_pointer),
    CASE(misaligned_stack_pointer),
    {0},
};
