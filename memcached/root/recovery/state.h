/* What the items mean nothing without. It is stored before the reply that depends on it, twice and
 * with checksums: in the hand-over memory, or with sdrob_recover=file beside the restart file. */
#ifndef STATE_H
#define STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STATE_CAUSES 16
#define STATE_HISTORY 64

struct state {
    uint64_t format;
    uint64_t secret;   /* keys the seals, so a new one disowns every item */
    uint64_t geometry; /* a digest of all that decides where an item can lie */
    uint64_t arena_base;
    uint64_t memory_limit;
    uint64_t cas_ceiling;
    uint64_t flush; /* a generation in the high half, and upstream's oldest_live in the low */
    int64_t clock_origin;
    int64_t process_started;
    uint64_t hash_power;
    uint64_t whole; /* no image is in the middle of taking the items back */

    /* For sdrob_recover=file. */
    uint64_t machine; /* a digest of the boot and the restart file's inode */
    uint64_t stopped_at_cas;

    struct counts {
        uint64_t by_cause[STATE_CAUSES];
        uint64_t kept, dropped, on_extstore, emptied, refused_upgrades, last_pause_us;
    } counts;

    struct past {
        uint64_t parts_off;
        struct incident {
            uint64_t time_ns;
            uint32_t suspects;
            uint32_t unexplained;
        } latest[STATE_HISTORY]; /* newest first */
    } past;
};

/* Maps the state in `fd` from `offset`, and reads it. False if neither copy is whole, or the format
 * is not ours; the state is then all zeros. */
bool state_open(int fd, int64_t offset);
size_t state_size(void);

/* Between the two, the caller has the state to itself. */
struct state *state_edit(void);
void state_commit(void);

/* Also gives the parts that are off. */
unsigned state_counts(struct counts *counts);

/* Under which key an item is sealed that is linked at this time, and which key is alive then. */
uint64_t state_seal_key(uint32_t linked);
uint64_t state_live_key(uint32_t now);

/* The server is serving now; and for how long it has not said so, or UINT64_MAX if unknown. */
void state_heartbeat(uint64_t now_ns);
uint64_t state_outage_ns(void);

/* The arena's table of pages. */
uint16_t *state_page_table(size_t *capacity);

#endif
