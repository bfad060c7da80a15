/* Leads the libraries that handle keys and passwords to base/secrets.h, before main begins. */
#ifndef SECRET_USERS_H
#define SECRET_USERS_H

#include <stdbool.h>

/* False if something, such as a preloaded library, has used OpenSSL even earlier. */
bool secrets_include_tls(void);

#endif
