/* Trusted steps for the wrappers in checked/. Each checks what it writes, as any wrapper does. */
#ifndef SDROB_LIBC_PRIMITIVES_H
#define SDROB_LIBC_PRIMITIVES_H

#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <wchar.h>

/* Whether the running code is in a domain that may not write libc's own state. */
bool sdrob_is_isolated(void);

/* mbrtowc and wcrtomb, with a state. */
size_t sdrob_decode(wchar_t *to, const char *from, size_t size, mbstate_t *state);
size_t sdrob_encode(char to[MB_LEN_MAX], wchar_t character, mbstate_t *state);

/* strftime and strptime. */
size_t sdrob_format_time(char *to, size_t size, const char *format, const struct tm *time);
char *sdrob_parse_time(const char *text, const char *format, struct tm *to);

locale_t sdrob_c_locale(void);

/* pthread_getspecific. */
void *sdrob_root_specific(pthread_key_t key);

/* The system call: a length, or minus an error number. */
long sdrob_getcwd(char *to, size_t size);

#endif
