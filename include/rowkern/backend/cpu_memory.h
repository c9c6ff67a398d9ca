/* The traffic that a kernel carries on while it computes: fetching inputs that it will need soon,
 * and storing the tile before this one. A core has room for few requests to memory, so a burst of
 * them stalls the arithmetic. Spread over a tile, the two overlap. */
#ifndef ROWKERN_BACKEND_CPU_MEMORY_H
#define ROWKERN_BACKEND_CPU_MEMORY_H

#include "abi.h"

#if defined(__AVX512F__)
#define RK_VECTOR_BYTES 64
#define RK_STORE_PAST_CACHE __builtin_ia32_movntps512
#elif defined(__AVX__)
#define RK_VECTOR_BYTES 32
#define RK_STORE_PAST_CACHE __builtin_ia32_movntps256
#else
#define RK_VECTOR_BYTES 16
#define RK_STORE_PAST_CACHE __builtin_ia32_movntps
#endif

RK_INLINE void rk_prefetch(const char *data, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += RK_LINE)
        __builtin_prefetch(data + at, 0, 2);
}

/* Stores this many bytes of a backlog from `at` on. The builtins spare every kernel the parsing of
 * <immintrin.h>. */
RK_INLINE void rk_store_past_cache(const rk_backlog *backlog, size_t at, size_t bytes)
{
#ifndef __CUDACC__ /* a user's .cu file, which only type-checks a kernel */
    typedef float whole __attribute__((vector_size(RK_VECTOR_BYTES), may_alias));
    typedef float loose __attribute__((vector_size(RK_VECTOR_BYTES), may_alias, aligned(1)));
    for (size_t done = 0; done < bytes; done += RK_VECTOR_BYTES) {
        const whole values = *(const loose *)(backlog->from + at + done);
        whole *const to = (whole *)(backlog->to + at + done);
#if defined(__clang__)
        __builtin_nontemporal_store(values, to);
#elif defined(__x86_64__)
        RK_STORE_PAST_CACHE((float *)to, values);
#else
        *to = values;
#endif
    }
#endif
}

/* Reports that a backlog is stored as far as whole steps of `bytes` go, up to `end`. */
RK_INLINE void rk_settle_backlog(rk_backlog *backlog, size_t end, size_t bytes)
{
    backlog->stored = end < backlog->bytes ? end : backlog->bytes / bytes * bytes;
}

/* A row kernel's traffic: that of its first input and first two outputs of cells. Each RK_CELLS
 * step takes a turn, of one line, for every RK_LANES cells. */
typedef struct rk_traffic {
    const char *ahead;
    rk_backlog *present, *next; /* or NULL */
    rk_backlog held; /* a copy of `present`, where the compiler can keep it in registers */
    int32_t owed;    /* turns that the tile has fallen behind by */
} rk_traffic;

RK_INLINE void rk_next_backlog(rk_traffic *traffic)
{
    const rk_backlog none = {NULL, NULL, 0, 0};
    if (traffic->present)
        traffic->present->stored = traffic->held.stored;
    traffic->present = traffic->next;
    traffic->next = NULL;
    traffic->held = traffic->present ? *traffic->present : none;
}

/* Takes the numbers of those arguments, or -1. */
RK_INLINE rk_traffic rk_open_traffic(const rk_tile *tile, int input, const int outputs[2])
{
    rk_traffic traffic = {
        (const char *)tile->ahead[input < 0 ? 0 : input], NULL, NULL, {NULL, NULL, 0, 0}, 0};
    if (outputs[0] >= 0) {
        traffic.present = &tile->backlogs[outputs[0]];
        traffic.held = *traffic.present;
    }
    if (outputs[1] >= 0)
        traffic.next = &tile->backlogs[outputs[1]];
    return traffic;
}

RK_INLINE void rk_take_turn(rk_traffic *traffic)
{
    if (!traffic || traffic->held.stored == traffic->held.bytes)
        return;
    rk_prefetch(traffic->ahead + traffic->held.stored, RK_LINE);
    rk_store_past_cache(&traffic->held, traffic->held.stored, RK_LINE);
    traffic->held.stored += RK_LINE;
    traffic->owed--;
    if (__builtin_expect(traffic->held.stored == traffic->held.bytes, 0))
        rk_next_backlog(traffic);
}

/* Ends a group that has written this many lines. It may have had fewer turns. */
RK_INLINE void rk_catch_up(rk_traffic *traffic, int32_t lines)
{
    traffic->owed += lines;
    while (traffic->owed > 0 && traffic->held.stored != traffic->held.bytes)
        rk_take_turn(traffic);
}

#endif
