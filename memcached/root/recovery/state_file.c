#include "root/recovery/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "memcached.h"

#include "root/base/fail.h"
#include "root/base/launch.h"
#include "root/recovery/digest.h"
#include "root/recovery/state.h"

static const char *beside(const char *suffix) {
    static char path[PATH_MAX + sizeof(".sdrob")];
    snprintf(path, sizeof(path), "%s%s", settings.memory_file, suffix);
    return path;
}

int state_file_open(bool *existed) {
    const char *path = beside(".sdrob");
    int fd = launch_inherited("STATE");
    if (fd < 0 && (fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600)) < 0)
        fail_to_start("cannot open %s: %s", path, strerror(errno));
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fail_to_start("another server is using %s", settings.memory_file);
    *existed = lseek(fd, 0, SEEK_END) > 0;
    int error = posix_fallocate(fd, 0, (off_t)state_size());
    if (error != 0)
        fail_to_start("no room for %s: %s", path, strerror(error));
    launch_bequeath("STATE", fd);
    return fd;
}

bool state_file_has_clean_stop(void) {
    return access(beside(".meta"), F_OK) == 0;
}

uint64_t state_file_machine(void) {
    char boot[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, boot, sizeof(boot)) <= 0)
        fail_to_start("sdrob_recover=file cannot read the boot id: %s", strerror(errno));
    close(fd);
    struct stat file = {0};
    stat(settings.memory_file, &file);
    const uint64_t identity[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size};
    return digest(identity, sizeof(identity), digest(boot, sizeof(boot), 0));
}
