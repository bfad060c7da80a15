/* What a thread needs before it enters a domain. All of it is done when the thread makes its first
 * execution domain, so that it may restrict its system calls afterwards. */
#ifndef SDROB_THREAD_H
#define SDROB_THREAD_H

int rob_threads_start(void);

/* For an execution domain with these options. */
int rob_thread_prepare(int options);
/* Ends the thread's domains, and undoes the above. */
void rob_thread_finish(void);

#endif
