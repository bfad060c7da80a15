#include "root/recovery/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "root/base/fail.h"
#include "root/recovery/digest.h"
#include "root/base/launch.h"

#define GUARD_SIZE ((size_t)64 * 1024)

static int memory = -1;
static struct slot {
    uint64_t check;
    char data[(size_t)64 * 1024 - sizeof(uint64_t)];
} *slots;

void *handover_map(int fd, off_t offset, size_t size) {
    char *guarded =
        mmap(NULL, size + 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guarded == MAP_FAILED || mmap(guarded + GUARD_SIZE, size, PROT_READ | PROT_WRITE,
                                      MAP_SHARED | MAP_FIXED, fd, offset) == MAP_FAILED)
        fail_to_start("cannot map the memory that outlasts a recovery: %s", strerror(errno));
    return guarded + GUARD_SIZE;
}

bool handover_open(void) {
    memory = launch_inherited("HANDOVER");
    if (memory < 0) {
        memory = memfd_create("sdrob-handover", 0);
        if (memory < 0)
            return false;
        launch_bequeath("HANDOVER", memory);
    }
    if (lseek(memory, 0, SEEK_END) < HANDOVER_INPUT && ftruncate(memory, HANDOVER_INPUT) != 0)
        return false;
    slots = handover_map(memory, HANDOVER_NOTES, NOTE_COUNT * sizeof(*slots));
    return true;
}

int handover_fd(void) {
    return memory;
}

void handover_write_note(enum note note, const void *data, size_t size) {
    if (slots == NULL || size > sizeof(slots->data))
        return;
    memcpy(slots[note].data, data, size);
    slots[note].check = digest(slots[note].data, size, note);
}

bool handover_read_note(enum note note, void *data, size_t size) {
    struct slot *slot = &slots[note];
    if (size > sizeof(slot->data) || slot->check != digest(slot->data, size, note))
        return false;
    memcpy(data, slot->data, size);
    return true;
}

void handover_clear_notes(void) {
    fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, HANDOVER_NOTES, HANDOVER_STATE);
}
