/* The order of sparse data's entries, which no result depends on. */
#ifndef RK_TREES_BANDS_H
#define RK_TREES_BANDS_H

#include "binned.h"

/* Takes entries in the order of their rows. Where it pays, sorts them and makes `data->bands`. */
rk_status rk_sort_into_bands(rk_binned *data, int32_t (*entries)[2], int64_t count);

#endif
