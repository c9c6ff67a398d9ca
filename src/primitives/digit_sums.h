/* One pass of a selection: the weight of each prefix's values, summed by their next digit. */
#ifndef RK_PRIMITIVES_DIGIT_SUMS_H
#define RK_PRIMITIVES_DIGIT_SUMS_H

#include "prefixes.h"
#include "real.h"

/* A weight times 2^exponent, rounded up. Two factors reach exponents that one double cannot. */
RK_INLINE int64_t rk_whole_weight(double weight, double factor, double second_factor)
{
    if (!(weight > 0))
        return 0;
    return (int64_t)rk_clip(rk_ceil(weight * factor * second_factor), 1, 0x1p31);
}

#if RK_HOST_CODE

#include "digit_tables.h"

typedef struct rk_digit_sums {
    const rk_prefixes *prefixes;
    bool weighted;
    double factors[2]; /* for rk_whole_weight */

    /* The host's threads divide the columns into `groups` and the rows into `stripes`. Each stripe
     * has `words` sums of its own, and the first's become the result. */
    int groups, stripes;
    int64_t words, capacity, *sums;
    bool cleared, launched;
    rk_digit_tables tables;
} rk_digit_sums;

/* Chooses the groups and stripes for dense values on the host. Without it there is one stripe. */
void rk_digit_sums_divide(rk_digit_sums *s, int threads, int64_t columns);

/* A pass is `begin`, `add` for each batch, and `collect`, which leaves this rank's result in
 * `sums`. If only devices have added, the prefixes' digit may be narrowed before that, and
 * `collect` be called for one part of the pass's digit after another. */
void rk_digit_sums_begin(rk_digit_sums *s);
rk_status rk_digit_sums_add(rk_digit_sums *s, const rk_placement *placement,
                            const rk_quantile_batch *batch);
rk_status rk_digit_sums_collect(rk_digit_sums *s);

void rk_digit_sums_close(rk_digit_sums *s);

/* Whether the batch gets the host's schedule, which is in digit_sums_cpu.c. `missing` is NaN, or
 * the other missing value as the keys are made from it. */
bool rk_digit_sums_suit_cpu(const rk_placement *placement, const rk_quantile_batch *batch);
rk_status rk_digit_sums_on_cpu(const rk_digit_sums *s, const rk_quantile_batch *batch,
                               double missing);

#endif
#endif
