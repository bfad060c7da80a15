/* Functions whose symbol depends on the C dialect or on _FORTIFY_SOURCE. */
#include "../cases.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

int __sprintf_chk(char *, int, size_t, const char *, ...);
int __vsprintf_chk(char *, int, size_t, const char *, va_list);
int __snprintf_chk(char *, size_t, int, size_t, const char *, ...);
long c99_strtol(const char *, char **, int) __asm__("strtol");
unsigned long long c99_strtoull(const char *, char **, int) __asm__("strtoull");

static int print_list(char *to, size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = __vsprintf_chk(to, 1, room, format, arguments);
    va_end(arguments);
    return length;
}

SAME(sprintf_keeps_its_last_character) {
    static const size_t rooms[] = {9, 32, SIZE_MAX / 2, SIZE_MAX};
    char text[32];
    SAY("%d %s", sprintf(OPAQUE(&text[0]), "id=%d", OPAQUE(12345)), text);
    for (size_t i = 0; i < sizeof rooms / sizeof *rooms; i++) {
        SAY("%d %s", __sprintf_chk(text, 1, rooms[i], "id=%d", OPAQUE(12345)), text);
        SAY("%d %s", __sprintf_chk(text, 0, rooms[i], "id=%d", OPAQUE(23456)), text);
        SAY("%d %s", print_list(text, rooms[i], "id=%d", 34567), text);
        SAY("%d %s", __snprintf_chk(text, 9, 1, rooms[i], "id=%d", OPAQUE(456789)), text);
    }
}

SAME(each_dialect_keeps_its_reading_of_binary) {
    const char *text = OPAQUE(&"0b101"[0]);
    for (int base = 0; base <= 2; base += 2) {
        SAY("%ld %llu", c99_strtol(text, NULL, base), c99_strtoull(text, NULL, base));
        SAY("%ld %lld %jd", strtol(text, NULL, base), strtoll(text, NULL, base),
            strtoimax(text, NULL, base));
        SAY("%lu %llu %ju", strtoul(text, NULL, base), strtoull(text, NULL, base),
            strtoumax(text, NULL, base));
    }
}

ROLLS_BACK(fortified_sprintf_overflows, "store", NULL, char text[32];
           __sprintf_chk(text, 1, OPAQUE(8), "id=%d", OPAQUE(12345)));
STRAYS(__sprintf_chk, __sprintf_chk(victim, 1, OPAQUE(SIZE_MAX), "id=%d", OPAQUE(12345)));
