/* The relatives of snprintf that write to memory. `room` is the destination's size according to
 * _FORTIFY_SOURCE. */
#include "checked.h"

#include <stdarg.h>
#include <stdio.h>

int __vsnprintf_chk(char *, size_t, int, size_t, const char *, va_list);
int __vsprintf_chk(char *, int, size_t, const char *, va_list);

EXPORT int sdrob_libc___vsnprintf_chk(char *to, size_t size, int flag, size_t room,
                                      const char *format, va_list arguments) {
    if (!in_domain())
        return __vsnprintf_chk(to, size, flag, room, format, arguments);
    sdrob_require_room(to, size, room, FRAME);
    return vsnprintf(to, size, format, arguments);
}

/* From glibc 2.37, snprintf with a size of SIZE_MAX drops the last character, so root cannot use it
 * here. In a domain, its wrapper cuts such a size to the real length. */
EXPORT int sdrob_libc___vsprintf_chk(char *to, int flag, size_t room, const char *format,
                                     va_list arguments) {
    if (!in_domain())
        return __vsprintf_chk(to, flag, room, format, arguments);
    int length = vsnprintf(to, room, format, arguments);
    if (length >= 0)
        sdrob_require_room(to, (size_t)length + 1, room, FRAME);
    return length;
}

EXPORT int sdrob_libc_vsprintf(char *to, const char *format, va_list arguments) {
    if (!in_domain())
        return vsprintf(to, format, arguments);
    return vsnprintf(to, SIZE_MAX, format, arguments);
}

EXPORT int sdrob_libc_sprintf(char *to, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc_vsprintf(to, format, arguments));
}

EXPORT int sdrob_libc___sprintf_chk(char *to, int flag, size_t room, const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vsprintf_chk(to, flag, room, format, arguments));
}

EXPORT int sdrob_libc___snprintf_chk(char *to, size_t size, int flag, size_t room,
                                     const char *format, ...) {
    RETURN_WITH_LIST(format, sdrob_libc___vsnprintf_chk(to, size, flag, room, format, arguments));
}
