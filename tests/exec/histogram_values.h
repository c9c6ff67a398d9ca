#ifndef RK_TEST_HISTOGRAM_VALUES_H
#define RK_TEST_HISTOGRAM_VALUES_H

#include <rowkern/kernel.h>

RK_HISTOGRAM_KERNEL(given_pairs, uint8_t, RK_ROW_IN(int32_t, group), RK_IN(int32_t, pairs))
{
    RK_PUT_ROW(RK_AT(group, rk_row), RK_CELL(pairs, rk_row, 0), RK_CELL(pairs, rk_row, 1));
}

#endif
