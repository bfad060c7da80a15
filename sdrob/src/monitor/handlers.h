/* The program's own signal handlers.
 *
 * A handler must run as root, on the signal stack, whatever it interrupts. So the kernel knows only
 * rob_signal_entry, and this module takes the place of sigaction and signal to keep it so. The
 * monitor's own signals are never blocked by their handler, so a rollback simply does not return
 * from it. */
#ifndef SDROB_HANDLERS_H
#define SDROB_HANDLERS_H

#include <signal.h>
#include <stdbool.h>

bool rob_is_fault(int number);

/* Takes over the handlers that the process has now. It may be called again. */
void rob_handlers_start(void);
void rob_handlers_prepare_thread(void);

/* In a handler that started with all signals blocked: sets the mask that it would have had. */
void rob_unblock_others(int number, const ucontext_t *frame);
/* Does what the program asked for this signal. */
void rob_pass_to_program(int number, siginfo_t *info, ucontext_t *frame);

#endif
