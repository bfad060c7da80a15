#include "../cases.h"

#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

SAME(standard_error) {
    SAY_RESULT(fprintf(stderr, "%s %d\n", "warning", OPAQUE(7)));
    SAY_RESULT(fprintf(stderr, "%9000d\n", OPAQUE(1)));
    SAY_RESULT(fputs(OPAQUE(&"text"[0]), stderr) >= 0);
    SAY_RESULT(fputc(OPAQUE(0xe9), stderr));
    SAY_RESULT(putc('\n', stderr));
    SAY_RESULT(fwrite("abcdef", 2, OPAQUE(3), stderr));
    SAY_RESULT(fflush(stderr) + ferror(stderr));
    errno = ENOENT;
    perror("opening");
}

SAME(standard_output_stays_in_order_with_its_buffer) {
    SAY_RESULT(printf("%d\n", OPAQUE(1)));
    SAY_RESULT(fputs("first\n", stderr) >= 0);
    SAY_RESULT(puts(OPAQUE(&"two"[0])));
    SAY_RESULT(putchar('3'));
    SAY_RESULT(fflush(stdout));
    SAY_RESULT(dprintf(fileno(stderr), "%s\n", OPAQUE(&"last"[0])));
}

SAME(asprintf_uses_the_heap) {
    char *text;
    SAY_RESULT(asprintf(&text, "%s-%5000d", "x", OPAQUE(5)));
    SAY("%.4s %zu", text, strlen(text));
    free(text);
}

SAME(wide_formats) {
    wchar_t text[32];
    SAY_RESULT(swprintf(text, 32, L"%d %s %ls %.2f", OPAQUE(1), "two", L"three", 4.0));
    SAY("%ls", text);
    SAY_RESULT(swprintf(text, 32, L"%-4.2s|%*lc|%c%%|%+06ld|%.1Lf|%hhx", "abc", 3, L'\x20ac', 'x',
                        OPAQUE(-12L), 2.5L, 0x1ff));
    for (const wchar_t *at = text; *at; at++)
        SAY("%x", (unsigned)*at);
    SAY("%d", swprintf(text, 4, L"%d", OPAQUE(12345)));
}

STRAYS(asprintf, asprintf(victim, "%d", 1));
STRAYS(swprintf, swprintf(victim, 8, L"%d", 1));
STRAYS(fprintf_count, fprintf(stderr, "a%n", (int *)victim));
STRAYS(swprintf_count, swprintf((wchar_t[8]){0}, 8, L"a%n", (int *)victim));
ROLLS_BACK(wild_text_for_stderr, "segv", NULL, fwrite(OPAQUE((char *)8), 1, 9, stderr));
