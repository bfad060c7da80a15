#include "root/recovery/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <lua.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "memcached.h"

#include "root/base/launch.h"
#include "root/base/options.h"
#include "root/recovery/digest.h"

#define NAME_SIZE 32
#define MAX_LUA_FILES 64

static _Atomic bool using_copies;

/* The workers run Lua too. */
static pthread_mutex_t lua_files_lock = PTHREAD_MUTEX_INITIALIZER;
static char *lua_files[MAX_LUA_FILES];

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

/* The linker leads all of Lua's loading here: the proxy's own, dofile, loadfile and require.
 * The fuzzers run no Lua, and are linked without that. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__attribute__((weak)) int __real_luaL_loadfilex(lua_State *lua, const char *path, const char *mode);

int __wrap_luaL_loadfilex(lua_State *lua, const char *path, const char *mode) {
    pthread_mutex_lock(&lua_files_lock);
    size_t i = 0;
    while (path != NULL && i < MAX_LUA_FILES && lua_files[i] && strcmp(lua_files[i], path) != 0)
        i++;
    if (path != NULL && i < MAX_LUA_FILES && lua_files[i] == NULL)
        lua_files[i] = strdup(path);
    pthread_mutex_unlock(&lua_files_lock);
    return __real_luaL_loadfilex(lua, recovery_file(path), mode);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void recovery_keep_lua_files(void) {
    pthread_mutex_lock(&lua_files_lock);
    for (size_t i = 0; i < MAX_LUA_FILES; i++)
        recovery_keep_file(lua_files[i]);
    pthread_mutex_unlock(&lua_files_lock);
}

static int open_restart_file(void) {
    return open(settings.memory_file, O_RDWR | O_CREAT, S_IRWXU);
}

int recovery_open_restart_file(void) {
    return launch_open_once("RESTART_FILE", open_restart_file);
}
