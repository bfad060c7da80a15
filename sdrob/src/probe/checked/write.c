#include "probe/probe.h"

long rob_probe(void *argument) {
    struct probe *probe = argument;
    if (probe->thread != 0)
        sdrob_probe_signal(probe);
    probe->written = true;
    return 0;
}
