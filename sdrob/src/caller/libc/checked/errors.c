/* Texts for error numbers. libc takes a lock to look for a translation, so a domain gets English.
 */
#include "checked.h"

#include <string.h>

EXPORT const char *sdrob_libc_strerror(int number) {
    if (!in_domain())
        return strerror(number);
    const char *text = strerrordesc_np(number);
    return text ? text : "Unknown error";
}
