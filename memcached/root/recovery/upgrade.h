/* Upgrading in place, on SIGUSR2. */
#ifndef UPGRADE_H
#define UPGRADE_H

/* From the first call the signal is remembered, and from the last it is acted on. */
void upgrade_listen(void);
void upgrade_start(void);
void upgrade_allow(void);

/* In a probe: tells the running server whether this binary can take over, and exits. */
void upgrade_answer_probe(void) __attribute__((noreturn));

#endif
