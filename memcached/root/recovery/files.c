#include "root/recovery/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "memcached.h"

#include "root/base/launch.h"
#include "root/base/options.h"
#include "root/recovery/digest.h"

#define NAME_SIZE 32

static _Atomic bool using_copies;

void files_use_copies(bool use) {
    using_copies = use;
}

static int copy_of(const char *path, char name[NAME_SIZE]) {
    snprintf(name, NAME_SIZE, "FILE_%" PRIX64, digest(path, strlen(path), 0));
    return launch_inherited(name);
}

const char *recovery_file(const char *path) {
    static __thread char name[NAME_SIZE];
    int copy = using_copies && path != NULL ? copy_of(path, name) : -1;
    if (copy < 0)
        return path;
    snprintf(name, sizeof(name), "/proc/self/fd/%d", copy);
    return name;
}

void recovery_keep_file(const char *path) {
    char name[NAME_SIZE];
    if (path == NULL || options.recover == RECOVER_OFF || settings.drop_privileges)
        return;
    int old = copy_of(path, name);
    int file = using_copies && old >= 0 ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    int copy = memfd_create("sdrob-file", 0);
    bool copied = copy >= 0 && sendfile(copy, file, NULL, INT_MAX) >= 0;
    close(file);
    if (copied && old < 0) {
        launch_bequeath(name, copy);
        return;
    }
    if (copied)
        dup2(copy, old);
    if (copy >= 0)
        close(copy);
}
