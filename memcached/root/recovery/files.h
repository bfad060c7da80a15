/* Copies of the TLS files, the auth file and the proxy's configuration as they were last loaded. An
 * image starts from these: after -u it could not open root's key, and a file may since have been
 * removed or half edited. They lie in memfds that no image maps. */
#ifndef FILES_H
#define FILES_H

#include <stdbool.h>

/* While true, recovery_file names the copies. */
void files_use_copies(bool use);

#endif
