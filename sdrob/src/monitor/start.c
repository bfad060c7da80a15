/* Settings, start-up and the choice of back end. */
#include "monitor.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "pku/scan.h"

#define KIB 1024L
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

__thread struct rob_self rob_self;
struct rob_config rob_config;
pthread_mutex_t rob_lock = PTHREAD_MUTEX_INITIALIZER;
const struct sdrob_checks rob_root_checks = {.size = SIZE_MAX, .stack_size = SIZE_MAX};

static struct setting {
    const char *variable;
    long least, most;
    _Atomic long value;
    bool is_size;
    bool chosen; /* by sdrob_set */
} settings[] = {
    [SDROB_SET_BACKEND] = {"SDROB_BACKEND", 0, SDROB_BACKEND_OFF, SDROB_BACKEND_AUTO, false, false},
    [SDROB_SET_STRICT] = {"SDROB_STRICT", 0, 1, 0, false, false},
    [SDROB_SET_TIME_LIMIT_MS] = {"SDROB_TIME_LIMIT_MS", 0, INT_MAX, 0, false, false},
    [SDROB_SET_STACK_SIZE] = {"SDROB_STACK_SIZE", 16 * KIB, GIB, MIB, true, false},
    [SDROB_SET_HEAP_SIZE] = {"SDROB_HEAP_SIZE", 16 * KIB, 1024 * GIB, 16 * MIB, true, false},
    [SDROB_SET_HEAP_LIMIT] = {"SDROB_HEAP_LIMIT", 16 * KIB, 16384 * GIB, 4 * GIB, true, false},
    [SDROB_SET_VAULT_KEYS] = {"SDROB_VAULT_KEYS", 0, 8, 2, false, false},
    [SDROB_SET_KEYS_WANTED] = {"SDROB_KEYS_WANTED", 0, INT_MAX, 0, false, false},
};

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static char detail[512];
static char fallback_reason[sizeof detail];

static struct {
    const char *base;
    size_t size;
} constants[16];
static size_t constant_count;

int rob_explain(int error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    return error;
}

const char *sdrob_error_detail(void) {
    return detail;
}

static bool parse_backend(const char *text, long *value) {
    for (*value = 0; *value <= SDROB_BACKEND_OFF; ++*value)
        if (strcmp(text, sdrob_backend_name((enum sdrob_backend) * value)) == 0)
            return true;
    return false;
}

static bool parse_number(const struct setting *setting, const char *text, long *value) {
    static const char suffixes[] = "KMG";
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (!isdigit((unsigned char)*text) || errno != 0)
        return false;
    const char *suffix = *end != '\0' ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
    if (suffix != NULL && setting->is_size) {
        if (__builtin_mul_overflow(*value, KIB << (10 * (suffix - suffixes)), value))
            return false;
        end++;
    }
    return *end == '\0' && *value >= setting->least && *value <= setting->most;
}

static int read_setting(const struct setting *setting, long *value) {
    const char *text = setting->chosen ? NULL : secure_getenv(setting->variable);
    *value = setting->value;
    if (text == NULL || *text == '\0')
        return SDROB_OK;
    if (setting == &settings[SDROB_SET_BACKEND]) {
        if (parse_backend(text, value))
            return SDROB_OK;
        return rob_explain(SDROB_ERR_INVALID, "%s=%s: expected auto, pku, soft or off",
                           setting->variable, text);
    }
    if (parse_number(setting, text, value))
        return SDROB_OK;
    return rob_explain(SDROB_ERR_INVALID, "%s=%s: expected a number from %ld to %ld%s",
                       setting->variable, text, setting->least, setting->most,
                       setting->is_size ? ", which may end in K, M or G" : "");
}

int sdrob_set(enum sdrob_setting which, long value) {
    if (rob_self.in_domain)
        return SDROB_ERR_PERMISSION;
    if ((size_t)which >= COUNT(settings))
        return rob_explain(SDROB_ERR_INVALID, "there is no setting %d", (int)which);
    struct setting *setting = &settings[which];
    if (value < setting->least || value > setting->most)
        return rob_explain(SDROB_ERR_INVALID, "%s must be from %ld to %ld", setting->variable,
                           setting->least, setting->most);
    int result = SDROB_OK;
    pthread_mutex_lock(&start_lock);
    if (started && !setting->is_size) {
        result = rob_explain(SDROB_ERR_STARTED, "%s cannot change any more", setting->variable);
    } else {
        setting->value = value;
        setting->chosen = true;
    }
    pthread_mutex_unlock(&start_lock);
    return result;
}

long sdrob_get(enum sdrob_setting which) {
    if ((size_t)which >= COUNT(settings))
        return SDROB_ERR_INVALID;
    long value = settings[which].value;
    if (!started && read_setting(&settings[which], &value) != SDROB_OK)
        return SDROB_ERR_INVALID;
    return value;
}

/* Only the program and this library: any other object might be unloaded. */
static int note_constants(struct dl_phdr_info *object, size_t size, void *seen) {
    (void)size;
    bool wanted = (*(int *)seen)++ == 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const char *base = as_pointer((long)(object->dlpi_addr + segment->p_vaddr));
        if (segment->p_type == PT_LOAD && range_holds(base, segment->p_memsz, detail, 1))
            wanted = true;
    }
    for (size_t i = 0; wanted && i < object->dlpi_phnum && constant_count < COUNT(constants); i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R) {
            constants[constant_count].base =
                as_pointer((long)(object->dlpi_addr + segment->p_vaddr));
            constants[constant_count++].size = segment->p_memsz;
        }
    }
    return 0;
}

bool rob_is_static_text(const char *text) {
    for (size_t i = 0; i < constant_count; i++)
        if (range_holds(constants[i].base, constants[i].size, text, 1))
            return memchr(text, 0, constants[i].size - (size_t)(text - constants[i].base)) != NULL;
    return false;
}

static int check_strict(enum sdrob_backend backend) {
    if (backend == SDROB_BACKEND_OFF)
        return rob_explain(SDROB_ERR_INVALID, "strict mode needs a back end other than off");
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0L, 0L, 0L) != 0)
        return rob_explain(SDROB_ERR_UNSUPPORTED,
                           "strict mode needs Syscall User Dispatch (Linux 5.11 or later): %s",
                           strerror(errno));
    return SDROB_OK;
}

const char *sdrob_fallback_reason(void) {
    return started && fallback_reason[0] != '\0' ? fallback_reason : NULL;
}

static int choose_backend(long *backend, long vault_keys, long wanted) {
    if (*backend != SDROB_BACKEND_AUTO && *backend != SDROB_BACKEND_PKU)
        return SDROB_OK;
    int result = rob_keys_start(vault_keys);
    if (result != SDROB_OK && *backend == SDROB_BACKEND_PKU)
        return result;
    if (result == SDROB_OK && *backend == SDROB_BACKEND_AUTO && sdrob_key_count() < wanted) {
        result = rob_explain(SDROB_ERR_NO_KEYS, "%ld protection keys are wanted, and %d are free",
                             wanted, sdrob_key_count());
        rob_keys_stop();
    }
    if (result != SDROB_OK)
        memcpy(fallback_reason, detail, sizeof detail);
    *backend = result == SDROB_OK ? SDROB_BACKEND_PKU : SDROB_BACKEND_SOFT;
    return SDROB_OK;
}

static int start(void) {
    long values[COUNT(settings)];
    int result = SDROB_OK;
    for (size_t i = 0; i < COUNT(settings) && result == SDROB_OK; i++)
        result = read_setting(&settings[i], &values[i]);
    if (result == SDROB_OK && values[SDROB_SET_STRICT])
        result = check_strict((enum sdrob_backend)values[SDROB_SET_BACKEND]);
    if (result == SDROB_OK)
        result = rob_threads_start();
    if (result == SDROB_OK)
        result = choose_backend(&values[SDROB_SET_BACKEND], values[SDROB_SET_VAULT_KEYS],
                                values[SDROB_SET_KEYS_WANTED]);
    if (result != SDROB_OK)
        return result;

    if (values[SDROB_SET_BACKEND] == SDROB_BACKEND_OFF)
        values[SDROB_SET_TIME_LIMIT_MS] = 0;
    rob_config =
        (struct rob_config){(enum sdrob_backend)values[SDROB_SET_BACKEND],
                            values[SDROB_SET_STRICT] != 0, values[SDROB_SET_TIME_LIMIT_MS]};
    rob_cpu_start();
    if (rob_config.backend != SDROB_BACKEND_OFF)
        rob_signals_start();
    if (rob_config.strict && rob_config.backend == SDROB_BACKEND_PKU && defence_on("scan") &&
        sdrob_scan_start(detail, sizeof detail) != 0) {
        rob_keys_stop();
        return SDROB_ERR_UNSUPPORTED;
    }
    int seen = 0;
    dl_iterate_phdr(note_constants, &seen);
    for (size_t i = 0; i < COUNT(settings); i++)
        settings[i].value = values[i];
    detail[0] = '\0';
    started = true;
    return SDROB_OK;
}

int sdrob_start(void) {
    if (started)
        return SDROB_OK;
    pthread_mutex_lock(&start_lock);
    int result = started ? SDROB_OK : start();
    pthread_mutex_unlock(&start_lock);
    return result;
}
