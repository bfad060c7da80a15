/* The writing functions of <string.h>, on top of the checked memmove and memset. `room` is the
 * destination's size according to _FORTIFY_SOURCE. */
#include "checked.h"

#include <string.h>

#define ANY_ROOM SIZE_MAX

/* Returns the end of the copy. */
static char *copy(void *to, const void *from, size_t size, size_t room) {
    require_room(to, size, room);
    return (char *)memmove(to, from, size) + size;
}

static void *fill(void *to, int byte, size_t size, size_t room) {
    require_room(to, size, room);
    return memset(to, byte, size);
}

static char *copy_padded(char *to, const char *from, size_t size, size_t room) {
    size_t length = strnlen(from, size);
    require_room(to, size, room);
    memmove(to, from, length);
    return memset(to + length, 0, size - length);
}

static char *append(char *to, const char *from, size_t limit, size_t room) {
    size_t used = strlen(to), length = strnlen(from, limit);
    require_room(to, used + length + 1, room);
    memmove(to + used, from, length);
    to[used + length] = '\0';
    return to;
}

/* Ends the token that starts at `token`; returns what follows it, or NULL if nothing does. */
static char *cut(char *token, const char *delimiters) {
    char *end = token + strcspn(token, delimiters);
    if (*end == '\0')
        return NULL;
    *end = '\0';
    return end + 1;
}

EXPORT void *sdrob_libc_mempcpy(void *to, const void *from, size_t size) {
    return copy(to, from, size, ANY_ROOM);
}

EXPORT void *sdrob_libc_memccpy(void *to, const void *from, int last, size_t size) {
    const char *found = memchr(from, last, size);
    char *end = copy(to, from, found ? (size_t)(found - (char *)from) + 1 : size, ANY_ROOM);
    return found ? end : NULL;
}

EXPORT void sdrob_libc_bcopy(const void *from, void *to, size_t size) {
    copy(to, from, size, ANY_ROOM);
}

EXPORT void sdrob_libc_bzero(void *to, size_t size) {
    fill(to, 0, size, ANY_ROOM);
}

EXPORT void sdrob_libc_explicit_bzero(void *to, size_t size) {
    fill(to, 0, size, ANY_ROOM);
}

EXPORT char *sdrob_libc_strcpy(char *to, const char *from) {
    copy(to, from, strlen(from) + 1, ANY_ROOM);
    return to;
}

EXPORT char *sdrob_libc_stpcpy(char *to, const char *from) {
    return copy(to, from, strlen(from) + 1, ANY_ROOM) - 1;
}

EXPORT char *sdrob_libc_strncpy(char *to, const char *from, size_t size) {
    copy_padded(to, from, size, ANY_ROOM);
    return to;
}

EXPORT char *sdrob_libc_stpncpy(char *to, const char *from, size_t size) {
    return copy_padded(to, from, size, ANY_ROOM);
}

EXPORT char *sdrob_libc_strcat(char *to, const char *from) {
    return append(to, from, strlen(from), ANY_ROOM);
}

EXPORT char *sdrob_libc_strncat(char *to, const char *from, size_t limit) {
    return append(to, from, limit, ANY_ROOM);
}

EXPORT char *sdrob_libc_strtok_r(char *text, const char *delimiters, char **rest) {
    char *token = text ? text : *rest;
    token += strspn(token, delimiters);
    char *next = cut(token, delimiters);
    *rest = next ? next : token + strlen(token);
    return *token ? token : NULL;
}

EXPORT char *sdrob_libc_strsep(char **rest, const char *delimiters) {
    char *token = *rest;
    if (token)
        *rest = cut(token, delimiters);
    return token;
}

EXPORT void *sdrob_libc___memcpy_chk(void *to, const void *from, size_t size, size_t room) {
    return copy(to, from, size, room) - size;
}

EXPORT void *sdrob_libc___memmove_chk(void *to, const void *from, size_t size, size_t room) {
    return copy(to, from, size, room) - size;
}

EXPORT void *sdrob_libc___mempcpy_chk(void *to, const void *from, size_t size, size_t room) {
    return copy(to, from, size, room);
}

EXPORT void *sdrob_libc___memset_chk(void *to, int byte, size_t size, size_t room) {
    return fill(to, byte, size, room);
}

EXPORT void sdrob_libc___explicit_bzero_chk(void *to, size_t size, size_t room) {
    fill(to, 0, size, room);
}

EXPORT char *sdrob_libc___strcpy_chk(char *to, const char *from, size_t room) {
    copy(to, from, strlen(from) + 1, room);
    return to;
}

EXPORT char *sdrob_libc___stpcpy_chk(char *to, const char *from, size_t room) {
    return copy(to, from, strlen(from) + 1, room) - 1;
}

EXPORT char *sdrob_libc___strncpy_chk(char *to, const char *from, size_t size, size_t room) {
    copy_padded(to, from, size, room);
    return to;
}

EXPORT char *sdrob_libc___stpncpy_chk(char *to, const char *from, size_t size, size_t room) {
    return copy_padded(to, from, size, room);
}

EXPORT char *sdrob_libc___strcat_chk(char *to, const char *from, size_t room) {
    return append(to, from, strlen(from), room);
}

EXPORT char *sdrob_libc___strncat_chk(char *to, const char *from, size_t limit, size_t room) {
    return append(to, from, limit, room);
}

#if __GLIBC_PREREQ(2, 38)
EXPORT size_t sdrob_libc___strlcpy_chk(char *to, const char *from, size_t size, size_t room) {
    require_room(to, size, room);
    size_t length = strlen(from);
    if (size > 0)
        *copy(to, from, length < size ? length : size - 1, ANY_ROOM) = '\0';
    return length;
}

EXPORT size_t sdrob_libc___strlcat_chk(char *to, const char *from, size_t size, size_t room) {
    require_room(to, size, room);
    size_t used = strnlen(to, size);
    return used + sdrob_libc___strlcpy_chk(to + used, from, size - used, ANY_ROOM);
}

EXPORT size_t sdrob_libc_strlcpy(char *to, const char *from, size_t size) {
    return sdrob_libc___strlcpy_chk(to, from, size, ANY_ROOM);
}

EXPORT size_t sdrob_libc_strlcat(char *to, const char *from, size_t size) {
    return sdrob_libc___strlcat_chk(to, from, size, ANY_ROOM);
}
#endif
