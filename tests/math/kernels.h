/* One kernel for each math function. All take doubles, so that one driver serves both precisions.
 */
#ifndef RK_TEST_MATH_KERNELS_H
#define RK_TEST_MATH_KERNELS_H

#include <rowkern/kernel.h>

#include "functions.h"

#define KERNEL(name, type, arguments, ...)                                           \
    RK_KERNEL(apply_##name, RK_IN(double, xs), RK_IN(double, ys), RK_IN(double, zs), \
              RK_OUT(double, result))                                                \
    {                                                                                \
        __attribute__((unused)) const type x = (type)xs, y = (type)ys, z = (type)zs; \
        *result = (type)rk_##name arguments;                                         \
    }
FUNCTIONS(KERNEL)

/* For the float with this exponent field whose significand is the row. */
RK_INDEXED_KERNEL(wrong_reciprocals, RK_PARAM(int32_t, field), RK_FOLD_SUM(int64_t, wrong))
{
    const float x = rk_math_from_bitsf((uint32_t)field << 23 | (uint32_t)rk_row);
    *wrong = (rk_quick_reciprocalf(x) != 1 / x) + (rk_math_normal_reciprocalf(x) != 1 / x);
}

/* 1 - (1 + e)(1 - e) in units of e^2, which only a fused operation keeps, less RK_HAS_FMA. */
RK_KERNEL(fusion_mismatch, RK_IN(double, one), RK_OUT(double, mismatch))
{
    const float onef = (float)one;
    const float keptf = rk_fmaf(onef + 0x1p-20f, 0x1p-20f - onef, onef) * 0x1p40f;
    const double kept = rk_fma(one + 0x1p-40, 0x1p-40 - one, one) * 0x1p80;
    *mismatch = rk_absf(keptf - RK_HAS_FMA) + rk_abs(kept - RK_HAS_FMA);
}

#endif
