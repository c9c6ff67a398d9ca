#ifndef TEST_KERNELS_ELEMENTS_H
#define TEST_KERNELS_ELEMENTS_H

#include <rowkern/kernel.h>

RK_KERNEL(axpy, RK_PARAM(float, a), RK_IN(float, x), RK_INOUT(float, y))
{
    *y += a * x;
}

RK_KERNEL(scale, RK_PARAM(float, a), RK_IN(float, x), RK_OUT(float, y))
{
    *y = a * x;
}

/* Stays below 1000 however often it is applied. */
RK_KERNEL(blend, RK_IN(int32_t, x), RK_INOUT(int32_t, y))
{
    *y = (3 * *y + x + 1) % 1000;
}

RK_KERNEL(every_type, RK_PARAM(uint8_t, add_u8), RK_PARAM(double, add_f64),
          RK_PARAM(float, add_f32), RK_PARAM(int64_t, add_i64), RK_PARAM(int32_t, add_i32),
          RK_IN(uint8_t, u8), RK_IN(double, f64), RK_IN(float, f32), RK_IN(int64_t, i64),
          RK_IN(int32_t, i32), RK_OUT(uint8_t, to_u8), RK_OUT(double, to_f64),
          RK_OUT(float, to_f32), RK_OUT(int64_t, to_i64), RK_OUT(int32_t, to_i32))
{
    *to_u8 = (uint8_t)(u8 + add_u8);
    *to_f64 = f64 + add_f64;
    *to_f32 = f32 + add_f32;
    *to_i64 = i64 + add_i64;
    *to_i32 = i32 + add_i32;
}

RK_KERNEL(weigh, RK_CONVERTED(RK_IN(float, x)), RK_OPTIONAL(RK_ROW_IN(float, weight), 3),
          RK_OPTIONAL(RK_COLUMN_IN(float, shift), -2), RK_CONVERTED(RK_OUT(float, first)),
          RK_OPTIONAL(RK_CONVERTED(RK_OUT(float, second)), 0),
          RK_OPTIONAL(RK_FOLD_SUM(float, total), 0))
{
    *first = x * weight + shift;
    *second = x - weight;
    *total = x + weight;
}

RK_KERNEL(guarded, RK_IN(float, x), RK_OUT(float, y))
{
    RK_REQUIRE(x >= 0, x, "x must not be negative");
    RK_REQUIRE(x > -100 && x < 100, x, "x must be small");
    *y = x + 1;
}

/* The two ways differ here, to show which was taken. */
RK_KERNEL(two_ways, RK_INOUT(float, x), RK_FOLD_SUM(float, total))
{
    if (RK_SHORTCUT(*x < 99)) {
        *total = *x += 1;
        return;
    }
    RK_REQUIRE(*x < 1000, *x, "x must be small");
    *total = *x = -*x;
}

RK_KERNEL(four_ways, RK_IN(float, x), RK_OUT(float, y))
{
    if (RK_SHORTCUT(x < 50))
        *y = RK_SHORTCUT(x < 20) ? 1 : 2;
    else
        *y = RK_SHORTCUT(x < 80) ? 3 : 4;
}

/* The leads are out of order or range, and the long way has more early values than there is room
 * for.
 */
#define RK_PIPELINE
#define RK_EXPONENT power
RK_KERNEL(pipelined, RK_INOUT(float, x), RK_OUT(float, y), RK_PARAM(float, power))
{
    const float first = RK_EARLY(3, *x + (float)(rk_row % 8));
    const float last = RK_EARLY(1, rk_math_square_orf(power, first, power * first));
    *y = RK_EARLY(2, last - first) + RK_EARLY(0, first) + RK_EARLY(4, 1);
    if (RK_SHORTCUT(*x < 99)) {
        *x = RK_EARLY(2, *x + 1);
        return;
    }
    RK_REQUIRE(*x < 1000, *x, "x must be small");
#define THRICE(x) RK_EARLY(1, RK_EARLY(2, RK_EARLY(3, (x)-1) - 1) - 1)
    *x = THRICE(THRICE(THRICE(THRICE(-*x))));
#undef THRICE
}
#undef RK_EXPONENT
#undef RK_PIPELINE

#define FOLDS_OF(name, type)                                                                     \
    RK_KERNEL(name, RK_IN(type, x), RK_FOLD_SUM(type, sum),                                      \
              RK_OPTIONAL(RK_FOLD_MIN(type, least), 0), RK_OPTIONAL(RK_FOLD_MAX(type, most), 0)) \
    {                                                                                            \
        *sum = *least = *most = x;                                                               \
    }

FOLDS_OF(fold_f32, float)
FOLDS_OF(fold_f64, double)
FOLDS_OF(fold_i32, int32_t)
FOLDS_OF(fold_i64, int64_t)
FOLDS_OF(fold_u8, uint8_t)

#endif
