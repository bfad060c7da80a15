/* Preloaded into what run-target runs. With QEMU_PAGESIZE, QEMU reports larger pages but still
 * takes any multiple of 4 KiB. These refuse and round as a kernel with such pages would. */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t whole_pages(size_t size) {
    size_t page = (size_t)getpagesize();
    return size > SIZE_MAX - page ? size : (size + page - 1) & -page;
}

static long refuse(void) {
    errno = EINVAL;
    return -1;
}

static int on_pages(long call, void *address, size_t size, int argument) {
    if ((uintptr_t)address % getpagesize() != 0)
        return (int)refuse();
    return (int)syscall(call, address, whole_pages(size), argument);
}

int mprotect(void *addr, size_t len, int prot) {
    return on_pages(SYS_mprotect, addr, len, prot);
}

int madvise(void *addr, size_t len, int advice) {
    return on_pages(SYS_madvise, addr, len, advice);
}

int munmap(void *addr, size_t len) {
    return on_pages(SYS_munmap, addr, len, 0);
}

/* The loader keeps the first thread in the rest of its last page. QEMU does not know that rest as
 * writable, and would leave the parent's thread id there after a fork. */
static __attribute__((constructor)) void claim_whole_page(void) {
    if (getpagesize() > 4096)
        mprotect((void *)(pthread_self() & -(uintptr_t)getpagesize()), 1, PROT_READ | PROT_WRITE);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    uintptr_t fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) ? (uintptr_t)addr : 0;
    if ((fixed | (uintptr_t)offset) % getpagesize() != 0)
        return (void *)refuse();
    /* With larger pages QEMU cannot map an empty file, so a memfd has its size for that moment. */
    struct stat file;
    bool grown = getpagesize() > 4096 && fd >= 0 && fstat(fd, &file) == 0 && file.st_nlink == 0 &&
                 file.st_size == 0 && ftruncate(fd, offset + (off_t)whole_pages(len)) == 0;
    long mapping = syscall(SYS_mmap, addr, whole_pages(len), prot, flags, fd, offset);
    return grown && ftruncate(fd, 0) != 0 ? MAP_FAILED : (void *)mapping;
}
