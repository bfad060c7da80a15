/* Shows by trying that the back end works on this kernel and processor. */
#ifndef SDROB_START_PROOF_H
#define SDROB_START_PROOF_H

/* A domain's write to root's memory must be stopped, both before and after a signal. The calling
 * thread has no domains, and is left as it was. */
int rob_prove_isolation(void);

#endif
