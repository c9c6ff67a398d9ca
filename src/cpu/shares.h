/* Handing out items to threads. Each begins with its own share, whose data it may still have in its
 * cache, and then helps with the others', since cores that other programs use are slower. */
#ifndef RK_CPU_SHARES_H
#define RK_CPU_SHARES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* One thread's view. A share's first item is its owner's alone. */
typedef struct rk_shares {
    atomic_uint *taken; /* for each share, how many items after its first; all 0 at the start */
    int64_t items;
    int part, parts;
    int turn; /* how many shares the thread has seen the end of */
    bool begun;
} rk_shares;

/* Returns an item, or -1 when all are taken. */
static inline int64_t rk_shares_next(rk_shares *s)
{
    for (; s->turn < s->parts; s->turn++) {
        const int share = (s->part + s->turn) % s->parts;
        const int64_t end = s->items * (share + 1) / s->parts;
        int64_t item = s->items * share / s->parts;
        if (s->begun && item + 1 + atomic_load(&s->taken[share]) >= end)
            continue;
        if (s->begun)
            item += 1 + atomic_fetch_add(&s->taken[share], 1);
        s->begun = true;
        if (item < end)
            return item;
    }
    return -1;
}

#endif
