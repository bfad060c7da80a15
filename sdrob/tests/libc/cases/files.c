#include "../cases.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

SAME(a_file_by_its_descriptor) {
    char text[8] = "";
    char path[64];
    struct stat status = {0};
    snprintf(path, sizeof path, P_tmpdir "/libc-case-%d", getpid());
    int file = open(path, O_CREAT | O_EXCL | O_RDWR, 0600);
    SAY_RESULT(unlink(path));
    SAY_RESULT(write(file, "abcdef", 6));
    SAY_RESULT(pwrite(file, "X", 1, 2));
    SAY_RESULT(ftruncate(file, 5));
    SAY_RESULT(pread(file, text, OPAQUE(7), 1));
    SAY_RESULT(lseek(file, 0, SEEK_CUR));
    SAY_RESULT(fcntl(file, F_GETLK, &(struct flock){.l_type = F_WRLCK}));
    SAY_RESULT(fcntl(file, F_SETFD, FD_CLOEXEC));
    SAY_RESULT(fstat(file, &status));
    SAY("%s %ld %o", text, (long)status.st_size, status.st_mode);
    SAY_RESULT(close(file));
    SAY_RESULT(close(file));
}

SAME(paths) {
    struct stat status;
    char *folder = getcwd(NULL, 0);
    SAY("%s", folder);
    SAY_RESULT(getcwd(folder, OPAQUE(1)));
    SAY_RESULT(open("/no/such/file", OPAQUE(O_RDONLY)));
    SAY_RESULT(stat("/no/such/file", &status));
    SAY_RESULT(sysconf(_SC_PAGESIZE));
    free(folder);
}

SAME(parts_of_a_path) {
    static const char *const paths[] = {"", "/", "a", "a/", "/a", "a/b", "/a//b//", "a/b/c.d"};
    char copy[16];
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        SAY("%s", basename(strcpy(copy, paths[i])));
        SAY("%s", dirname(strcpy(copy, paths[i])));
    }
}
