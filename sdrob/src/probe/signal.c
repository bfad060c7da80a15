#include <sys/syscall.h>

#include "probe/probe.h"
#include "raw_syscall.h"

void sdrob_probe_signal(const struct probe *probe) {
    cpu_syscall(SYS_tgkill, probe->process, probe->thread, PROBE_SIGNAL);
}
