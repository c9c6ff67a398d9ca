/* The devices' sums by digit. A table may be by a digit that is far too wide for the host to fetch
 * and walk. It then stays on its device, and the host learns that digit a part at a time: each part
 * gets the table folded for the prefixes that are still followed, as if a pass had been made. */
#ifndef RK_PRIMITIVES_DIGIT_TABLES_H
#define RK_PRIMITIVES_DIGIT_TABLES_H

#include "prefixes.h"

typedef struct rk_digit_tables {
    /* The prefixes as the pass had them: their bits, and copies of `first` and `keys`. */
    int known_bits, digit_bits;
    int64_t *first;
    uint64_t *keys;
    /* A table stays locked, and so in place, while kernels have its address. */
    rk_vector *vectors[RK_MAX_DEVICES];
    int64_t *addresses[RK_MAX_DEVICES];
} rk_digit_tables;

/* Gives the device a table of zeros for the pass that `p` describes, unless it has one. */
rk_status rk_digit_tables_open(rk_digit_tables *t, const rk_prefixes *p, int device);

/* Makes a vector of the device's sums by the next digit of `p`, for the caller to free. It is NULL
 * if the device has no table. */
rk_status rk_digit_tables_fold(rk_digit_tables *t, const rk_prefixes *p, int device,
                               rk_vector **sums);

/* Leaves the tables all zero, and so ready for another pass. */
void rk_digit_tables_close(rk_digit_tables *t);

#endif
