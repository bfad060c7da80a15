/* The names of files. */
#include "checked.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

EXPORT char *sdrob_libc_getcwd(char *to, size_t size) {
    if (!in_domain())
        return getcwd(to, size);
    size = to || size ? size : PATH_MAX;
    char *path = to ? to : malloc(size);
    long result = !path ? -ENOMEM : size ? sdrob_getcwd(path, size) : -EINVAL;
    if (result > 0 && *path == '/')
        return path;
    if (!to)
        free(path);
    errno = result < 0 ? (int)-result : ENOENT;
    return NULL;
}

static size_t without_slashes(const char *path, size_t length) {
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

/* The basename of <libgen.h>. */
EXPORT char *sdrob_libc___xpg_basename(char *path) {
    if (!path || !*path)
        return ".";
    size_t length = without_slashes(path, strlen(path));
    if (path[length])
        path[length] = '\0';
    return length == 1 ? path : basename(path);
}

EXPORT char *sdrob_libc_dirname(char *path) {
    const char *slash = path ? memrchr(path, '/', without_slashes(path, strlen(path))) : NULL;
    if (!slash)
        return ".";
    path[without_slashes(path, (size_t)(slash - path) + 1)] = '\0';
    return path;
}
