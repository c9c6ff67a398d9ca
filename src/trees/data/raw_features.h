/* Checking a caller's rk_features, for binning and for prediction. */
#ifndef RK_TREES_RAW_FEATURES_H
#define RK_TREES_RAW_FEATURES_H

#include "rowkern/dataset.h"

typedef struct rk_raw_features {
    rk_context *context;
    rk_vector *values, *row_starts, *columns; /* the last two are NULL if dense */
    int64_t rows, stored; /* `stored` counts the values in `values`, missing or not */
    int32_t width;
    float missing; /* NaN unless another value is missing too */
    /* Where kernels should read them: RK_ON_HOST unless that would move them off a device. */
    unsigned flags;
    bool streamed; /* from the host to the devices, as `values` is distributed */
} rk_raw_features;

/* Checks types and shapes, and reads no value. Errors begin with `caller`. */
rk_status rk_raw_features_read(const rk_features *features, const char *caller,
                               rk_raw_features *raw);

/* Checks the row starts and columns of sparse features, so that kernels may trust them. Errors
 * count rows from `first_row`. */
rk_status rk_raw_features_check(const rk_raw_features *raw, const char *caller, int64_t first_row);

#endif
