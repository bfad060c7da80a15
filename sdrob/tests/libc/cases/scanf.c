#include "../cases.h"

#include <stdlib.h>
#include <wchar.h>

int gnu89_sscanf(const char *, const char *, ...) __asm__("sscanf");

/* Every conversion gets the same zeroed bytes, whatever its type. */
SAME(each_format_on_each_input) {
    static const char *const formats[] = {
        "%d%n",      "%i%n",     "%u%n",      "%x%n",     "%o%n",      "%hhd%hd",  "%ld %lld",
        "%zu%jd",    "%2d%3d",   "%*d%d",     "%f%n",     "%lf%n",     "%3lf%s",   "%Lg%n",
        "%s%s",      "%3s%n",    "%c%c",      " %c%n",    "%[0-9]%n",  "%[^ ,]%n", "%[]a-]%n",
        "%2[a-z]%s", "%d,%d",    "%d %%%d",   "abc%d",    "%2$d %1$d", "%p%n",     "%ls%lc",
        "%n",        "%*s %hhn", "%l[a-c]%n", "%d %y %d", "",          "%*[^,],%s"};
    static const char *const inputs[] = {"",
                                         "  ",
                                         "42",
                                         " -17 8",
                                         "0x1f 077",
                                         "+5,6",
                                         "12345678",
                                         "300 70000",
                                         "3.25e2 x",
                                         "-inf",
                                         "abc12",
                                         "a-]b c",
                                         "5 % 6",
                                         "-",
                                         "(nil)",
                                         ".5,z",
                                         "99999999999999999999 1"};
    for (size_t f = 0; f < sizeof formats / sizeof *formats; f++)
        for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
            _Alignas(16) unsigned long a[16] = {0}, b[16] = {0};
            int count = sscanf(inputs[i], formats[f], a, b);
            SAY("'%s' '%s' %d %lx %hx %lx", formats[f], inputs[i], count, a[0],
                (unsigned short)a[1], b[0]);
        }
}

SAME(scanf_allocates) {
    char *word = NULL, *set = NULL, *old = NULL;
    SAY("%d", sscanf(OPAQUE(&"one two,"[0]), "%ms %m[^,]", &word, &set));
    SAY("%d", gnu89_sscanf("three", "%as", &old));
    SAY("%s %s %s", word, set, old);
    free(word);
    free(set);
    free(old);
}

SAME(scanf_wide) {
    int number = 0, used = 0;
    wchar_t word[8] = L"";
    SAY("%d", swscanf(OPAQUE(&L"12 abc"[0]), L"%d %7ls%n", &number, word, &used));
    SAY("%d %d %d", number, wcscmp(word, L"abc"), used);
}

STRAYS(sscanf_word, sscanf(OPAQUE(&"word"[0]), "%4s", (char *)victim));
STRAYS(sscanf_number, sscanf(OPAQUE(&"1"[0]), "%d", (int *)victim));
STRAYS(sscanf_float, sscanf(OPAQUE(&"1"[0]), "%lf", (double *)victim));
STRAYS(sscanf_count, sscanf(OPAQUE(&"1"[0]), "1%n", (int *)victim));
