/* The library's own small memory, on a checked path that injected faults reach too. */
#include "base/huge_pages.h"
#include "platform.h"

#include <stdlib.h>
#include <string.h>

static void *zeros(void *old, size_t bytes)
{
    (void)old;
    return calloc(1, bytes);
}

static void *table_of_zeros(void *old, size_t bytes)
{
    enum { CACHE_LINE = 64 };
    (void)old;
    const size_t unit = bytes < RK_HUGE_PAGE / 2 ? CACHE_LINE : RK_HUGE_PAGE;
    const size_t whole = (bytes + unit - 1) / unit * unit;
    void *data = aligned_alloc(unit, whole);
    if (data && unit == RK_HUGE_PAGE)
        rk_advise_huge_pages(data, whole);
    return data ? memset(data, 0, bytes) : NULL;
}

static void *checked(rk_platform *platform, void *old, size_t count, size_t size,
                     void *(*get)(void *old, size_t bytes))
{
    if (platform && rk_fault_check(platform->host, RK_FAULT_ALLOCATION) != RK_OK)
        return NULL;
    void *data = NULL;
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes <= PTRDIFF_MAX)
        data = get(old, bytes + !bytes);
    if (!data)
        rk_fail(RK_ENOMEM, "cpu: out of memory for %zu x %zu bytes of bookkeeping", count, size);
    return data;
}

void *rk_calloc(rk_platform *platform, size_t count, size_t size)
{
    return checked(platform, NULL, count, size, zeros);
}

void *rk_realloc(rk_platform *platform, void *old, size_t count, size_t size)
{
    return checked(platform, old, count, size, realloc);
}

void *rk_calloc_table(rk_platform *platform, size_t count, size_t size)
{
    return checked(platform, NULL, count, size, table_of_zeros);
}
