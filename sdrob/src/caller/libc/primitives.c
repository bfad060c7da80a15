/* Single steps of libc's, on which the wrappers in checked/ build. Those see to it that libc needs
 * no lock here, and has nothing left to load. */
#include "primitives.h"
#include "wrap.h"

#include <limits.h>

bool sdrob_is_isolated(void) {
    return in_domain() && sdrob_checks.errno_slot != &errno;
}

/* libc's would write to the descriptor if the key was deleted, but only to forget its value. */
void *sdrob_root_specific(pthread_key_t key) {
    return pthread_getspecific(key);
}

/* libc trusts the count in a state, so it gets a copy, cut to what a state can hold. */
static mbstate_t copy_of(const mbstate_t *state, const void *frame) {
    sdrob_require_writable(state, sizeof *state, frame);
    mbstate_t copy = *state;
    if ((size_t)(copy.__count & 7) > sizeof copy.__value)
        fail_in_caller(SDROB_CAUSE_ASSERT, state, frame, "damaged conversion state");
    return copy;
}

size_t sdrob_decode(wchar_t *to, const char *from, size_t size, mbstate_t *state) {
    require_if_given(to, sizeof *to, FRAME);
    mbstate_t copy = copy_of(state, FRAME);
    int saved = borrow_errno();
    size_t length = mbrtowc(to, from, size, &copy);
    return_errno(saved);
    *state = copy;
    return length;
}

size_t sdrob_encode(char to[MB_LEN_MAX], wchar_t character, mbstate_t *state) {
    sdrob_require_writable(to, MB_LEN_MAX, FRAME);
    mbstate_t copy = copy_of(state, FRAME);
    int saved = borrow_errno();
    size_t length = wcrtomb(to, character, &copy);
    return_errno(saved);
    *state = copy;
    return length;
}

size_t sdrob_format_time(char *to, size_t size, const char *format, const struct tm *time) {
    sdrob_require_writable(to, size, FRAME);
    return strftime(to, size, format, time);
}

char *sdrob_parse_time(const char *text, const char *format, struct tm *to) {
    sdrob_require_writable(to, sizeof *to, FRAME);
    struct tm copy = *to;
    char *end = strptime(text, format, &copy);
    *to = copy;
    return end;
}
