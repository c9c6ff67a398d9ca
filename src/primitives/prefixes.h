/* What a selection of many quantiles knows after each pass.
 *
 * A value's key is an unsigned integer that sorts as it does. A pass finds the next digit of every
 * wanted key. Each column has a sorted list of the distinct prefixes that its wanted keys begin
 * with, and the pass sums the weight of each prefix's values by their next digit:
 *
 *     column 0: prefix 0 [2^digit_bits sums] prefix 1 [...]   column 1: prefix 2 [...] ...
 *
 * The digits in which a level's share of the total falls make the next pass's prefixes. Those are
 * never more than the levels, so the sums do not grow with the rows. */
#ifndef RK_PRIMITIVES_PREFIXES_H
#define RK_PRIMITIVES_PREFIXES_H

#include "rowkern/math/basic.h"

RK_INLINE uint64_t rk_key_of_float(float value)
{
    const uint32_t bits = rk_math_bitsf(value + 0.0f);
    return bits ^ ((uint32_t)((int32_t)bits >> 31) | 1U << 31);
}

RK_INLINE uint64_t rk_key_of_double(double value)
{
    const uint64_t bits = rk_math_bits(value + 0.0);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | 1ULL << 63);
}

/* A column's prefixes are found by their hash. Its bit in a filter, which is small enough for the
 * first-level cache, turns most other keys away. The rest probe a table linearly, whose tail makes
 * wrapping round needless. A slot holds the number of a prefix within its column plus 1, or 0. */
enum { RK_FILTER_WORDS_PER_PREFIX = 2, RK_FILTER_BITS_PER_HOME = 16, RK_SLOTS_PER_PREFIX = 5 };

/* The hashes of a column with this many prefixes are below 64 times that. */
RK_INLINE int rk_hash_shift(int64_t prefixes)
{
    return 26 -
           ((int)(rk_math_bitsf((float)(int32_t)prefixes) >> 23) - 127); /* less its logarithm */
}

/* `prefix` is a key without its unknown bits. */
RK_INLINE uint32_t rk_hash_prefix(uint64_t prefix, int hash_shift)
{
    return ((uint32_t)prefix ^ (uint32_t)(prefix >> 32)) * 0x9e3779b1U >> hash_shift;
}

RK_INLINE uint32_t rk_filter_bit(const uint32_t *filter, uint32_t hash)
{
    return filter[hash / 32] >> hash % 32 & 1;
}

/* The prefix's number within the column whose `slots` and `known` prefixes these are, or -1. */
RK_INLINE int64_t rk_find_prefix(uint64_t prefix, uint32_t hash, const uint32_t *slots,
                                 const uint64_t *known)
{
    const uint32_t *slot = slots + hash / RK_FILTER_BITS_PER_HOME;
    while (*slot && known[*slot - 1] != prefix)
        slot++;
    return (int64_t)*slot - 1;
}

/* The first pass's sums are followed by two counts for each column: of its values, if those have
 * weights; and one that is 0 only if each of them is known to end, in zeros, with the first digit.
 * Small integers do, and their columns are then settled. */
enum { RK_PRESENT_COUNT, RK_LONG_COUNT, RK_COLUMN_COUNTS };

#if !defined(RK_BUILD_CUDA) && !defined(RK_BUILD_LEVEL)

#include "rowkern/quantile.h"

typedef struct rk_prefixes {
    rk_context *context;
    const rk_quantile_options *options;
    int key_bits, known_bits, digit_bits;

    /* Column c has the prefixes [first[c], first[c + 1]), and their slots. */
    int64_t *first;
    uint64_t *keys;           /* their known bits, as numbers */
    int64_t *below, *through; /* the weight of the column's lesser keys, without and with its own */
    /* NULL in the first pass, where each column has the empty prefix alone. */
    uint32_t *filter, *slots;
    struct rk_column_tally *tallies;
    bool *settled; /* for each column: no further pass need read it */
} rk_prefixes;

static inline int64_t rk_prefix_sums(const rk_prefixes *p)
{
    return p->first[p->options->columns] << p->digit_bits;
}

/* With the first pass's counts. */
static inline int64_t rk_prefix_words(const rk_prefixes *p)
{
    return rk_prefix_sums(p) + (p->known_bits ? 0 : p->options->columns * RK_COLUMN_COUNTS);
}

/* Closing accepts prefixes that are all zero, or that failed. */
rk_status rk_prefixes_open(rk_prefixes *p, rk_context *context, const rk_quantile_options *options,
                           int key_bits);
void rk_prefixes_close(rk_prefixes *p);

bool rk_prefixes_settled(const rk_prefixes *p);

/* Learns `digit_bits` more bits from a pass's sums, of which a settled column's are not read. The
 * new prefixes get a filter and slots if they are `for_pass`, and not the last. */
rk_status rk_prefixes_extend(rk_prefixes *p, const int64_t *sums, bool weighted, bool for_pass);

/* Column c has the items [begins[c], ends[c]): keys of 32 bits, ascending, each above its weight.
 */
typedef struct rk_sorted_columns {
    uint64_t *items;
    int64_t *begins, *ends;
} rk_sorted_columns;

/* Learns all the bits at once, in place of any pass. */
rk_status rk_prefixes_read_off(rk_prefixes *p, const rk_sorted_columns *sorted);

/* The result, once all bits are known; for free(). */
rk_column_quantiles *rk_prefixes_values(const rk_prefixes *p);

/* How many threads are worth waking for work on this many words. */
int rk_threads_for(const rk_context *context, int64_t words);

#endif
#endif
