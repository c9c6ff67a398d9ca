/* Adding to an rk_total, as the CPU and the GPU both do. */
#ifndef ROWKERN_BACKEND_TOTAL_H
#define ROWKERN_BACKEND_TOTAL_H

#include "../math/basic.h"
#include "abi.h"

/* Both sides sum a batch of up to 4,096 values without error by adding and subtracting a power of
 * two far above the largest: what is left of each value is a multiple of one unit, so these add up
 * exactly in any order, and the remainders go round again. That needs the largest magnitude to be
 * in [RK_SLICE_LEAST, RK_SLICE_MOST); other values are added to the total one by one. */
#define RK_SLICE_LEAST 1e-270
#define RK_SLICE_MOST 1e270

RK_INLINE double rk_slice_pivot(double largest)
{
    return rk_math_from_bits(((rk_math_bits(largest) >> 52) + 14) << 52);
}

/* Returns the word of a total that `value` starts at, and what to add to it and the two after it.
 * Amounts that would fall past the last word are zero. */
RK_INLINE int rk_total_split(double value, int64_t amounts[3])
{
    const uint64_t bits = rk_math_bits(value), fraction = bits & 0xfffffffffffffULL;
    const int exponent = (int)(bits >> 52) & 0x7ff;
    const int64_t sign = bits >> 63 ? -1 : 1;
    if (exponent == 0x7ff) {
        amounts[0] = 1;
        amounts[1] = amounts[2] = 0;
        return fraction ? RK_TOTAL_NAN : sign > 0 ? RK_TOTAL_UP : RK_TOTAL_DOWN;
    }
    const uint64_t mantissa = exponent ? fraction | 1ULL << 52 : fraction;
    const int position = exponent ? exponent - 1 : 0, shift = position % 32;
    const uint64_t upper = mantissa >> (32 - shift);
    amounts[0] = sign * (int64_t)(mantissa << shift & 0xffffffffU);
    amounts[1] = sign * (int64_t)(upper & 0xffffffffU);
    amounts[2] = sign * (int64_t)(upper >> 32);
    return position / 32;
}

/* A minimum or maximum is kept as the largest key, which orders -0 below +0 and NaN above all. */
RK_INLINE uint64_t rk_integer_key(int64_t value, bool minimum)
{
    const uint64_t key = (uint64_t)value ^ 1ULL << 63;
    return minimum ? ~key : key;
}

RK_INLINE uint64_t rk_real_key(double value, bool minimum)
{
    const uint64_t bits = rk_math_bits(value), key = bits >> 63 ? ~bits : bits | 1ULL << 63;
    return bits << 1 > 0x7ffULL << 53 ? ~0ULL : minimum ? ~key : key;
}

/* rk_report.broken for a breach at a position in the range. */
RK_INLINE uint64_t rk_breach_key(int64_t position, int32_t site)
{
    return ~((uint64_t)position << RK_SITE_BITS | ((uint32_t)site & ((1U << RK_SITE_BITS) - 1)));
}

#endif
