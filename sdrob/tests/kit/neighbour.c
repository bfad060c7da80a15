/* Another library, such as libevent or a crash reporter, that installs signal handlers. */
#include <signal.h>
#include <unistd.h>

volatile int neighbour_ticks;

static void tick(int number) {
    (void)number;
    neighbour_ticks++;
}

static void report_crash(int number) {
    _exit(number);
}

void neighbour_install(void);
void neighbour_install(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    (void)signal(SIGSEGV, report_crash);
}
