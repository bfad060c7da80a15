/* Between the points in the domain (points.c) and root, which decides what happens there. */
#ifndef POINTS_H
#define POINTS_H

#include "faults.h"

/* One more gate: (call, frame, POINT_TOKEN). It returns the fault to make. */
#define GATE_POINT GATE_COUNT
/* Tells a real point from a gate number that was damaged into this one. */
#define POINT_TOKEN 0x706f696e74L

/* A gate's arguments and number; after the gate, its result comes first. */
#define CALL_WORDS 6

/* Root writes it, and the domain only reads it, as it must on `pku`. */
struct orders {
    unsigned points; /* AT_*, or 0 if this event is left alone */
    void (*make_fault)(enum fault fault, void *address);
    void *address;
};
extern __thread struct orders orders __attribute__((tls_model("initial-exec")));

#endif
