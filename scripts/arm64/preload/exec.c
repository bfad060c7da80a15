/* Preloaded into what run-target runs. The kernel would refuse to exec an ARM64 program, as
 * recovery and upgrade do, so this starts the emulator again. Safe in a signal handler. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EMULATOR "/usr/bin/qemu-aarch64"

/* It would be the next emulator's own. QEMU_SET_ENV stays, and sets it again for the program. */
static __attribute__((constructor)) void forget_preloads(void) {
    unsetenv("LD_PRELOAD");
}

static bool is_for_arm64(const char *path) {
    Elf64_Ehdr header;
    int file = access(path, X_OK) == 0 ? open(path, O_RDONLY) : -1;
    if (file < 0)
        return false;
    bool whole = read(file, &header, sizeof header) == sizeof header;
    close(file);
    return whole && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_AARCH64;
}

int execve(const char *path, char *const argv[], char *const envp[]) {
    if (!is_for_arm64(path))
        return (int)syscall(SYS_execve, path, argv, envp);
    /* The emulator opens its program by name, also later, when a link in /proc means another. */
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) > 0 && *target == '/' && is_for_arm64(target))
        path = target;
    size_t count = 0;
    while (argv[count] != NULL)
        count++;
    const char *words[count + 4];
    words[0] = EMULATOR;
    words[1] = "-0";
    words[2] = argv[0];
    words[3] = path;
    for (size_t i = 1; i <= count; i++)
        words[3 + i] = argv[i];
    return (int)syscall(SYS_execve, EMULATOR, words, envp);
}

int fexecve(int fd, char *const argv[], char *const envp[]) {
    char path[sizeof "/proc/self/fd/-2147483648"];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return execve(path, argv, envp);
}
