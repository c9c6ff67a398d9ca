/* Kernels with bins, histograms and written tables. */
#ifndef TEST_EXEC_BINS_H
#define TEST_EXEC_BINS_H

#include <rowkern/kernel.h>

RK_INDEXED_KERNEL(integer_bins, RK_ROW_IN(int32_t, key), RK_ROW_IN(int32_t, x),
                  RK_PARAM(int64_t, scale), RK_BINS(int32_t, pairs), RK_BINS(int64_t, wide),
                  RK_BINS_MIN(int8_t, least), RK_BINS_MAX(uint64_t, most))
{
    const int32_t bin = RK_AT(key, rk_row), value = RK_AT(x, rk_row) - 50;
    RK_PUT_PAIR(pairs, bin, value * (1 << 25), 1);
    RK_PUT(wide, bin, value * scale);
    RK_PUT(least, bin, value);
    RK_PUT(most, bin, (uint64_t)(value + 50) << 57);
}

RK_INDEXED_KERNEL(real_bins, RK_ROW_IN(int32_t, key), RK_ROW_IN(double, x), RK_BINS(double, sums),
                  RK_BINS(float, singles), RK_BINS_MAX(double, most))
{
    RK_PUT(sums, RK_AT(key, rk_row), RK_AT(x, rk_row));
    RK_PUT(singles, RK_AT(key, rk_row), RK_AT(x, rk_row));
    RK_PUT(most, RK_AT(key, rk_row), RK_AT(x, rk_row));
}

RK_INDEXED_KERNEL(rows_by_byte, RK_ROW_IN(uint8_t, x), RK_PARAM(int64_t, back),
                  RK_BINS(int32_t, sums))
{
    RK_PUT(sums, RK_AT(x, rk_row - back), (int32_t)rk_row);
}

RK_INDEXED_KERNEL(reverse_into, RK_ROW_IN(float, x), RK_TABLE_INOUT(float, table))
{
    RK_AT(table, table.end - 1 - rk_row) += RK_AT(x, rk_row);
}

/* Large values of both signs, so that 32-bit counters wrap both ways. */
RK_INLINE int32_t first_of(int64_t row)
{
    return (int32_t)(uint32_t)(row * 2654435761U);
}

RK_HISTOGRAM_KERNEL(byte_histogram, uint8_t, RK_ROW_IN(int32_t, group))
{
    RK_PUT_ROW(RK_AT(group, rk_row), first_of(rk_row), 1 << 30);
}

/* It counts the visits to each row. */
RK_HISTOGRAM_KERNEL(counting_histogram, uint8_t, RK_ROW_IN(int32_t, group),
                    RK_ROW_INOUT(int64_t, visits))
{
    RK_AT(visits, rk_row) += 1;
    RK_PUT_ROW(RK_AT(group, rk_row), first_of(rk_row), 1 << 30);
}

/* `shift` may be one column for all layers. */
RK_HISTOGRAM_KERNEL(layered_histogram, uint8_t, RK_ROW_INOUT(int32_t, group),
                    RK_ROW_IN(int32_t, shift))
{
    RK_AT(group, rk_row) += RK_AT(shift, rk_row);
    RK_PUT_ROW(RK_AT(group, rk_row), first_of(rk_row), RK_LAYER + 1);
}

RK_HISTOGRAM_KERNEL(short_histogram, uint16_t, RK_ROW_IN(int32_t, group))
{
    if (RK_AT(group, rk_row) >= 0)
        RK_PUT_ROW(RK_AT(group, rk_row), first_of(rk_row), 1 << 30);
}

#endif
