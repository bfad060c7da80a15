#include "root/base/secret_users.h"

#include <openssl/crypto.h>
#include <sasl/sasl.h>
#include <stdio.h>

#include "root/base/secrets.h"

static void *openssl_malloc(size_t size, const char *file, int line) {
    (void)file, (void)line;
    return secret_malloc(size);
}

static void openssl_free(void *block, const char *file, int line) {
    (void)file, (void)line;
    secret_free(block);
}

static void *openssl_realloc(void *block, size_t size, const char *file, int line) {
    if (size != 0)
        return secret_realloc(block, size);
    openssl_free(block, file, line);
    return NULL;
}

static bool is_openssl_led;

/* OpenSSL accepts an allocator only before its first allocation. */
__attribute__((constructor)) static void set_allocators(void) {
    is_openssl_led = CRYPTO_set_mem_functions(openssl_malloc, openssl_realloc, openssl_free);
    sasl_set_alloc(secret_malloc, secret_calloc, secret_realloc, secret_free);
}

bool secrets_include_tls(void) {
    return is_openssl_led;
}

/* Both libraries and upstream read their files through stdio, whose buffer would leave the text in
 * libc's heap. These stand in for libc's functions in the whole process. */

FILE *libc_fopen(const char *path, const char *mode) __asm__("_IO_fopen");
int libc_fclose(FILE *file) __asm__("_IO_fclose");
FILE *own_fopen(const char *path, const char *mode) __asm__("fopen");
FILE *own_fopen64(const char *path, const char *mode) __asm__("fopen64");

FILE *own_fopen(const char *path, const char *mode) {
    FILE *file = libc_fopen(path, mode);
    if (file == NULL || mode[0] != 'r' || secrets_are_open())
        return file;
    char *buffer = secret_malloc(BUFSIZ);
    (void)setvbuf(file, buffer, buffer != NULL ? _IOFBF : _IONBF, BUFSIZ);
    return file;
}

FILE *own_fopen64(const char *path, const char *mode) {
    return own_fopen(path, mode);
}

int fclose(FILE *file) {
    char *buffer = file->_IO_buf_base;
    bool is_ours = is_secret(buffer);
    int result = libc_fclose(file);
    if (is_ours)
        secret_free(buffer);
    return result;
}
