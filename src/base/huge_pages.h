#ifndef RK_BASE_HUGE_PAGES_H
#define RK_BASE_HUGE_PAGES_H

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RK_HUGE_PAGE = 2 << 20 };

/* A first pass over fresh memory is bound by page faults; huge pages need far fewer. The block must
 * have a page at least. */
static inline void rk_advise_huge_pages(char *data, size_t bytes)
{
#ifdef MADV_HUGEPAGE
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t skip = (page - (uintptr_t)data % page) % page;
    (void)madvise(data + skip, (bytes - skip) / page * page, MADV_HUGEPAGE);
#else
    (void)data, (void)bytes;
#endif
}

#endif
