/* The order of sparse data's entries, which no result depends on. */
#ifndef RK_TREES_ENTRY_ORDER_H
#define RK_TREES_ENTRY_ORDER_H

#include "binned.h"

/* Takes entries in the order of their rows, and puts them in one that is quick to sum. */
rk_status rk_order_entries(const rk_binned *data, int32_t (*entries)[2], int64_t count);

#endif
