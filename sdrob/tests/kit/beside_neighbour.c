/* Runs domains after neighbour.c has installed its handlers. Also built as a plug-in. */
#include <sdrob.h>
#include <stdio.h>
#include <sys/time.h>

extern volatile int neighbour_ticks;
void neighbour_install(void);

static long wait_for_ticks(void *unused) {
    (void)unused;
    while (neighbour_ticks < 5) {
    }
    return 0;
}

static long read_byte(void *address) {
    return *(volatile char *)address;
}

int main(void) {
    sdrob_start();
    neighbour_install();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    int correct = sdrob_call(1, wait_for_ticks, NULL, 0, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("correct code: %d, a null read: %d\n", correct, sdrob_call(1, read_byte, NULL, 0, NULL));
    return 0;
}
