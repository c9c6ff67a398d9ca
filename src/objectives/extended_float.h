/* Floats with an exponent of their own, for kernels.
 *
 * A gradient is a product of a weight, parameters, a label and an exponential. It can fit float32
 * although a factor or a partial product does not. Double has the range, but most GPUs are slow at
 * it. Mantissas here start between 2^-23 and 8, which leaves room for a product of four. */
#ifndef RK_OBJECTIVES_EXTENDED_FLOAT_H
#define RK_OBJECTIVES_EXTENDED_FLOAT_H

#include "rowkern/kernel.h"

/* m 2^e. The exponent is signed, but held as unsigned since a NaN's is arbitrary and may wrap. */
typedef struct rk_extended {
    float m;
    uint32_t e;
} rk_extended;

RK_INLINE rk_extended rk_extended_make(float m, uint32_t e)
{
    const rk_extended x = {m, e};
    return x;
}

RK_INLINE rk_extended rk_extend(float x)
{
    const uint32_t field = rk_math_normaliserf(x);
    return rk_extended_make(x * rk_math_power_of_twof(field), 127 - field);
}

/* For 0 and normal doubles. */
RK_INLINE rk_extended rk_extend_double(double x)
{
    const uint64_t field = rk_math_bits(x) >> 52 & 0x7ff;
    return rk_extended_make((float)(x * rk_math_power_of_two(2046 - field)),
                            (uint32_t)field - 1023);
}

RK_INLINE int32_t rk_extended_larger(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

RK_INLINE float rk_to_float(rk_extended x)
{
    const int32_t biased = rk_extended_larger((int32_t)(x.e + 254), 2);
    return rk_math_scalef(x.m, (uint32_t)(biased < 508 ? biased : 508));
}

/* For a result that is a normal float. The shift drops the rounder, which cancels
 * rk_extended_exp2's.
 */
RK_INLINE float rk_to_normal_float(rk_extended x)
{
    return rk_math_from_bitsf(rk_math_bitsf(x.m) + ((x.e + rk_math_bitsf(RK_MATH_ROUNDERF)) << 23));
}

/* RK_EARLY for both parts. */
RK_INLINE rk_extended rk_early_extended(rk_pipeline *rk_pipe, int32_t lead, rk_extended x)
{
    const float m = RK_EARLY(lead, x.m);
    return rk_extended_make(m, rk_math_bitsf(RK_EARLY(lead, rk_math_from_bitsf(x.e))));
}

RK_INLINE rk_extended rk_extended_select(bool condition, rk_extended a, rk_extended b)
{
    return rk_extended_make(condition ? a.m : b.m, condition ? a.e : b.e);
}

RK_INLINE rk_extended rk_extended_mul(rk_extended a, rk_extended b)
{
    return rk_extended_make(a.m * b.m, a.e + b.e);
}

RK_INLINE rk_extended rk_extended_div(rk_extended a, rk_extended b)
{
    return rk_extended_make(a.m * rk_quick_reciprocalf(b.m), a.e - b.e);
}

/* For a factor of moderate size. */
RK_INLINE rk_extended rk_extended_times(rk_extended x, float factor)
{
    return rk_extended_make(x.m * factor, x.e);
}

RK_INLINE float rk_float_product(rk_extended a, rk_extended b)
{
    return rk_to_float(rk_extended_mul(a, b));
}

/* Two numbers as multiples of one power of two, that of the larger. */
typedef struct rk_aligned {
    float a, b;
    uint32_t e;
} rk_aligned;

RK_INLINE float rk_extended_in_units(rk_extended x, uint32_t e)
{
    const int32_t field = rk_extended_larger((int32_t)(x.e + 127 - e), 0);
    return rk_math_mulf(x.m, rk_math_power_of_twof((uint32_t)(field < 127 ? field : 127)));
}

/* `a` must not be 0. */
RK_INLINE rk_aligned rk_extended_align(rk_extended a, rk_extended b)
{
    const uint32_t e = b.m == 0 ? a.e : (uint32_t)rk_extended_larger((int32_t)a.e, (int32_t)b.e);
    const rk_aligned both = {rk_extended_in_units(a, e), rk_extended_in_units(b, e), e};
    return both;
}

/* a - b, which can exceed float32 by a factor of two. */
RK_INLINE rk_extended rk_extended_difference(float a, float b)
{
    const bool fits = rk_isfinitef(a - b);
    const rk_extended x = rk_extend(fits ? a - b : 0.5f * a - 0.5f * b);
    return rk_extended_make(x.m, x.e + (fits ? 0 : 1));
}

/* The slope of an exponential in base 2, as the sum of two floats. */
typedef struct rk_rate {
    float high, low;
} rk_rate;

RK_INLINE rk_rate rk_rate_of(float high, float low)
{
    const rk_rate rate = {high, low};
    return rate;
}

/* The two floats for e^(slope x). Host code may use them, to spare each GPU thread the work. */
#define RK_RATE_HIGH(slope) ((float)((slope)*RK_MATH_LOG2E))
#define RK_RATE_LOW(slope) ((float)((slope)*RK_MATH_LOG2E - RK_RATE_HIGH(slope)))
#define RK_RATE(slope) rk_rate_of(RK_RATE_HIGH(slope), RK_RATE_LOW(slope))

/* `rounded` is RK_MATH_ROUNDERF plus the exponent. Adding a `more` of -0 costs nothing. */
RK_INLINE rk_extended rk_extended_exp2_from(float rounded, rk_rate rate, float x, float more)
{
    const float whole = rounded - RK_MATH_ROUNDERF;
#if RK_HAS_FMA
    const float rest = rk_fmaf(x, rate.low, rk_fmaf(x, rate.high, -whole) + more);
#else
    const float rest = (float)(x * ((double)rate.high + rate.low) - whole + more);
#endif
    return rk_extended_make(rk_quick_exp2f(rest),
                            rk_math_bitsf(rounded) - rk_math_bitsf(RK_MATH_ROUNDERF));
}

/* 2^(rate x), as exact as if the product were: rounding it to float would cost up to 2^-17. The
 * product must be below 2^15 in size. */
RK_INLINE rk_extended rk_extended_exp2(rk_rate rate, float x)
{
    return rk_extended_exp2_from(rk_fmaf(x, rate.high, RK_MATH_ROUNDERF), rate, x, -0.0f);
}

/* 2^(rate x + more) likewise, for `more` below 32 in size. */
RK_INLINE rk_extended rk_extended_exp2_plus(rk_rate rate, float x, float more)
{
    return rk_extended_exp2_from(rk_fmaf(x, rate.high, more) + RK_MATH_ROUNDERF, rate, x, more);
}

/* e^(slope x) for any x. It levels off at 2^-4000 and 2^4000. The slope is at most 10^38 and the
 * same for a whole call, so the work on it moves out of the loop. */
RK_INLINE rk_extended rk_extended_exp(double slope, float x)
{
    const float limit = rk_minf(4000 / rk_absf(RK_RATE_HIGH(slope)), 0x1.fffffep127f);
    return rk_extended_exp2(RK_RATE(slope), rk_clipf(x, -limit, limit));
}

/* A number from 2^-RK_DECAY_BITS to 1, as near x step^2. The step is 1 unless `near` is below
 * 2^-62, so `near` can stand for the number in a sum with 1. For any weight, and a factor from
 * 2^-58 to 2^36, (weight x step x step) x (factor x near) leaves float32 only if the result does.
 * That is half the work of widening the weight and narrowing two products. */
typedef struct rk_decay {
    float near, step;
} rk_decay;

#define RK_DECAY_BITS 315

RK_INLINE rk_decay rk_decay_of(rk_extended x)
{
    const uint32_t half = (x.e + 64 + 254) >> 1, field = half < 127 ? half : 127;
    const rk_decay decay = {
        rk_math_from_bitsf(rk_math_bitsf(x.m) + ((x.e + 254 - 2 * field) << 23)),
        rk_math_power_of_twof(field)};
    return decay;
}

RK_INLINE float rk_stepped(float x, rk_decay decay)
{
    return rk_math_mulf(rk_math_mulf(x, decay.step), decay.step);
}

/* Whether a parameter leaves room for a few more factors in what multiplies a decay. */
#define RK_MODERATE(x) ((x) == 0 || ((x) >= 0x1p-40 && (x) <= 0x1p24))

/* The weight, multiplied by `positive` if the label is exactly 1: XGBoost's scale_pos_weight. */
RK_INLINE rk_extended rk_scaled_weight(float weight, float label, double positive)
{
    return rk_extended_mul(
        rk_extend(weight),
        rk_extended_select(label == 1, rk_extend_double(positive), rk_extended_make(1, 0)));
}

#endif
